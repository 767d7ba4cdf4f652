"""Each column's forecast from its own last values."""

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.context.timeline import depths
from tearless.jit import bare_kernel
from tearless.triangular import backward, cholesky

NOISELESS = 1e-9  # of a column's variance
_ORDER = 3


class Forecasts:
    """For rows that each follow the one above where they are `linked`."""

    def __init__(self, linked: Bools) -> None:
        self.linked, depth = linked, depths(linked)
        self.order = min(_ORDER, int(np.median(depth)), len(linked) // 15)
        self.cases = depth >= self.order  # the rows that have so long a past
        self.count, self._weights = int(self.cases.sum()), self.cases / self.cases.sum()

    def errors(self, E: Floats) -> Floats:
        """Of each row of E, which is a column of the table. They are 0 outside the `cases`."""
        size, errors = self.order + 1, np.zeros(E.shape)
        _autoregress(E, self._weights, np.empty((size, size)), errors)
        return errors


@bare_kernel
def _autoregress(E: Floats, weights: Floats, G: Floats, errors: Floats) -> None:
    """G is room for the covariance of a column's last values, the oldest first, and its present."""
    order = len(G) - 1
    w = weights[order:]
    for j in range(len(E)):
        for a in range(order + 1):
            for b in range(a + 1):
                x, y, total = E[j, a:], E[j, b:], NOISELESS * (a == b)
                for t in range(len(w)):
                    total += w[t] * x[t] * y[t]
                G[a, b] = total
        cholesky(G)
        slopes, e = G[order], errors[j, order:]
        backward(G, slopes, order)
        slopes[order] = -1.0
        for a in range(order + 1):
            x, slope = E[j, a:], slopes[a]
            for t in range(len(w)):
                e[t] -= slope * x[t] * (w[t] > 0)
