"""A typed table, ready to be fitted."""

from dataclasses import dataclass

from tearless.arrays import Floats
from tearless.data.moments import Moments
from tearless.graph.column import Column


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]  # the d nodes
    moments: Moments  # in the user's units
    # Encoded rows, p wide (lagged copies included), NaN where missing, in the file's order.
    # All of them if the reader was asked to keep them; or else a seeded sample of 50,000 at most.
    rows: Floats
    lags: int = 0
    notices: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]
