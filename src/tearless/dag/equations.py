"""Every column's mechanism: its own, or else the one that its equation states."""

from collections import defaultdict

import numpy as np

from tearless.arrays import Floats
from tearless.dag.column import Column
from tearless.dag.record import Edge, Equation, Record
from tearless.errors import InputError
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Count, Law, Levels, Number, Rounded, Shares, Tally
from tearless.mechanisms.predictors import Curve, Predictor, Term, frozen


def mechanisms_of(graph: Record, purpose: str) -> list[Mechanism]:
    """Refused, in the name of `purpose`, if the graph holds no model of its present edges."""
    require_equations(graph, purpose)
    assert graph.equations is not None
    incoming: dict[int, list[Edge]] = defaultdict(list)
    for edge in graph.links:
        incoming[edge.target].append(edge)
    return [
        own_mechanism(graph, j) or _stated(graph, column, incoming[j], graph.equations[j])
        for j, column in enumerate(graph.columns)
    ]


def require_equations(graph: Record, purpose: str) -> None:
    if graph.model == "nonlinear":
        raise InputError(
            f"{purpose} needs a model, and this nonlinear graph keeps only its edges' strengths. "
            "Refit it on its data first."
        )
    wide = {j for j, column in enumerate(graph.columns) if column.width > 1}
    bare = wide and any(e.coefficients is None and wide & {*e[:2]} for e in graph.links)
    if graph.equations is None or (bare and not graph.mechanisms):
        raise InputError(f"{purpose} needs fitted weights. Refit the graph on its data first.")


def own_mechanism(graph: Record, j: int) -> Mechanism | None:
    return graph.mechanisms[j] if graph.mechanisms else None


def coefficients(edge: Edge) -> Floats:
    """A row for each encoded column of the source, and a column for each of the target's."""
    return np.array(edge.coefficients or [(edge.weight,)])


def _stated(graph: Record, column: Column, edges: list[Edge], equation: Equation) -> Mechanism:
    # The first level's logit is 0.
    outputs = np.array([[0.0, 1.0]]) if graph.model == "logistic" else np.eye(column.width)
    intercept = np.array(equation.intercept)
    slopes, terms = np.zeros((len(edges), outputs.shape[1])), []
    for k, edge in enumerate(edges):
        B = coefficients(edge) @ outputs
        if graph.columns[edge.source].kind == "category":
            by_level = frozen(np.pad(B, ((1, 0), (0, 0))))
            curve = Curve(k, tuple(map(float, range(len(by_level)))), by_level)
            terms.append(Term((curve,), frozen(np.eye(B.shape[1]))))
        else:
            slopes[k] = B
    eta = Predictor(tuple((intercept @ outputs).tolist()), tuple(terms), frozen(slopes))
    parents = tuple(graph.ends(edge)[0] for edge in edges)
    return Mechanism(parents, _law(graph.model, column, eta, min(equation.variance)))


def _law(model: str, column: Column, eta: Predictor, variance: float) -> Law:
    if model == "logistic":
        return Levels((0.0, 1.0), eta)
    if model == "poisson":
        return Count(eta)
    if column.kind == "count":
        return Tally(eta, variance)
    values = tuple(map(float, column.values or range(len(column.levels) or 2)))
    if column.kind in ("binary", "category"):
        low, step = values[0], values[1] - values[0]
        # The variance is at most about the rarest level's share, so this floor hardly shows.
        return Levels(values, table=Shares(eta, low, step, variance / step**2 / 1000))
    deviation = max(variance, np.finfo(float).tiny) ** 0.5
    if column.levels:
        return Levels(values, table=Rounded(eta, deviation, len(values)))
    return Number(eta, Predictor((float(np.log(deviation)),)))
