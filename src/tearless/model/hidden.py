"""A DAG's weights and equations beside hidden causes, and the sizes of those."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tearless.arrays import Floats
from tearless.dag.equivalence import Pair, mask_of
from tearless.dag.members import R
from tearless.dag.record import Edge, Factors, nonzero
from tearless.mechanisms.predictors import frozen
from tearless.model.fitting import Fitted, fitted
from tearless.model.least_squares import deviations
from tearless.model.weights import Reasons, estimate
from tearless.scores.factors import components, fit, past_scores
from tearless.scores.lines import Lines
from tearless.scores.score import Scores
from tearless.table.table import Table

_STEPS = 500
_FILLS = 30  # rounds in which missing cells and factors are guessed from each other


def with_model(
    graph: R,
    table: Table,
    reasons: Reasons,
    shared: Sequence[Pair],
    rank: int,
    loss: str,
    scores: Scores | None,
) -> R:
    """With these edges, hidden links and so many factors, fitted to the table."""
    if rank:
        (links, equations, mechanisms), factors = beside_factors(table, reasons, rank)
    else:
        (links, equations, mechanisms), factors = fitted(table, reasons, loss, scores), None
    return replace(
        graph,
        links=links,
        equations=equations,
        mechanisms=mechanisms,
        hidden_links=hidden_links(table, reasons, shared, factors),
        hidden_factors=factors,
    )


def expected(factors: Factors, rows: Floats) -> tuple[Floats, Floats]:
    """The factors' means given each encoded row, and their covariance given a whole row."""
    K, B = np.array(factors.scores).T, np.array(factors.covariances)
    X = rows - factors.means
    gaps = np.isnan(X)
    X[gaps] = 0.0
    for _ in range(_FILLS * bool(gaps.any())):
        X[gaps] = (X @ K @ B)[gaps]
    return X @ K, np.eye(len(B)) - B @ K


def drawn_factors(factors: Factors, rows: Floats) -> Floats:
    """From their law given each row. Their means alone would link the columns by their noises."""
    H, V = expected(factors, rows)
    noise = np.random.default_rng(1).standard_normal(H.shape)
    if 2 * rows.shape[1] < len(H):  # Without chance correlations, the draws add no error.
        known = np.nan_to_num((rows - factors.means) / factors.deviations)
        known = np.column_stack([np.ones(len(H)), known])
        noise -= known @ np.linalg.lstsq(known, noise, rcond=None)[0]
        noise = np.linalg.qr(noise)[0] * len(H) ** 0.5
    values, vectors = np.linalg.eigh((V + V.T) / 2)
    return np.asarray(H + noise @ (vectors * np.sqrt(values.clip(0))) @ vectors.T)


def without_factors(table: Table, factors: Factors | None) -> Table:
    """With the moments that the table has once these factors are held fixed."""
    if not factors:
        return table
    B = np.array(factors.covariances)
    return replace(table, moments=replace(table.moments, C=table.moments.C - B.T @ B))


def beside_factors(table: Table, reasons: Reasons, rank: int) -> tuple[Fitted, Factors]:
    """By maximum likelihood, with straight lines. Edges keep the order of `reasons`."""
    whole = moments = table.moments
    lines = Lines(whole, dag := mask_of(reasons, (whole.m, whole.d)))
    model = fit(lines, components(lines, rank), _STEPS).turned()
    K = model.scoring.K
    for _ in range(2 * bool(table.lags)):
        past = past_scores(whole, model.scoring)
        moments = past.given(whole)
        model = fit(Lines(moments, dag), model.scoring, _STEPS).turned()
        K = np.hstack([model.scoring.K - past.K @ (past.K.T @ whole.C @ model.scoring.K), past.K])
    moments = model.scoring.given(moments)
    links, equations = estimate(replace(table, moments=moments), reasons)

    sd, firsts = deviations(whole), whole.starts[:-1]
    shrink = (deviations(moments) / sd)[firsts].tolist()
    # What a column tells of the factors, it cannot also tell of its edges.
    own = 1 - np.maximum.reduceat(model.leverage, firsts[: whole.d]).clip(max=0.99)
    own = np.append(own, np.ones(whole.m - whole.d))

    def rescaled(i: int, j: int, edge: Edge) -> Edge:
        if edge.coefficients or edge.standardized is None:
            return edge
        error = edge.std_error and edge.std_error / float(own[i] * own[j])
        return edge._replace(
            standardized=edge.standardized * shrink[j] / shrink[i], std_error=error
        )

    links = tuple(rescaled(*ends, edge) for ends, edge in zip(reasons, links, strict=True))
    means, spreads = tuple(whole.mean.tolist()), tuple(sd.tolist())
    factors = Factors(means, spreads, frozen(K.T @ whole.C), frozen(K.T))
    return Fitted(links, equations, ()), factors


def within_conditions(
    table: Table, within: Table, reasons: Reasons, rank: int
) -> tuple[Table, Factors]:
    """The table without the factors that vary within its conditions, and those.

    `within` has the same rows, centred in each condition and standardised.
    """
    unit = beside_factors(within, reasons, rank)[1]
    sd = deviations(table.moments)
    B, K = np.array(unit.covariances) * sd, np.array(unit.scores) / sd
    factors = Factors(tuple(table.moments.mean.tolist()), tuple(sd.tolist()), frozen(B), frozen(K))
    rows = table.rows - drawn_factors(unit, within.rows) @ B
    return replace(without_factors(table, factors), rows=rows), factors


def hidden_links(
    table: Table, reasons: Reasons, pairs: Sequence[Pair], factors: Factors | None
) -> tuple[Edge, ...]:
    """Each with the correlation of what the DAG and the factors leave of its two columns."""
    if not pairs:
        return ()
    moments = without_factors(table, factors).moments
    left = Lines(moments, mask_of(reasons, (moments.m, moments.d))).correlations
    at, links = moments.starts, []
    for i, j in pairs:
        block = left[at[i] : at[i + 1], at[j] : at[j + 1]]
        signed = "category" not in (table.columns[i].kind, table.columns[j].kind)
        r = nonzero(block.item() if signed else np.linalg.norm(block, 2))
        links.append(Edge(i, j, r, None, standardized=r, marks="<->"))
    return tuple(links)
