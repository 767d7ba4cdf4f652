"""The rows that a question is answered from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.dag.column import Column
from tearless.dag.record import Record
from tearless.table.context import Context
from tearless.table.panels import panels
from tearless.table.table import Table

_MOST_STAND_INS = 2**24  # cells


class Rows(NamedTuple):
    """A table, by the nodes of a graph. A graph that was drawn may have nodes that it lacks."""

    columns: tuple[Column, ...]  # as this table has them, under the graph's names
    encoded: Floats
    spans: dict[int, range]  # each measured node's encoded columns
    straight: bool  # whether they only stand in for a covariance matrix
    notices: tuple[str, ...]
    context: Context
    n: float  # what the rows count as
    shares: Floats | None = None  # of the rows that is evidence on each pair of encoded columns

    @classmethod
    def of(cls, graph: Record, table: Table, measured: Sequence[int]) -> "Rows":
        """The table's columns are the `measured` ones of the graph."""
        d, moments, columns = len(graph.columns), table.moments, list(graph.columns)
        for j, column in zip(measured, table.columns, strict=True):
            own = columns[j]
            # A file does not keep the order of levels that the fit was given.
            if own.levels and (first := own.levels[own.reference]) in column.levels:
                column = column._replace(reference=column.levels.index(first))
            columns[j] = column._replace(name=own.name, labels=own.labels)
        nodes = [lag * d + j for lag in range(graph.lags + 1) for j in measured]
        starts = moments.starts.tolist()
        spans = {node: range(starts[k], starts[k + 1]) for k, node in enumerate(nodes)}
        rows, notices = table.rows if len(table.rows) else _stand_ins(table), []
        if len(rows) < round(moments.n) and table.context.weight is None:
            notices.append(f"It rests on a sample of {len(rows):,} of the {moments.n:,.0f} rows.")
        if table.preprocessing.scales:
            notices.append("Numbers are normal scores, as transform='rank' made them.")
        return cls(
            tuple(columns),
            rows,
            spans,
            not len(table.rows),
            tuple(notices),
            table.context,
            moments.n,
        )

    def share(self, i: int, j: int) -> float:
        """Of the rows that is evidence on these two nodes."""
        a, b = self.spans[i].start, self.spans[j].start
        return 1.0 if self.shares is None else float(self.shares[a, b])

    def cells(self, node: int) -> Floats:
        """The node's numbers, or its levels' positions."""
        span = self.spans[node]
        return self.encoded[:, span.start : span.stop] @ np.arange(1.0, len(span) + 1)

    def block(self, nodes: Iterable[int], rows: Ints | None = None) -> tuple[Floats, Ints]:
        """A new array with a row for each encoded column of these nodes, and each one's node."""
        spans = {node: self.spans[node] for node in nodes}
        columns = np.array([c for span in spans.values() for c in span], np.int64)
        rows = np.arange(len(self.encoded)) if rows is None else rows
        Z = np.empty((len(columns), len(rows)))
        for part in panels(len(rows), len(columns)):
            if 4 * len(columns) < self.encoded.shape[1]:
                Z[:, part] = self.encoded[rows[part], columns[:, None]]
            else:
                Z[:, part] = self.encoded[rows[part]].T[columns]
        return Z, np.array([node for node, span in spans.items() for _ in span], np.int64)


def _stand_ins(table: Table) -> Floats:
    """Gaussian rows that have just the table's covariance, or the part of it that so few can."""
    C = table.moments.C
    n, unit = min(round(table.moments.n), _MOST_STAND_INS // len(C)), np.sqrt(C.diagonal())
    values, vectors = np.linalg.eigh(C / unit / unit[:, None])
    root = (vectors * np.sqrt(values.clip(0))).T[1 - n :]
    noise = np.random.default_rng(0).standard_normal((n, len(root)))
    return np.asarray(np.linalg.qr(noise - noise.mean(axis=0))[0] @ root * unit * n**0.5)
