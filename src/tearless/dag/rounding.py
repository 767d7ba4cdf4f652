"""From a method's weights to a DAG.

h is nearly blind to long cycles, so a small h and a threshold do not make a DAG by themselves.
"""

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import kernel

THRESHOLD = 0.3  # the papers' ω


def round_to_dag(
    weights: Floats, threshold: float, required: Bools | None = None, spread: Floats | None = None
) -> tuple[Bools, list[tuple[int, int]]]:
    """The edges of `weights` (m x d) to keep, and those over the threshold that a cycle cost.

    Edges are taken in order of their worth to the score, which is their size times the `spread`
    (standard deviation) of their source. One that would close a cycle is dropped. Required edges
    come first, whatever their size. Sources past the d-th are lagged, and so on no cycle.
    """
    d = weights.shape[1]
    size = np.abs(weights)
    kept = (size >= threshold) & (size > 0)
    if required is not None:
        kept |= required
        size[required] = np.inf
    sources, targets = np.divmod(np.flatnonzero(kept[:d]), d)
    worth = size[sources, targets] * (1 if spread is None else spread[sources] + 1e-300)
    order = np.argsort(-worth, kind="stable")
    sources, targets = sources[order], targets[order]
    closing = _closing_edges(sources, targets, np.eye(d, dtype=bool))
    sources, targets = sources[closing], targets[closing]
    kept[sources, targets] = False
    return kept, list(zip(sources.tolist(), targets.tolist(), strict=True))


@kernel
def _closing_edges(sources: Ints, targets: Ints, reaches: Bools) -> Bools:
    """Add the edges in turn to the transitive closure `reaches`, marking those it cannot take."""
    closing = np.empty(len(sources), np.bool_)
    for edge in range(len(sources)):
        i, j = sources[edge], targets[edge]
        closing[edge] = reaches[j, i]
        if not reaches[j, i] and not reaches[i, j]:
            for ancestor in range(len(reaches)):
                if reaches[ancestor, i] and not reaches[ancestor, j]:
                    for node in range(len(reaches)):
                        reaches[ancestor, node] |= reaches[j, node]
    return closing
