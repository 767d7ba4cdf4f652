"""What the user knows beforehand: edges that cannot exist, edges that must, and tiers."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from tearless.arrays import Bools
from tearless.errors import InputError, unknown
from tearless.table.constraints import Constraints

Pair = tuple[str, str]

_LAGGED = re.compile(r"(.*)(?:\[t-(\d+)\]|:(\d+))", re.DOTALL)


@dataclass(frozen=True, init=False)
class Knowledge:
    """Hard constraints on a graph, by column name.

    An edge is a (cause, effect) pair. Forbidding one direction leaves the other open. No column
    causes one in an earlier tier, and columns may be left out of the tiers.

    In a time series, the cause "a[t-2]" is column a two steps earlier. Plain names and tiers
    speak of edges within one step only.
    """

    forbidden: tuple[Pair, ...]
    required: tuple[Pair, ...]
    tiers: tuple[tuple[str, ...], ...]

    def __init__(
        self,
        forbidden: Iterable[Sequence[Any]] | None = None,
        required: Iterable[Sequence[Any]] | None = None,
        tiers: Iterable[Iterable[Any]] | None = None,
    ) -> None:
        object.__setattr__(self, "forbidden", _pairs("forbidden", forbidden))
        object.__setattr__(self, "required", _pairs("required", required))
        object.__setattr__(self, "tiers", _groups("tiers", "lists of names", tiers))
        self._refuse_contradictions()

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Knowledge":
        """Read one of Tetrad's knowledge files."""
        from tearless.io.tetrad_knowledge import read_knowledge

        return cls(*read_knowledge(path))

    def to_dict(self) -> dict[str, list[list[str]]]:
        return {part: [list(names) for names in groups] for part, groups in vars(self).items()}

    @classmethod
    def from_dict(cls, parts: Mapping[str, Any]) -> "Knowledge":
        for part in parts.keys() - cls.__annotations__.keys():
            raise unknown("part of the knowledge", part, cls.__annotations__)
        return cls(**parts)

    def constraints(
        self, names: Sequence[str], lags: int = 0, set_aside: Iterable[str] = ()
    ) -> Constraints:
        """The masks for a table with these nodes. Bans on columns that are `set_aside` are idle."""
        d = len(names)
        nodes = _Nodes(names, lags, set_aside)
        allowed, required = Constraints.none(d * (lags + 1), d)
        earlier: list[int] = []
        for tier in self.tiers:
            members = [j for name in tier if (j := nodes.find(name)) is not None and j < d]
            allowed[np.ix_(members, earlier)] = False
            earlier += members
        for pair in self.forbidden:
            if edge := nodes.edge(pair):
                allowed[edge] = False
        for pair in self.required:
            if not (edge := nodes.edge(pair)):
                raise InputError(f"{_arrow(pair)} is required, but one of its ends is set aside.")
            if not allowed[edge]:
                raise InputError(f"{_arrow(pair)} is both required and forbidden.")
            required[edge] = True
        _forbid_cycles(allowed[:d], required[:d])
        return Constraints(allowed, required)

    def _refuse_contradictions(self) -> None:
        rank: dict[str, int] = {}
        for position, tier in enumerate(self.tiers):
            for name in tier:
                if rank.setdefault(name, position) != position:
                    raise InputError(f"{name!r} is in two tiers.")
        for pair in sorted(set(self.required) & set(self.forbidden)):
            raise InputError(f"{_arrow(pair)} is both required and forbidden.")
        # Tiers bind the edges among their members only, so no longer path can contradict them.
        for cause, effect in self.required:
            if cause in rank and rank[cause] > rank.get(effect, len(self.tiers)):
                raise InputError(
                    f"{_arrow((cause, effect))} is required, but {effect!r} is in an earlier tier."
                )
        try:
            _causes_first(self.required)
        except CycleError as error:
            raise InputError(f"The required edges form a cycle: {_arrow(error.args[1])}.") from None


class _Nodes:
    """Finds the node behind a name."""

    def __init__(self, names: Sequence[str], lags: int, set_aside: Iterable[str]) -> None:
        self.d, self.lags = len(names), lags
        self.positions: dict[str, int | None] = dict.fromkeys(set_aside)
        self.positions.update(zip(names, range(self.d), strict=True))

    def find(self, name: str) -> int | None:
        lag = 0
        if name not in self.positions and self.lags and (match := _LAGGED.fullmatch(name)):
            name, lag = match[1], int(match[2] or match[3])
            if lag > self.lags:
                raise InputError(f"The knowledge names {match[0]!r}, but lags is {self.lags}.")
        if name not in self.positions:
            raise unknown("column in the knowledge:", name, self.positions)
        position = self.positions[name]
        return None if position is None else lag * self.d + position

    def edge(self, pair: Pair) -> tuple[int, int] | None:
        cause, effect = map(self.find, pair)
        if effect is not None and effect >= self.d:
            raise InputError(f"In {_arrow(pair)} the effect is lagged. Only a cause can be.")
        return None if cause is None or effect is None else (cause, effect)


def _forbid_cycles(allowed: Bools, required: Bools) -> None:
    """Forbid every edge from a node to one of its ancestors along required edges."""
    edges = np.argwhere(required).tolist()
    ancestors: dict[int, Bools] = {}
    for node in _causes_first(edges):
        ancestors[node] = required[:, node].copy()
        for parent in required[:, node].nonzero()[0].tolist():
            ancestors[node] |= ancestors[parent]
        allowed[node] &= ~ancestors[node]


def _causes_first(edges: Iterable[Sequence[Any]]) -> list[Any]:
    sorter: TopologicalSorter[Any] = TopologicalSorter()
    for cause, effect in edges:
        sorter.add(effect, cause)
    return list(sorter.static_order())


def _groups(part: str, shape: str, given: Any) -> tuple[tuple[str, ...], ...]:
    def items(value: Any) -> list[Any]:
        if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            raise InputError(f"{part} must be a list of {shape}, and {value!r} does not fit that.")
        return sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)

    return () if given is None else tuple(tuple(map(str, items(each))) for each in items(given))


def _pairs(part: str, given: Any) -> tuple[Pair, ...]:
    groups = _groups(part, "(cause, effect) pairs", given)
    for group in groups:
        if len(group) != 2:
            raise InputError(f"{part} must be a list of (cause, effect) pairs, not {group!r}.")
    return tuple(dict.fromkeys((cause, effect) for cause, effect in groups))


def _arrow(names: Iterable[str]) -> str:
    return " -> ".join(map(repr, names))
