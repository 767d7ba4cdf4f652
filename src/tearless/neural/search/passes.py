"""The passes over the rows that fitting a small network needs. A row of U is one input."""

import numpy as np

from tearless.arrays import Floats
from tearless.jit import inlined, kernel, plain, subroutine
from tearless.neural.search.targets import Singles

# Products are summed in float32 over so many rows, which stay in the cache, and in float64 beyond.
BLOCK = 256

_Three = tuple[np.float32, np.float32, np.float32]
_0, _1 = np.float32(0), np.float32(1)


@kernel
def forward(theta: Floats, U: Singles) -> tuple[Singles, Singles]:
    """H = tanh(WU) and f = v·H + c·U, where θ holds W, v and c."""
    k, n = U.shape
    m = (len(theta) - k) // (k + 1)
    H, f = np.zeros((m, n), np.float32), np.zeros(n, np.float32)
    for i in range(k):
        _add(f, theta[m * k + m + i], U[i])
    for a in range(m):
        h = H[a]
        for i in range(k):
            _add(h, theta[a * k + i], U[i])
        for t in range(n):
            h[t] = _tanh(h[t])
        _add(f, theta[m * k + a], h)
    return H, f


@kernel
def normal_equations(theta: Floats, U: Singles, H: Singles, r: Singles, slope: Singles) -> Floats:
    """JJᵀ in the lower triangle, where the rows of J are slope·∂f/∂θ and then r."""
    (k, n), m, size = U.shape, len(H), len(theta) + 1
    J, G = np.zeros((size + 2, BLOCK), np.float32), np.zeros((size + 2, size + 2))
    linear, bend = J[m * k + m :], np.zeros(BLOCK, np.float32)
    for first in range(0, n, BLOCK):
        rows, count = slice(first, first + BLOCK), min(BLOCK, n - first)
        for i in range(k):
            _multiply(linear[i], U[i, rows], slope[rows])
        for a in range(m):
            h, v = H[a, rows], np.float32(theta[m * k + a])
            for t in range(count):
                bend[t] = v * (_1 - h[t] * h[t])
            for i in range(k):
                _multiply(J[a * k + i], bend[:count], linear[i])
            _multiply(J[m * k + a], h, slope[rows])
        _copy(J[size - 1], r[rows])
        _add_products(G, J, plain(0), count)
    return G[:size]


@kernel
def feature_products(shared: Singles, bends: Singles, others: Singles, slope: Singles) -> Floats:
    """For each candidate x, the products of its features with `shared` and with each other.

    The features are slope·`bends[x]`, and the first of those times each of the `others`. The
    result holds their rows of the Gram matrix's lower triangle.
    """
    (s, n), (candidates, b, _) = shared.shape, bends.shape
    size = s + b + len(others)
    J, G = np.zeros((size + 2, BLOCK), np.float32), np.zeros((candidates, size + 2, size + 2))
    for first in range(0, n, BLOCK):
        rows, count = slice(first, first + BLOCK), min(BLOCK, n - first)
        for i in range(s):
            _copy(J[i], shared[i, rows])
        for x in range(candidates):
            for i in range(b):
                _multiply(J[s + i], bends[x, i, rows], slope[rows])
            for i in range(len(others)):
                _multiply(J[s + b + i], others[i, rows], J[s])
            _add_products(G[x], J, s, count)
    return G[:, s:size, :size]


@subroutine
def _add_products(G: Floats, J: Singles, first: int, count: int) -> None:
    """G += JJᵀ below the diagonal, from row `first`, over `count` columns.

    Three rows meet three at a time, so that their sums stay in registers. J has two to spare.
    """
    for a in range(first, len(J) - 2, 3):
        for b in range(0, min(a + 3, len(J) - 2), 3):
            s0 = s1 = s2 = (_0, _0, _0)
            for t in range(count):
                y = J[b, t], J[b + 1, t], J[b + 2, t]
                s0 = _multiply_add(J[a, t], y, s0)
                s1 = _multiply_add(J[a + 1, t], y, s1)
                s2 = _multiply_add(J[a + 2, t], y, s2)
            for i in range(3):
                G[a, b + i] += s0[i]
                G[a + 1, b + i] += s1[i]
                G[a + 2, b + i] += s2[i]


@inlined
def _multiply_add(x: np.float32, y: _Three, s: _Three) -> _Three:
    return x * y[0] + s[0], x * y[1] + s[1], x * y[2] + s[2]


@subroutine
def _add(total: Singles, weight: float, x: Singles) -> None:
    for t in range(len(x)):
        total[t] += np.float32(weight) * x[t]


@subroutine
def _copy(copy: Singles, x: Singles) -> None:
    for t in range(len(x)):
        copy[t] = x[t]


@subroutine
def _multiply(product: Singles, x: Singles, y: Singles) -> None:
    for t in range(len(x)):
        product[t] = x[t] * y[t]


@inlined
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, to within 1e-4. Unlike the library's tanh, it vectorises."""
    f = np.float32
    x = min(max(x, f(-4.97)), f(4.97))
    s = x * x
    odd = f(135135) + s * (f(17325) + s * (f(378) + s))
    return x * odd / (f(135135) + s * (f(62370) + s * (f(3150) + s * f(28))))
