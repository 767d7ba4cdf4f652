"""The Gaussian score's families, compiled: each regression is an update of the last one."""

from math import exp, expm1, log, sqrt
from typing import NamedTuple

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import bare_subroutine, plain
from tearless.scores.gaussian import RESOLUTION
from tearless.scores.memo import COST, HEADER, HELD, LOG_DET, NODE, TIE, USED, WORK, Memo, enter
from tearless.simd import LANES, exceeds, load, spread

# A node with far more than the common noise would take every chance correlation, one by one.
# So a parent must pay even if the node had only this many times that noise.
MOST_NOISE = 6.0


class Problem(NamedTuple):
    """A table's scores, at one guess of the common noise. Matrices have a row for each child."""

    C: Floats
    starts: Ints
    outputs: Ints
    allowed: Bools
    required: Bools
    bound: Bools  # the nodes at either end of a required edge
    costs: Floats  # [cost_row[j], i]: of i -> j
    cost_row: Ints
    least_cost: float
    crowding: Floats
    precision: Floats  # of a node's noise where it is taken as known, or else 0
    n: float
    gaussian: Bools  # the nodes whose families are described here, and not in Python


class Factor(NamedTuple):
    """The last regression. The next one starts from the parents that it has in common."""

    held: Ints  # its parents
    wanted: Bools  # marks the next one's parents, for a moment
    Z: Floats  # [a, c]: the covariance of column c with the a-th regressor, made orthonormal
    Q: Floats  # [a, c]: the variance of column c, given a regressors
    M: Floats  # the inverse of the regressors' Cholesky factor
    variances: Floats  # of the regressors
    r2: Floats  # each column's squared partial correlation with the child, padded to LANES
    gram: Floats  # room for one group's matrix, and for its factor


@bare_subroutine
def _row(Z: Floats, filler: Floats, b: int, a: int, c: int) -> tuple[Floats, float]:
    """Row b of the first a, and its entry c. Beyond them, any numbers and a factor of 0."""
    return (Z[b], Z[b, c]) if b < a else (filler, 0.0)


@bare_subroutine
def _extend(C: Floats, Z: Floats, Q: Floats, M: Floats, variances: Floats, a: int, c: int) -> float:
    """Make column c the a-th regressor. Returns its variance given those before it."""
    p, z, noise = len(C), Z[a], Q[0, c]
    variances[a], M[a, a] = noise, 1.0
    for b in range(a):
        M[a, b] = 0.0
        for e in range(b + 1):
            M[a, e] -= Z[b, c] * M[b, e]
    for e in range(a):
        noise += M[a, e] * M[a, e] * variances[e]
    v: float = max(Q[a, c], RESOLUTION * noise)
    s = 1 / sqrt(v)
    for e in range(a + 1):
        M[a, e] *= s
    if v > Q[a, c]:  # It is a sum of the others, and adds nothing to them.
        s = 0.0
    y, rest = C[c], Q[a + 2]  # That row is free.
    for b in range(4, a, 4):  # Four rows a pass, and the first four last.
        (z0, f0), (z1, f1) = _row(Z, y, b, a, c), _row(Z, y, b + 1, a, c)
        (z2, f2), (z3, f3) = _row(Z, y, b + 2, a, c), _row(Z, y, b + 3, a, c)
        if b > 4:
            for i in range(p):
                rest[i] -= f0 * z0[i] + f1 * z1[i] + f2 * z2[i] + f3 * z3[i]
        else:
            for i in range(p):
                rest[i] = y[i] - (f0 * z0[i] + f1 * z1[i] + f2 * z2[i] + f3 * z3[i])
    (z0, f0), (z1, f1) = _row(Z, y, plain(0), a, c), _row(Z, y, plain(1), a, c)
    (z2, f2), (z3, f3) = _row(Z, y, plain(2), a, c), _row(Z, y, plain(3), a, c)
    y, before, after = rest if a > 4 else y, Q[a], Q[a + 1]
    for i in range(p):
        x = z[i] = s * (y[i] - (f0 * z0[i] + f1 * z1[i] + f2 * z2[i] + f3 * z3[i]))
        after[i] = before[i] - x * x
    return v


@bare_subroutine
def _release(Z: Floats, Q: Floats, M: Floats, variances: Floats, a: int, K: int) -> None:
    """Take out the a-th of K regressors. Givens rotations pass it down to the last row."""
    for b in range(a, K - 1):
        upper, lower = M[b], M[b + 1]
        scale = 1 / sqrt(upper[a] * upper[a] + lower[a] * lower[a])
        cos, sin = lower[a] * scale, upper[a] * scale
        upper[b + 1], variances[b] = 0.0, variances[b + 1]
        for e in range(b + 2):
            x, y = upper[e], lower[e]
            upper[e - (e > a)], lower[e] = cos * x - sin * y, sin * x + cos * y
        upper, lower, before, after = Z[b], Z[b + 1], Q[b], Q[b + 1]
        for i in range(len(upper)):
            z, lower[i] = cos * upper[i] - sin * lower[i], sin * upper[i] + cos * lower[i]
            upper[i], after[i] = z, before[i] - z * z


@bare_subroutine
def _reuse(starts: Ints, factor: Factor, counts: Ints, chosen: Ints, k: int) -> int:
    """Make `held` the k `chosen` parents. Returns the columns of those already in the factor.

    Rotating a column out pays if enough wanted ones follow it. Otherwise those are entered anew.
    """
    held, wanted, Z, Q, M, variances, _, _ = factor
    for t in range(k):
        wanted[chosen[t]] = True
    columns, unwanted, end, K = 0, 0, 0, plain(0)
    for t in range(counts[HELD]):
        width = starts[held[t] + 1] - starts[held[t]]
        columns += width
        if not wanted[held[t]]:
            unwanted += width
        elif 4 * unwanted <= columns:
            end, K = t + 1, columns
    a, count = plain(0), 0
    for t in range(end):
        i = held[count] = held[t]
        width = starts[i + 1] - starts[i]
        if wanted[i]:
            a, count, wanted[i] = a + width, count + 1, False
            continue
        for _ in range(width):
            _release(Z, Q, M, variances, a, K)
            counts[WORK] += 6 * (K - a) * (Z.shape[1] + 30)
            K -= 1
    counts[HELD] = count
    for t in range(k):
        if wanted[chosen[t]]:
            held[count], wanted[chosen[t]], count = chosen[t], False, count + 1
    return K


@bare_subroutine
def _growth(
    C: Floats, A: Floats, gram: Floats, K: int, w: int, low: int, high: int, sign: float
) -> float:
    """By what share a group's determinant grows when w regressors follow the first K.

    The matrix is its covariance C - ZᵀZ (A = Z, sign -1) or its precision MᵀM (A = M, sign 1).
    """
    G, L, width, log_ratio = gram[0], gram[1], high - low, 0.0
    for s in range(width):
        for t in range(s + 1):
            G[s, t] = C[low + s, low + t] if sign < 0 else 0.0
    for a in range(0 if sign < 0 else low, K + w + 1):
        if a in (K, K + w):  # L is G's Cholesky factor, with its diagonal inverted.
            for s in range(width):
                least = 100 * RESOLUTION * C[low + s, low + s] if sign < 0 else 1e-300
                for t in range(s + 1):
                    x, left, right = G[s, t], L[s], L[t]
                    for u in range(t):
                        x -= left[u] * right[u]
                    L[s, t] = x * L[t, t] if t < s else 1 / sqrt(x) if x > least else 0.0
                log_ratio += log(max(x, least)) * (1 if a > K else -1)
        if a < K + w:
            row = A[a, low:high]
            for s in range(width if sign < 0 else min(width, a + 1 - low)):  # M is triangular.
                x, left = sign * row[s], G[s]
                for t in range(s + 1):
                    left[t] += x * row[t]
    return expm1(log_ratio)


@bare_subroutine
def _spare_parent(problem: Problem, factor: Factor, j: int, k: int, K: int, rate: float) -> int:
    """Which of its k parents j gains most by dropping, or -1."""
    starts, H, n, M = problem.starts, problem.crowding, problem.n, factor.M
    w, cost = problem.outputs[j], problem.costs[problem.cost_row[j]]
    a, spare, best = plain(0), -1, 0.0
    for t in range(k):
        i = factor.held[t]
        width = starts[i + 1] - starts[i]
        if width == w == 1:  # `rise` is the share by which the residual variance would grow.
            inflation = 0.0
            for b in range(a, K):
                inflation += M[b, a] * M[b, a]
            rise = M[K, a] * M[K, a] / inflation
        else:
            rise = _growth(problem.C, M, factor.gram, K, w, a, a + width, 1.0)
        a += width
        saved = cost[i] + H[K + w] - H[K] - H[K + w - width] + H[K - width]
        if rise * rate < saved if rate else n * rise < saved * (1 + rise):  # spares most logs
            gain = saved - (rise * rate if rate else n * log(1 + rise))
            if gain > best + TIE * problem.least_cost * (spare >= 0) and not problem.required[j, i]:
                spare, best = i, gain
    return spare


@bare_subroutine
def _additions(
    problem: Problem, factor: Factor, counts: Ints, j: int, k: int, K: int, rate: float, out: Ints
) -> int:
    """Write the parents that j would gain by to `out`, and return their number."""
    C, starts, H, n = problem.C, problem.starts, problem.crowding, problem.n
    w, cost, Q, r2 = problem.outputs[j], problem.costs[problem.cost_row[j]], factor.Q, factor.r2
    allowed, m, count = problem.allowed, len(starts) - 1, 0
    for c in range(len(C)):
        r2[c] = 1 - Q[K + w, c] / Q[K, c] if Q[K, c] > 100 * RESOLUTION * Q[0, c] else 0.0
    for t in range(k):
        r2[starts[factor.held[t]]] = -1.0
    need = problem.least_cost + H[K + w + 1] - H[K + 1] - H[K + w] + H[K]
    least = need / rate if rate else -expm1(-need / n)  # the r² that pays for the cheapest edge
    if len(C) == m and len(problem.costs) == 1:  # All edges cost the same.
        for block in range(len(r2) // LANES):
            if exceeds(load(r2, block), spread(least)):
                for i in range(LANES * block, min(LANES * block + LANES, m)):
                    out[count] = int((r2[i] - least) * 2.0**30) + 1 << 24 | NODE - i
                    count += (r2[i] > least) & allowed[j, i]
        return count
    for i in range(m):
        share, width = r2[starts[i]], starts[i + 1] - starts[i]
        if share < 0 or not allowed[j, i]:
            continue
        if width > 1:
            share = -_growth(C, factor.Z, factor.gram, K, w, starts[i], starts[i + 1], -1.0)
            counts[WORK] += width * width * (K + w + 60)
        if share > least:
            need = cost[i] + H[K + w + width] - H[K + width] - H[K + w] + H[K]
            share -= need / rate if rate else -expm1(-need / n)
            out[count] = int(share * 2.0**30) + 1 << 24 | NODE - i
            count += share > 0
    return count


@bare_subroutine
def describe(problem: Problem, memo: Memo, factor: Factor, j: int, k: int, key: int) -> int:
    """Add the family of j with the first k `chosen` parents to the memo."""
    C, starts, H, n = problem.C, problem.starts, problem.crowding, problem.n
    words, reals, table, _, counts, chosen = memo
    held, _, Z, Q, M, variances, _, _ = factor
    w, f = problem.outputs[j], counts[USED]
    if f + HEADER + len(starts) > len(words):
        return 0

    # Regress on the parents' K columns, and then on the child's own w.
    K, log_det = _reuse(starts, factor, counts, chosen, k), 0.0
    for t in range(counts[HELD], k + 1):
        i, counts[HELD] = held[t] if t < k else j, t
        width = starts[i + 1] - starts[i] if t < k else w
        if K + width > len(Z):
            return 0
        for c in range(width):
            v = _extend(C, Z, Q, M, variances, K + c, starts[i] + c)
            log_det += log(v) if t == k else 0.0
        counts[WORK] += (K + 4) * width * (len(C) + 30)
        K += width if t < k else 0

    # Where the noise is known, explaining a share of the residual gains `rate` times that share.
    rate = n * problem.precision[j] * exp(log_det)
    score = (rate if rate else n * log_det) + H[K + w] - H[K] - H[w]
    for t in range(k):  # Sorted, so that it does not matter how the family was reached.
        at = f + HEADER + t
        while at > f + HEADER and words[at - 1] > chosen[t]:
            words[at], at = words[at - 1], at - 1
        words[at] = chosen[t]
        score += problem.costs[problem.cost_row[j], chosen[t]]
    reals[f + COST], reals[f + LOG_DET] = score, log_det
    spare, out = _spare_parent(problem, factor, j, k, K, rate), words[f + HEADER + k :]
    count = _additions(problem, factor, counts, j, k, K, min(rate, MOST_NOISE * n), out)
    out[count] = NODE - spare  # with no promise, so that it comes last
    enter(words, table, counts, key, k, count + (spare >= 0))
    counts[WORK] += 8 * len(C)
    return int(f)
