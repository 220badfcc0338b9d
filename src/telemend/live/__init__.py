"""`telemend watch`: following a source, and telling of its incidents as they happen."""
