"""Making new rows of a Table that are valid, whichever model draws them."""
