"""The products of nodes' functions over the rows, which many families share."""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel
from tearless.scores.basis import Basis


class Gram:
    """Each pair of the m nodes is multiplied once, so a regression need not read the rows."""

    def __init__(self, m: int) -> None:
        self._store, self._used = np.empty(2**12), 1
        self._places = np.zeros((m, m), np.uint32)  # of each pair in the store, or 0

    def of(self, nodes: tuple[int, ...], bases: list[Basis]) -> Floats:
        """Of all the functions of these nodes' `bases`."""
        starts = np.array([0, *accumulate([len(basis.rows) for basis in bases])])
        G, wanted, pair = np.empty((starts[-1], starts[-1])), np.array(nodes, np.int64), 0
        while (pair := _gather(self._store, self._places, wanted, starts, pair, G)) >= 0:
            a, b = divmod(pair, len(nodes))
            self._places[nodes[a], nodes[b]] = self._keep(bases[a].rows @ bases[b].rows.T)
        return G

    def _keep(self, block: Floats) -> int:
        first, self._used = self._used, self._used + block.size
        if self._used > len(self._store):
            self._store = np.concatenate([self._store, np.empty(self._used)])
        self._store[first : self._used] = block.ravel()
        return first


@bare_kernel
def _gather(
    store: Floats, places: NDArray[np.uint32], nodes: Ints, starts: Ints, first: int, G: Floats
) -> int:
    """Copy the pairs from the `first` on. Returns the first that is not in the store, or -1."""
    for pair in range(first, len(nodes) ** 2):
        a, b = pair // len(nodes), pair % len(nodes)
        if nodes[a] <= nodes[b]:
            at = np.int64(places[nodes[a], nodes[b]])
            if at == 0:
                return pair
            for f in range(starts[a], starts[a + 1]):
                for g in range(starts[b], starts[b + 1]):
                    G[f, g] = G[g, f] = store[at]
                    at += 1
    return -1
