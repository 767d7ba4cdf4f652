"""What is known of each row besides its cells: parents that are no nodes, and its weight."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tearless.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Context:
    """Each array has an entry for each of a table's `rows`, or is None where all are alike."""

    group: Ints | None = None  # numbered from 0
    condition: Ints | None = None  # positions among the `conditions`
    weight: Floats | None = None
    columns: Floats | None = None  # rows x k, such as trends and seasons
    conditions: tuple[str, ...] = ()  # in order of first appearance
    targets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # as the user stated them

    def take(self, rows: Ints | Bools | slice) -> "Context":
        """The context of these rows."""
        arrays = {name: each for name, each in vars(self).items() if hasattr(each, "shape")}
        return replace(self, **{name: each[rows] for name, each in arrays.items()})
