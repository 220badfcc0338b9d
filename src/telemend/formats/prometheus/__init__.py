"""Prometheus: its HTTP API, its saved replies, and how labelled samples become entities and columns."""
