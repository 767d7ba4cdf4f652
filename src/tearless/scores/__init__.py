"""What a column costs given its parents: a short file for each kind of family."""
