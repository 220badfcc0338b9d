"""Logs, as text or as JSON Lines. Each message is an event, and stays as it was written."""
