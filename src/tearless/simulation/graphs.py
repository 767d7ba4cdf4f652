"""Random DAGs, as arrays of sources and targets. Every edge runs from a lower to a higher node."""

import numpy as np
from numpy.random import Generator

from tearless.arrays import Ints


def erdos_renyi(d: int, degree: float, rng: Generator) -> tuple[Ints, Ints]:
    """Pairs chosen uniformly."""
    pairs = choose(d * (d - 1) // 2, degree * d, rng)
    first = np.arange(d).cumsum() - np.arange(d)  # the number of each target's first pair
    targets = first.searchsorted(pairs, side="right") - 1
    return pairs - first[targets], targets


def scale_free(d: int, degree: float, rng: Generator) -> tuple[Ints, Ints]:
    """Each new node points to earlier ones, by their in-degree plus one. Hubs are effects."""
    cells, appeal, degree = [np.empty(0, np.int64)], np.ones(d), min(degree, d)
    for new in range(d - 2, -1, -1):
        age, old = d - 1 - new, appeal[new + 1 :]
        count = min(round(degree * age) - round(degree * (age - 1)), age)
        chosen = rng.choice(age, count, replace=False, p=old / old.sum())
        cells.append(new * d + new + 1 + chosen)
        old[chosen] += 1
    return np.divmod(np.sort(np.concatenate(cells)), d)


def bipartite(d: int, degree: float, rng: Generator) -> tuple[Ints, Ints]:
    """A fifth of the nodes point to the others."""
    top = max(1, d // 5)
    targets, sources = np.divmod(choose(top * (d - top), degree * d, rng), top)
    return sources, top + targets


def choose(total: int, count: float, rng: Generator) -> Ints:
    """`count` different numbers below `total`, or all of them if there are fewer."""
    return rng.choice(total, round(min(count, total)), replace=False)


GRAPHS = {"er": erdos_renyi, "sf": scale_free, "bp": bipartite}
