"""The order search and the exact search, over any score."""
