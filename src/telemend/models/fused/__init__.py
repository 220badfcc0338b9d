"""Detectors for fused tables."""
