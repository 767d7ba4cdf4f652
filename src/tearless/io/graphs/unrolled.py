"""What the formats of other tools share. They know no lags, so an earlier value is a node."""

import re

from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.wording import listed


def nodes(graph: Record) -> dict[str, tuple[int, int]]:
    """By name, the column and the lag of each node: the columns, then the lagged causes."""
    named = {name: (node, 0) for node, name in enumerate(graph.names)}
    for lag, node in sorted({(edge.lag, edge.source) for edge in graph.links if edge.lag}):
        name = graph.label(node, lag)
        if name in named:
            raise InputError(
                f"{name!r} is both a column and the name of a lagged value. Rename it."
            )
        named[name] = node, lag
    return named


def refuse_names(graph: Record, format: str, pattern: str, rule: str) -> None:
    """Refuse the names in which `pattern` is found: a changed name would match no column."""
    if unfit := [repr(name) for name in graph.names if re.search(pattern, name)]:
        raise InputError(
            f"{format} cannot hold {rule}: {listed(unfit)}. Use graph.rename(), or another format."
        )


def quoted(name: str) -> str:
    """A string as DOT and dagitty write one: the quote is the only character with an escape."""
    return '"' + name.replace('"', '\\"') + '"'
