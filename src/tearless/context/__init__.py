"""Rows that are not alike: find their groups, trends, seasons and memory, and allow for them."""
