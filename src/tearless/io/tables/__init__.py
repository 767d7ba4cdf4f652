"""From the cells of a source to a typed table."""
