"""The graph that users hold, and the ways to get one other than by learning it."""

from tearless.graph.foreign import compare
from tearless.graph.graph import Graph, load

__all__ = ["Graph", "compare", "load"]
