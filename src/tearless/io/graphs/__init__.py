"""The file formats of a graph, and the objects of other libraries."""
