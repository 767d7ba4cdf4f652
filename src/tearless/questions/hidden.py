"""Questions to a graph with hidden causes. They become nodes, and the factors get cells."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from tearless.dag.ancestry import may_act, refuse_unidentified
from tearless.dag.hidden import explicit, factor_names, loadings, starts
from tearless.dag.members import pattern_of
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.model.hidden import drawn_factors
from tearless.questions.asking import Question
from tearless.questions.choice import measured_set
from tearless.questions.effects import estimated
from tearless.questions.result import Contrast, Effect, preceded
from tearless.questions.rows import Rows


def with_factor_cells(graph: Record, rows: Rows) -> Rows:
    """The rows for `explicit(graph)`."""
    if (full := explicit(graph)) is graph:
        return rows
    d, wider, encoded = len(graph.columns), len(full.columns), rows.encoded
    spans = {node // d * wider + node % d: span for node, span in rows.spans.items()}
    if factors := graph.hidden_factors:
        if encoded.shape[1] != len(factors.means):
            raise InputError("The hidden factors need all the columns, with the fit's levels.")
        if rows.straight:  # Rows that stand in for a matrix are centred.
            factors = factors._replace(means=(0.0,) * len(factors.means))
        H, rank, p = drawn_factors(factors, encoded), len(factor_names(graph)), encoded.shape[1]
        for k in range(H.shape[1]):
            spans[k // rank * wider + d + k % rank] = range(p + k, p + k + 1)
        encoded = np.hstack([encoded, H])
        if rows.shares is not None:
            rows = rows._replace(shares=np.pad(rows.shares, (0, H.shape[1]), "median"))
    return rows._replace(columns=rows.columns + full.columns[d:], encoded=encoded, spans=spans)


def ancestral_set(graph: Record, question: Question, measured: Collection[int]) -> list[int]:
    """What to adjust for in an explicit partial ancestral graph. Refused if nothing will do."""
    if question.lag:
        raise InputError("With hidden causes, an effect over several steps is not identified.")
    refuse_unidentified(graph, question.x, {question.y})
    for node in question.given.keys() - {question.x}:
        if may_act(graph, question.x, node):
            raise InputError(
                f"{graph.name(node)!r} may follow from {graph.label(question.x)!r}, so the cause "
                "would change who is in the group."
            )
    return sorted(measured_set(graph, pattern_of(graph), question, measured))


def no_effect(graph: Record, question: Question) -> Effect | None:
    """The answer of a partial ancestral graph in which the cause cannot reach the outcome."""
    if not graph.is_ancestral or question.lag or may_act(graph, question.x, question.y):
        return None
    notice = (
        f"By the graph, no path can lead from {graph.label(question.x)!r} to "
        f"{graph.label(question.y)!r}. This 0 is no estimate: it is as sure as the graph."
    )
    return replace(preceded(graph, question), notices=(notice,))


def estimated_beside(
    graph: Record, rows: Rows, asked: Mapping[str, Any], adjust: list[int] | None
) -> Effect:
    """An effect from the rows, beside any hidden causes. `asked` has a `Question`'s arguments."""
    full = explicit(graph)
    question, rows = Question.of(full, **asked), with_factor_cells(graph, rows)
    if adjust is not None:
        adjust = [full.node(graph.name(node)) for node in adjust]
    elif (nothing := no_effect(full, question)) is not None:
        return nothing
    elif graph.is_ancestral:
        adjust = ancestral_set(full, question, rows.spans)
    effect = estimated(full, rows, question, adjust)
    if not set(effect.adjusted_for) & set(factor_names(graph)):
        return effect
    wider = _uncertainty(graph, question.x, question.y)
    notice = (
        "The hidden factors are estimated from the same columns, so the effect rests on the "
        "graph's straight lines, and its interval is approximate."
    )
    contrasts = tuple(_widened(contrast, wider) for contrast in effect.contrasts)
    return replace(effect, contrasts=contrasts, notices=(*effect.notices, notice))


def _uncertainty(graph: Record, *nodes: int) -> float:
    """By how much errors grow: what a column tells of the factors, it cannot tell of its edges."""
    assert graph.hidden_factors
    at, factors = starts(graph), graph.hidden_factors
    K, B = np.array(factors.scores), np.array(factors.covariances)
    V, G = np.eye(len(B)) - B @ K.T, loadings(graph)
    if not graph.equations:
        return 1.0
    leverage = np.vecdot(G.T @ V, G.T) / np.concatenate([e.variance for e in graph.equations])
    return float(np.prod([1 / (1 - min(leverage[at[j] : at[j + 1]].max(), 0.9)) for j in nodes]))


def _widened(contrast: Contrast, times: float) -> Contrast:
    if not (contrast.interval and contrast.std_error):
        return contrast
    (a, b), low, high = contrast.interval, contrast.low, contrast.high
    interval = low + times * (a - low), high + times * (b - high)
    p = contrast.p_value and float(2 * ndtr(ndtri(contrast.p_value / 2) / times))
    return contrast._replace(interval=interval, std_error=contrast.std_error * times, p_value=p)
