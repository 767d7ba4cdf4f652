"""Published fits along a range of λ, and the choice among them by BIC."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log
from typing import TYPE_CHECKING, Any

import numpy as np

from tearless.dag.record import Record
from tearless.display import monitored
from tearless.errors import InputError
from tearless.graph import Graph
from tearless.learning import finish, prepare
from tearless.model import deviance
from tearless.options import Options
from tearless.options.declare import number
from tearless.papers.registry import method_for
from tearless.pipeline import fit_table
from tearless.solvers import blas
from tearless.table.table import Table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class LambdaPath:
    """A graph and its BIC for each λ, from the largest λ down."""

    lambdas: tuple[float, ...]
    graphs: tuple[Graph, ...]
    bic: tuple[float, ...]

    @property
    def best(self) -> Graph:
        """The graph with the lowest BIC; of several, the one under the smallest λ."""
        return self.graphs[min(reversed(range(len(self.bic))), key=self.bic.__getitem__)]

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        edges = [len(graph.links) for graph in self.graphs]
        best = [graph is self.best for graph in self.graphs]
        return pd.DataFrame(
            {"lambda1": self.lambdas, "edges": edges, "bic": self.bic, "best": best}
        )


def lambda_path(data: Any, lambdas: Sequence[float] | None = None, **options: Any) -> LambdaPath:
    """Fit a method as published at each λ, starting each fit from the one before.

    The BIC is that of each graph refitted without the penalty. `options` are those of `learn`.
    """
    given = {"published": True} | options
    checked = Options.checked(given)
    method = method_for(checked)
    if not checked.published or checked.bootstrap or checked.lambda1 is not None:
        raise InputError("A path is made of published fits, with no lambda1 and no bootstrap.")
    if not method.linear:
        raise InputError(f"A path needs a linear method, which {checked.method!r} is not.")

    with monitored(checked) as monitor, blas.at_most():
        table, constraints, described = prepare(data, checked, given, monitor)
        warm = "initial_weights" in method.options and len(table.moments.C) == table.moments.m
        fitted = []
        for value in _descending(lambdas, table, checked):
            record = fit_table(table, constraints, replace(checked, lambda1=value), monitor)
            graph = Graph.of(finish(record, table, described | {"lambda1": value}, data))
            fitted.append((value, graph, _bic(table, record, checked.loss)))
            if monitor.expired():
                break
            if warm:
                checked = replace(checked, initial_weights=record.report.raw_weights)
    return LambdaPath(*zip(*fitted, strict=True))


def _descending(lambdas: Sequence[float] | None, table: Table, options: Options) -> list[float]:
    if lambdas is None:
        # λ is in units of the noise variance, which the smallest variance bounds. GOLEM's has none.
        variances = [v for v in table.moments.C.diagonal() if v > 0 and options.method != "golem"]
        return [float(f"{x:.2g}") for x in min(variances, default=0.1) * np.geomspace(3, 0.003, 13)]
    if isinstance(lambdas, str) or not np.iterable(lambdas) or not (values := list(lambdas)):
        raise InputError(f"lambdas must be a list of numbers, not {lambdas!r}.")
    for value in values:
        number()("Each of lambdas", value)
    return sorted(set(map(float, values)), reverse=True)


def _bic(table: Table, record: Record, loss: str) -> float:
    d, columns = table.moments.d, table.columns
    edges = [(edge.lag * d + edge.source, edge.target) for edge in record.links]
    size = sum(columns[edge.source].width * columns[edge.target].width for edge in record.links)
    return deviance(table, edges, loss) + size * log(table.moments.n)
