"""An effect, as the user gets it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import mul
from typing import TYPE_CHECKING, Any, NamedTuple

from tearless.dag.record import Record
from tearless.dag.text import number, printable
from tearless.errors import unknown
from tearless.questions.asking import Question
from tearless.wording import listed

if TYPE_CHECKING:
    from pandas import DataFrame

Interval = tuple[float, float]
OPEN = (
    "Undecided edges leave this effect open. Low and high span the ways that they can point, and "
    "are no confidence interval. Knowledge can settle them."
)
_ROUNDING = 1e-9


class Contrast(NamedTuple):
    """One comparison. Its fields are those of `Effect`."""

    key: Any  # the cause's level, the outcome's, or both, whichever tell it from the others
    contrast: str
    value: float | None
    low: float
    high: float
    interval: Interval | None = None
    std_error: float | None = None
    p_value: float | None = None
    risk_ratio: float | None = None
    ratio_interval: Interval | None = None
    robustness: float | None = None
    overlap: float | None = None
    expected: float | None = None


class _Field:
    """A contrast's field: as it is if there is one contrast, and else as a Series by level."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, effect: "Effect | None", owner: type) -> Any:
        if effect is None:
            return self
        values = [getattr(each, self.name) for each in effect.contrasts]
        if len(values) == 1:
            return values[0]
        import pandas as pd

        index = pd.Index([each.key for each in effect.contrasts])
        if not self.name.endswith("interval"):
            return pd.Series(values, index, name=self.name)
        ends = zip(*(pair or (None, None) for pair in values), strict=True)
        return tuple(pd.Series(end, index, float) for end in ends) if any(values) else None


@dataclass(frozen=True, repr=False)
class Effect:
    """What setting the cause does to the outcome, on average.

    - `value` is the change in the outcome's mean or in its risk, for the `contrast` that is named.
    - `interval` holds the true effect with 95% confidence. It is None without the data.
    - Where undecided edges matter, `value` is None, and `low` to `high` is the range of the
      estimates under the `ways` that they can point. The interval then spans all of theirs.
      Each way has its `probability`, and `expected` is the mean of the estimates by those.
    - `robustness` is the share of the remaining variance of both the cause and the outcome that a
      hidden confounder must explain to bring the estimate to 0.
    - `overlap` is the share of the rows that have their like in both of the groups compared.

    With several contrasts each of these is a Series by level, and `effect[level]` is one of them.
    """

    cause: str
    outcome: str
    contrasts: tuple[Contrast, ...]
    adjusted_for: tuple[str, ...] = ()
    rows: int = 0  # that it was estimated from
    notices: tuple[str, ...] = ()
    ways: "tuple[Effect, ...]" = ()
    probability: float | None = None  # of this way, if it is one

    contrast, value, low, high = _Field(), _Field(), _Field(), _Field()
    interval, std_error, p_value, expected = _Field(), _Field(), _Field(), _Field()
    risk_ratio, ratio_interval, robustness, overlap = _Field(), _Field(), _Field(), _Field()

    @property
    def undecided(self) -> bool:
        return any(each.value is None for each in self.contrasts)

    @property
    def table(self) -> "DataFrame":
        """A row for each contrast."""
        import pandas as pd

        return pd.DataFrame(self.records(), pd.Index([each.key for each in self.contrasts]))

    def records(self) -> list[dict[str, Any]]:
        rows = []
        for each in self.contrasts:
            row = each._asdict()
            for name in "interval", "ratio_interval":
                ends = zip(("low", "high"), row.pop(name) or (None, None), strict=True)
                row |= {f"{name.removesuffix('_interval')}_{end}": x for end, x in ends}
            rows.append({name: row[name] for name in _COLUMNS})
        return rows

    def __getitem__(self, level: Any) -> "Effect":
        by_key = {str(each.key): (each,) for each in self.contrasts}
        if str(level) not in by_key:
            raise unknown("contrast", level, by_key)
        ways = tuple(way[level] for way in self.ways)
        return replace(self, contrasts=by_key[str(level)], ways=ways)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.value, self.low, self.high, self.undecided))

    def __repr__(self) -> str:
        lines = [*self.lines(), *(f"Notice: {notice}" for notice in self.notices)]
        return "\n".join(map(printable, lines))

    def lines(self) -> Iterator[str]:
        rows = f", from {self.rows:,} rows" if self.rows else ""
        yield f"Effect of {self.cause} on {self.outcome}{rows}"
        for each in self.contrasts:
            if each.value is None:
                found = f"undecided, {_span((each.low, each.high))} as the open edges point"
            else:
                found = number(each.value)
            every = " over all directions" * (each.value is None)
            sure = f" (95% interval{every} {_span(each.interval)})" if each.interval else ""
            yield f"  {each.contrast}: {found}{sure}"
            if each.expected is not None:
                yield f"    {number(each.expected)} on average, by their probabilities"
            if each.risk_ratio is not None:
                sure = f" ({_span(each.ratio_interval)})" if each.ratio_interval else ""
                yield f"    risk ratio {number(each.risk_ratio)}{sure}"
            if each.robustness is not None:
                yield (
                    f"    A hidden confounder must explain {number(100 * each.robustness, 2)}% of "
                    "what is left of both to bring it to 0."
                )
        if self.rows:
            every = " in every direction" * self.undecided
            yield f"  adjusted{every} for {listed(self.adjusted_for) or 'nothing'}"


_COLUMNS = (
    *("contrast", "value", "interval_low", "interval_high", "std_error", "p_value", "low", "high"),
    *("risk_ratio", "ratio_low", "ratio_high", "robustness", "overlap", "expected"),
)


def _span(ends: Interval) -> str:
    """With as many digits as tell the ends apart."""
    digits = next((k for k in range(3, 9) if number(ends[0], k) != number(ends[1], k)), 3)
    return f"{number(ends[0], digits)} to {number(ends[1], digits)}"


def combined(ways: Sequence[Effect], chances: Sequence[float] | None = None) -> Effect:
    """One effect, from those under each way that the undecided edges can point."""
    if len(ways) == 1:
        return ways[0]
    if chances:
        ways = [replace(way, probability=p) for way, p in zip(ways, chances, strict=True)]
    contrasts = []
    for same in zip(*(way.contrasts for way in ways), strict=True):
        low, high = min(each.low for each in same), max(each.high for each in same)
        ends = [end for each in same for end in each.interval or ()]
        if high - low <= _ROUNDING * max(-low, high):
            contrasts.append(same[0])
        else:
            interval = (min(ends), max(ends)) if len(ends) == 2 * len(same) else None
            mean = sum(map(mul, chances, (each.low for each in same))) if chances else None
            contrasts.append(
                Contrast(same[0].key, same[0].contrast, None, low, high, interval, expected=mean)
            )
    counted = [way for way in ways if way.rows] or ways
    common = [
        name for name in counted[0].adjusted_for if all(name in w.adjusted_for for w in counted)
    ]
    notices = [n for n in counted[0].notices if all(n in way.notices for way in counted)]
    notices += [n for way in counted for n in way.notices if n.startswith("The groups")][:1]
    effect = replace(
        counted[0], contrasts=tuple(contrasts), adjusted_for=tuple(common), probability=None
    )
    if not effect.undecided:
        return effect
    return replace(effect, notices=tuple(dict.fromkeys([OPEN, *notices])), ways=tuple(ways))


def preceded(graph: Record, question: Question) -> Effect:
    """The effect on an outcome that comes before its cause."""
    cause, outcome = graph.label(question.x), graph.label(question.y)
    notice = (
        f"By the graph, {outcome!r} comes before {cause!r}. This 0 is no estimate: it is as sure "
        "as that order."
    )
    contrasts = (Contrast(*name, 0.0, 0.0, 0.0, (0.0, 0.0)) for name in question.names(graph))
    return Effect(cause, question.outcome(graph), tuple(contrasts), notices=(notice,))
