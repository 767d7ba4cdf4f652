"""Search over orders and DAGs under the l0 score, and the orientation of edges."""
