"""The graph that users hold."""

from dataclasses import dataclass

from tearless.graph.record import Record


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Record):
    """A causal graph over the columns of a table."""
