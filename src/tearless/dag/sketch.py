"""A graph as a file or a user states it, on its way to becoming a record."""

import re
from collections.abc import Iterable
from math import isfinite, nan
from typing import Any

from tearless.dag.column import Column
from tearless.dag.members import as_member
from tearless.dag.record import Edge, Reason, Record
from tearless.errors import InputError

MAX_LAG = 10_000

_LAGGED = re.compile(r"(.*)\[t-([1-9]\d{0,3})\]", re.DOTALL)


def finite(what: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = nan
    if not isfinite(number):
        raise InputError(f"The {what} {value!r} is not a finite number.")
    return number


class Sketch:
    """Named nodes and edges, which may hold cycles. An edge stated both ways is undecided.

    With `mutual_arrows` it is a cycle instead, as suits a format that can mark an edge undecided.
    """

    def __init__(self, names: Iterable[object] = (), mutual_arrows: bool = False) -> None:
        self.mutual_arrows = mutual_arrows
        self.positions: dict[str, int] = {}
        self.edges: dict[tuple[int, int, int], Edge] = {}
        self.hidden_links: dict[frozenset[str], float | None] = {}
        for name in names:
            if str(name) in self.positions:
                raise InputError(f"Two nodes are named {str(name)!r}.")
            self.node(name)

    def node(self, name: object) -> int:
        return self.positions.setdefault(str(name), len(self.positions))

    def edge(
        self,
        source: object,
        target: object,
        weight: Any = None,
        *,
        reason: Reason | None = "given",
        lag: Any = 0,
        signed: bool = True,
        **details: Any,
    ) -> None:
        i, j, lag = self.node(source), self.node(target), finite("lag", lag)
        if lag != int(lag) or not 0 <= lag <= MAX_LAG:
            raise InputError(f"The lag {lag:g} is not a whole number from 0 to {MAX_LAG:,}.")
        if i == j and (not lag or details.get("marks") == "<->"):
            raise InputError(f"{source!r} cannot cause itself.")
        marks = details.get("marks")
        if marks == "<->":
            r = None if weight is None else finite("weight", weight)
            self.hidden_links[frozenset({str(source), str(target)})] = r
            return
        reason = None if marks in ("o->", "o-o") else "time" if lag else reason
        edge = Edge(i, j, 1.0, reason, int(lag), **details, measure="mark")
        if weight is not None:
            weight = finite("weight", weight)
            edge = edge._replace(weight=weight, measure="estimate" if signed else "strength")
        if edge.weight == 0:
            return
        back = None if lag else self.edges.get((j, i, 0))
        if back and not (self.mutual_arrows and back.reason and reason):
            self.edges[j, i, 0] = self.edges[j, i, 0]._replace(reason=None)
        else:
            doubted = self.edges.get((i, j, edge.lag), edge).reason is None
            self.edges[i, j, edge.lag] = edge._replace(reason=None) if doubted else edge

    def folded(self) -> "Sketch":
        """The same, with each root named like "a[t-2]" taken for the past of the node "a"."""
        names = list(self.positions)
        caused = {edge.target for edge in self.edges.values()}
        caused |= {edge.source for edge in self.edges.values() if not edge.has_head}
        caused |= {self.positions[name] for pair in self.hidden_links for name in pair}
        past = {
            node: (found[1], int(found[2]))
            for node, name in enumerate(names)
            if (found := _LAGGED.fullmatch(name)) and found[1] in self.positions
            if node not in caused
        }
        present = (name for node, name in enumerate(names) if node not in past)
        sketch = Sketch(present)
        sketch.hidden_links = self.hidden_links
        for edge in self.edges.values():
            source, lag = past.get(edge.source, (names[edge.source], edge.lag))
            i, j, reason = sketch.node(source), sketch.node(names[edge.target]), edge.reason
            edge = edge._replace(
                source=i, target=j, lag=lag, reason=reason and ("time" if lag else reason)
            )
            sketch.edges[i, j, lag] = edge
        return sketch

    def ordered(self, names: Iterable[object]) -> "Sketch":
        """The same edges, with these nodes first. Any other node is added after them."""
        sketch = Sketch(names)
        sketch.hidden_links = self.hidden_links
        new = [sketch.node(name) for name in self.positions]
        for (i, j, lag), edge in self.edges.items():
            sketch.edges[new[i], new[j], lag] = edge._replace(source=new[i], target=new[j])
        return sketch

    def record(self) -> Record:
        """Refused if the arrows form a cycle."""
        return as_member(self.unchecked())

    def unchecked(self) -> Record:
        """Only for scoring against: some published truths have a cycle."""
        lags = max((lag for _, _, lag in self.edges), default=0)
        shared = []
        for pair, r in self.hidden_links.items():
            i, j = sorted(self.positions[name] for name in pair)
            shared.append(
                Edge(i, j, r or 1.0, None, measure="estimate" if r else "mark", marks="<->")
            )
        columns, links = tuple(map(Column, self.positions)), tuple(self.edges.values())
        return Record(columns, links, lags, hidden_links=tuple(shared))
