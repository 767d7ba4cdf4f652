"""What is known of each row besides its cells: parents that are no nodes, and its weight."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from tearless.arrays import Bools, Floats, Ints

FEWEST_GROUPS = 8  # that can show how much groups differ


@dataclass(frozen=True, eq=False)
class Context:
    """Each array has an entry for each of a table's `rows`, or is None where all are alike."""

    group: Ints | None = None  # numbered from 0
    condition: Ints | None = None  # positions among the `conditions`
    weight: Floats | None = None
    columns: Floats | None = None  # rows x k, such as trends and seasons
    conditions: tuple[str, ...] = ()  # in order of first appearance
    targets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # as the user stated them
    series: Ints | None = None
    time: Floats | None = None  # in steps
    origin: Ints | None = None  # in a resample, the row that each is a copy of
    grouped_by: str = ""
    step: float = 0.0  # in seconds, where the times are dates
    in_time: bool = False  # whether the rows follow each other, as stated or as found
    memory: int = 0  # how many earlier rows the fit allows for, although no lags were asked for

    def take(self, rows: Ints | Bools | slice) -> "Context":
        """The context of these rows."""
        arrays = {name: each for name, each in vars(self).items() if hasattr(each, "shape")}
        return replace(self, **{name: each[rows] for name, each in arrays.items()})

    @property
    def plain(self) -> bool:
        """Whether the rows are independent draws of equal weight, conditions aside."""
        return self.group is None and self.weight is None and not self.in_time


def runs_of(context: Context) -> Ints | None:
    """What tells the series apart: the groups, unless all their rows share one line of time."""
    if context.series is not None or context.time is None:
        return context.group if context.series is None else context.series
    return None if len(np.unique(context.time)) == len(context.time) else context.group
