"""The graph that users hold, and the ways to get one other than by learning it."""

from tearless.result.foreign import compare
from tearless.result.graph import Graph, load

__all__ = ["Graph", "compare", "load"]
