"""Typed columns as they are fitted: their rows, their moments, and the edges allowed them."""
