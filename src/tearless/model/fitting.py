"""A DAG's model of a table: its edges' weights, and each column's equation or mechanism."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.dag.equivalence import mask_of
from tearless.dag.record import Edge, Equation, Shape
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Law, Number
from tearless.model.weights import Reasons, estimate
from tearless.scores.gaussian import Gaussian
from tearless.scores.misfit import doubtful
from tearless.scores.models import Models
from tearless.scores.sample import Sample
from tearless.scores.score import Scores
from tearless.table.constraints import Constraints
from tearless.table.table import Table, standardized

_ROWS = 2000  # that a mean slope and an effect's size are taken over


class Fitted(NamedTuple):
    links: tuple[Edge, ...]
    equations: tuple[Equation, ...]
    mechanisms: tuple[Mechanism | None, ...]  # as in a `Record`


class _Summary(NamedTuple):
    """What the edge table says of an edge, where least squares on the parents would mislead."""

    shape: Shape
    weight: float | None = None
    standardized: float | None = None
    std_error: float | None = None

    def applied(self, edge: Edge) -> Edge:
        if edge.coefficients is not None:
            return edge._replace(
                shape="levels" if self.shape in ("straight", "curve") else self.shape
            )
        if self.weight is None:
            return edge._replace(shape=self.shape)
        return edge._replace(**self._asdict())


def scores_for(table: Table, reasons: Reasons, seed: int = 0) -> Scores:
    """The scores that the default chooses for the table's columns, where this is their DAG."""
    m, d, scaled = table.moments.m, table.moments.d, standardized(table)
    dag = mask_of(reasons, (m, d))
    gaussian = Gaussian.of(scaled.moments, Constraints(dag, dag))
    if not (own := doubtful(scaled, dag, gaussian.floor)).any():
        return Scores(gaussian)
    models = Models(table, gaussian, "l2", seed)
    models.impute(dag)
    scores = models.scores(own, dag)
    return models.with_surfaces(scores, dag) or scores


def fitted(table: Table, reasons: Reasons, loss: str, scores: Scores | None) -> Fitted:
    """By the `loss`, except in the columns whose own `scores` find more than lines with Gaussian
    noise. Edges keep the order of `reasons`."""
    links, equations = estimate(table, reasons, loss)
    if scores is None or scores.sample is None or loss != "l2":
        return Fitted(links, equations, ())
    edges, sample = dict(zip(reasons, links, strict=True)), scores.sample
    families: list[list[int]] = [[] for _ in equations]
    for i, j in sorted(reasons):
        families[j].append(i)
    mechanisms: list[Mechanism | None] = [None] * len(equations)
    for j, score in scores.own.items():
        parents = tuple(families[j])
        law, shapes = score.fit(parents)
        straight = all(shape == "straight" for shape in shapes)
        if (
            straight
            and isinstance(law, Number)
            and not (law.transform or law.noise or law.log_scale.terms)
        ):
            continue
        mechanisms[j] = Mechanism(parents, law)
        plain = straight or sample.nominal[j]
        summaries = map(_Summary, shapes) if plain else _summaries(law, shapes, sample, parents, j)
        for i, summary in zip(parents, summaries, strict=True):
            edges[i, j] = summary.applied(edges[i, j])
    return Fitted(tuple(edges.values()), equations, tuple(mechanisms) if any(mechanisms) else ())


def _summaries(
    law: Law, shapes: Sequence[Shape], sample: Sample, parents: tuple[int, ...], j: int
) -> list[_Summary]:
    P, y = sample.values[list(parents)].T, sample.values[j]
    some = P[:: -(-len(P) // _ROWS)]
    means, sd = law.mean(some), float(y.std()) or 1.0
    found = []
    for a, shape in enumerate(shapes):
        x = P[:, a]
        if sample.nominal[parents[a]] or not x.std():
            found.append(_Summary(shape))
            continue
        if shape == "straight":
            weight, error = _line(law, P, a, y)
            found.append(_Summary(shape, weight, weight * x.std() / sd, error))
            continue
        weight = _mean_slope(law, some, a, np.unique(x) if sample.discrete[parents[a]] else None)
        weight = weight or float(np.finfo(float).tiny)
        # The effect's size is how far the mean moves when the parent takes another row's value.
        moved = _with(some, a, np.random.default_rng(0).permutation(some[:, a]))
        size = np.sqrt(np.mean(((law.mean(moved) - means) / sd) ** 2) / 2)
        found.append(_Summary(shape, weight, float(np.copysign(size, weight))))
    return found


def _line(law: Law, P: Floats, a: int, y: Floats) -> tuple[float, float | None]:
    """The least-squares slope in parent a, beside the other parents and their fitted effect."""
    rest = law.mean(_with(P, a, np.median(P[:, a])))
    A = np.column_stack([np.delete(P, a, axis=1), rest, P[:, a], y])
    A -= A.mean(axis=0)
    units = np.abs(A).max(axis=0).clip(1e-300)
    A /= units
    x, e = (A[:, -2:] - A[:, :-2] @ np.linalg.lstsq(A[:, :-2], A[:, -2:], rcond=1e-9)[0]).T
    slope = x @ e / (x @ x + 1e-300)
    error = np.linalg.norm(x * (e - slope * x)) / (x @ x + 1e-300)  # The spread may be uneven.
    return float(slope * units[-1] / units[-2]) or float(np.finfo(float).tiny), float(
        error * units[-1] / units[-2]
    )


def _mean_slope(law: Law, P: Floats, a: int, levels: Floats | None) -> float:
    """Of the mean in parent a, over the rows. Levels have a slope between their neighbours."""
    x = P[:, a]
    if levels is None:
        low, high = (x - (step := 0.05 * x.std())).clip(x.min()), (x + step).clip(max=x.max())
    else:
        at = levels.searchsorted(x)
        low, high = levels.take(at - 1, mode="clip"), levels.take(at + 1, mode="clip")
    return float(np.mean((law.mean(_with(P, a, high)) - law.mean(_with(P, a, low))) / (high - low)))


def _with(P: Floats, a: int, x: Floats | float) -> Floats:
    P = P.copy()
    P[:, a] = x
    return P
