"""Graphs: the record of a result, equivalence classes, metrics and effects."""
