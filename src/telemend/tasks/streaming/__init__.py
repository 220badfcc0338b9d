"""Detection in data that comes a chunk at a time."""
