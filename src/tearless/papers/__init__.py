"""The published methods. By default each gives the search its start."""
