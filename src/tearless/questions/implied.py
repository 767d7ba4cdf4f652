"""An effect by the graph's own model, where its rows are not at hand."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tearless.arrays import Floats
from tearless.dag.equations import require_equations
from tearless.dag.equivalence import Pair, Pattern, reach
from tearless.dag.members import doubted
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.mechanisms.laws import Levels
from tearless.model.effects import total_effect
from tearless.model.sampling import Model
from tearless.questions.asking import Question
from tearless.questions.choice import chances, ways
from tearless.questions.queries import conditioned
from tearless.questions.result import OPEN, Contrast, Effect, combined, preceded

_CASES, _CELLS = 50_000, 2e7
_STEP = 0.2  # standard deviations, over which a slope is taken
_NO_ROWS = (
    "This graph holds no rows, so the effect is its model's. That has no interval, and misses what "
    "was too weak to be an edge. Pass the data to estimate it."
)


def implied(graph: Record, question: Question, turn: Callable[[list[Pair]], Record]) -> Effect:
    """`turn` gives the graph, with its model, once some undecided edges point as these arrows."""
    try:
        require_equations(graph, "An effect")
    except InputError:
        raise InputError(
            "This graph has neither rows nor fitted weights, so an effect needs its data. Refit it "
            "on the data, or pass that."
        ) from None
    choices = ways(graph, question, range(len(graph.columns) * (graph.lags + 1)))
    if all(way.nodes is None for way in choices):
        return preceded(graph, question)
    cause, outcome = graph.label(question.x), graph.label(question.y)
    if not any(way.acts for way in choices):
        raise InputError(
            f"The graph has no path from {cause!r} to {outcome!r}, which does not show that there "
            "is no effect. It holds no rows: pass the data to estimate it."
        )
    blank = Effect(cause, question.outcome(graph), (), notices=(_NO_ROWS,))
    names = question.names(graph)
    in_one_class = not any(question.x in edge for edge in doubted(graph))
    if in_one_class and (scale := _linear_scale(graph, question)) is not None:
        found = total_effect(graph, cause, outcome, question.lag)
        low, high = sorted([found.low * scale, found.high * scale])
        contrast = Contrast(*names[0], None if found.undecided else high, low, high)
        notices = (OPEN,) * found.undecided + blank.notices
        return replace(blank, contrasts=(contrast,), notices=notices)
    effects = []
    for way in choices:
        changes = _simulated(turn(way.arrows), question) if way.acts else [(0.0, None)] * len(names)
        contrasts = (
            Contrast(*name, value, value, value, risk_ratio=ratio)
            for name, (value, ratio) in zip(names, changes, strict=True)
        )
        effects.append(replace(blank, contrasts=tuple(contrasts)))
    return combined(effects, chances(graph, choices))


def _linear_scale(graph: Record, question: Question) -> float | None:
    """What turns the sum over paths into the one contrast that is asked, if that sum is exact."""
    cause, outcome = graph.columns[question.x], graph.columns[question.y]
    if graph.model != "linear" or any(graph.mechanisms) or question.given:
        return None
    if "category" in (cause.kind, outcome.kind) or len(question.pairs) > 1:
        return None
    ((level, reference),), (low, high) = question.pairs or [(1, 0)], outcome.values or (0, 1)
    return (level - reference) / (high - low)


def _simulated(graph: Record, question: Question) -> list[tuple[float, float | None]]:
    """Each contrast's difference and risk ratio, between two runs on the same noise."""
    model, x, y = Model(graph, "An effect"), question.x, question.y
    n = int(np.clip(_CELLS / (model.size * (question.lag + 1)), 5000, _CASES))
    start = conditioned(model, question.given, n, np.random.default_rng(0))
    dag = Pattern(map(graph.ends, graph.links))
    moved = reach(dag.children[x], dag.children)

    def mean(value: Floats | float) -> Floats:
        state, rng = start.copy(order="F"), np.random.default_rng(1)
        state[:, x], nodes = value, [j for j in model.order if j in moved]
        for step in range(question.lag + 1):
            if step:
                state, nodes = np.roll(state, model.d, axis=1), model.order
            model.run(state, nodes, (rng.standard_normal(n) for _ in nodes))
        parents, law = model.mechanisms[y]
        if not question.events:
            return np.array([law.mean(state[:, parents]).mean()])
        assert isinstance(law, Levels)
        shares = law.probabilities(state[:, parents]).mean(axis=0)
        return np.asarray(np.equal.outer(question.events, law.values) @ shares)

    with np.errstate(all="ignore"):
        if question.pairs:
            means = {cell: mean(cell) for pair in question.pairs for cell in pair}
            found = [(means[a] - means[b], means[a] / means[b]) for a, b in question.pairs]
        else:
            cells = start[:, x]
            step = _STEP * cells.std() if graph.columns[x].kind == "continuous" else 1.0
            low, high = (cells - step).clip(cells.min()), (cells + step).clip(max=cells.max())
            slope = (mean(high) - mean(low)) / (high - low).mean()
            found = [(slope, np.exp(slope / mean(cells)))]
    return [
        (float(value), float(ratio) if question.events and np.isfinite(ratio) else None)
        for values, ratios in found
        for value, ratio in zip(values, ratios, strict=True)
    ]
