"""Several sources on one clock."""
