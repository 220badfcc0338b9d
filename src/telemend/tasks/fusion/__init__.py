"""The three jobs on a fused table."""
