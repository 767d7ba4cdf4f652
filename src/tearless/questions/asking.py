"""What an effect is asked of: the nodes, the contrasts, and the words for them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tearless.dag.record import Record
from tearless.dag.sketch import MAX_LAG
from tearless.dag.text import number as shown
from tearless.errors import InputError
from tearless.model.cells import Condition, cell, conditions, labels, positions
from tearless.options.declare import number


class Question(NamedTuple):
    x: int
    y: int
    lag: int
    given: dict[int, Condition]
    # Each is the cause's (level, reference) as cells. With none, it is a number's mean slope.
    pairs: list[tuple[float, float]]
    events: tuple[float, ...]  # the outcome's cells whose risks are asked. With none, its mean.

    @classmethod
    def of(
        cls,
        graph: Record,
        cause: str,
        outcome: str,
        lag: int,
        given: Mapping[str, Any] | None,
        level: Any,
        reference: Any,
    ) -> "Question":
        x, y, group = graph.position(cause), graph.position(outcome), conditions(graph, given)
        number(0, MAX_LAG, whole=True)("lag", lag)
        if lag and not graph.lags:
            raise InputError("lag needs a graph that was learnt with lags.")
        if x == y and not lag:
            raise InputError(f"{graph.label(x)!r} is both the cause and the effect.")
        if y in group and not lag:
            raise InputError(f"{graph.label(y)!r} is the outcome, so it cannot be given.")
        column, cells = graph.columns[x], positions(graph.columns[x])
        if not cells and (level is None) != (reference is None):
            raise InputError(
                f"{column.name!r} is a number. Give both level and reference, or neither for the "
                "effect of one more unit."
            )
        base = cells[column.reference :][:1] if reference is None else (cell(column, reference),)
        if level is not None and reference is None and len(cells) == 2:
            base = tuple(each for each in cells if each != cell(column, level))
        if column.kind == "category" and column.reference:
            cells = tuple(sorted(cells, key=lambda each: column.levels[int(each)]))
        others = cells if level is None else (cell(column, level),)
        pairs = [(a, b) for a in others for b in base if a != b]
        if level is not None and not pairs:
            raise InputError(f"{level!r} is both the level and the reference.")
        events = positions(graph.columns[y])
        if graph.columns[y].kind != "category" and len(events) > 2:
            events = ()
        return cls(x, y, lag, group, pairs, events[len(events) == 2 :])

    def names(self, graph: Record) -> list[tuple[Any, str]]:
        """A key and the words for each pair, and within it for each event."""
        cause, outcome = graph.columns[self.x], graph.columns[self.y]
        changes = [(cause.name, f"one more unit of {cause.name}")] * (not self.pairs)
        for level, reference in (labels(cause, pair) for pair in self.pairs):
            named = "" if isinstance(level, str) else f"{cause.name} = "
            changes.append((level, f"{named}{_word(level)} against {_word(reference)}"))
        if len(self.events) < 2:
            return changes
        return [
            ((key, event) if len(changes) > 1 else event, f"{words}, on {event}")
            for key, words in changes
            for event in labels(outcome, self.events)
        ]

    def outcome(self, graph: Record) -> str:
        """Such as "the risk of died = yes, given age = old"."""
        column = graph.columns[self.y]
        words = f"{column.name} (in steps of its scale)" if column.levels else column.name
        if len(self.events) == 1:
            words = f"the risk of {column.name} = {_word(*labels(column, self.events))}"
        elif self.events:
            words = f"the share of each level of {column.name}"
        if self.lag:
            words += f", {self.lag} step{'s' * (self.lag > 1)} later"
        return f"{words}, given {described(graph, self.given)}" if self.given else words


def described(graph: Record, given: Mapping[int, Condition]) -> str:
    parts = []
    for node, (values, *ends) in given.items():
        column = graph.columns[node % len(graph.columns)]
        if values:
            parts.append(f"{graph.name(node)} = {' or '.join(map(_word, labels(column, values)))}")
            continue
        finite = dict(zip(("from", "up to"), ends, strict=True))
        words = (f"{w} {_word(*labels(column, [x]))}" for w, x in finite.items() if abs(x) < 1e308)
        parts.append(" ".join([graph.name(node), *words]))
    return " and ".join(parts)


def _word(label: Any) -> str:
    return shown(label, 6) if isinstance(label, float) else str(label)
