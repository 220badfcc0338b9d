"""Judging and making whole sequences of events."""
