"""New sequences from a variable-order model."""
