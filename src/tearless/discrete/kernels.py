"""The compiled core of the order search. Its parts share a file because Numba's cache needs that.

A *family* is a node with a set of parents. It is described once: its score, the parent that it
would rather drop, and its *wishes*, the nodes that would improve it. None of that depends on the
order, so stepwise regression is a walk through the memo, and when two neighbours in the order
change places nothing happens unless one is a parent or a wish of the other.
"""

from collections.abc import Callable
from math import exp, expm1, log, sqrt
from typing import cast

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.discrete.records import Factor, Memo, Problem, Walk
from tearless.discrete.score import RESOLUTION
from tearless.jit import bare_kernel, bare_subroutine, inlined

# A family's words: this header, its parents, then its wishes. A wish has its worth in the high
# bits and NODE - i in the low ones, so the greatest is the best, and ties go to the first node.
KEY, SCORE, LOG_DET, SIZE, WISHES, DROP, HEADER = range(7)
NODE = (1 << 24) - 1
USED, HELD, WORK, RANDOM, HEAD, WAITING, KICKS, FITTED, GAINS, HURRY, COUNTERS = range(11)
PARENT, WISHED = 1, 2

# In units of the cheapest edge:
TIE = 1e-3  # scores this close are equal, so that rounding error decides nothing
HOPELESS = 10.0  # a move is not priced beyond the place where it has lost this much

# Given a literal, Numba would compile the callee again for that one value.
_plain = cast(Callable[[int], int], np.int64)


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
    y = C[c]
    for b in range(0, a, 4):  # Four rows a pass; those past the last get a factor of 0.
        z0, z1, z2, z3 = Z[b], Z[min(b + 1, a - 1)], Z[min(b + 2, a - 1)], Z[min(b + 3, a - 1)]
        f0, f1, f2, f3 = z0[c], z1[c] * (b + 1 < a), z2[c] * (b + 2 < a), z3[c] * (b + 3 < a)
        if b:
            for i in range(p):
                z[i] -= f0 * z0[i] + f1 * z1[i] + f2 * z2[i] + f3 * z3[i]
        else:
            for i in range(p):
                z[i] = y[i] - (f0 * z0[i] + f1 * z1[i] + f2 * z2[i] + f3 * z3[i])
    if v > Q[a, c]:  # It is a sum of the others, and adds nothing to them.
        s = 0.0
    for i in range(p):
        z[i] = s * (z[i] if a else y[i])
        Q[a + 1, i] = Q[a, i] - z[i] * z[i]
    return v


@bare_subroutine
def _growth(
    C: Floats, A: Floats, G: Floats, K: int, w: int, low: int, high: int, sign: float
) -> float:
    """By what share a group's determinant grows when w regressors follow the first K.

    The matrix is its covariance C - ZᵀZ (A = Z, sign -1) or its precision MᵀM (A = M, sign 1).
    """
    log_ratio = 0.0
    for after in range(2):
        for s in range(low, high):
            least = 100 * RESOLUTION * C[s, s] if sign < 0 else 1e-300
            for t in range(low, s + 1):
                x = C[s, t] if sign < 0 else 0.0
                for a in range(0 if sign < 0 else s, K + after * w):
                    x += sign * A[a, s] * A[a, t]
                for u in range(t - low):
                    x -= G[s - low, u] * G[t - low, u]
                if t < s:
                    G[s - low, t - low] = x * G[t - low, t - low]
                else:
                    G[s - low, s - low] = 1 / sqrt(x) if x > least else 0.0
                    log_ratio += (2 * after - 1) * log(max(x, least))
    return expm1(log_ratio)


@bare_subroutine
def _describe(problem: Problem, memo: Memo, factor: Factor, j: int, k: int, key: int) -> int:
    """Add the family of j with the first k `chosen` parents to the memo."""
    C, starts, outputs, allowed, required, costs, cost_row, least_cost, H, precision, n = problem
    words, reals, table, _, counts, chosen = memo
    held, Z, Q, M, scratch, G = factor
    m, p, w, f = len(starts) - 1, len(C), outputs[j], counts[USED]
    if f + HEADER + m > len(words):
        return 0
    cost, r2 = costs[cost_row[j]], scratch[1]

    # Regress on the parents' K columns, and then on the child's own w.
    K, log_det, charge, shared = _plain(0), 0.0, 0.0, counts[HELD]
    for t in range(k + 1):
        i = chosen[t] if t < k else j
        width = starts[i + 1] - starts[i] if t < k else w
        if t >= shared or held[t] != i or t == k:
            shared = counts[HELD] = t
            if K + width > len(Z):
                return 0
            log_det = 0.0
            for c in range(width):
                v = _extend(C, Z, Q, M, scratch[0], K + c, starts[i] + c)
                log_det += log(v) if t == k else 0.0
            counts[WORK] += (K + 4) * width * (p + 30)
        if t < k:
            held[t] = words[f + HEADER + t] = i
            K, charge = K + width, charge + cost[i]
    rate = n * precision[j] * exp(log_det)
    reals[f + LOG_DET] = log_det
    reals[f + SCORE] = charge + H[K + w] - H[K] - H[w] + (rate if rate else n * log_det)

    a, drop, best = _plain(0), -1, 0.0
    for t in range(k):
        i = chosen[t]
        width = starts[i + 1] - starts[i]
        if width == w == 1:
            inner = 0.0
            for b in range(a, K):
                inner += M[b, a] * M[b, a]
            rise = M[K, a] * M[K, a] / inner
        else:
            rise = _growth(C, M, G, K, w, a, a + width, 1.0)
        a += width
        saved = cost[i] + H[K + w] - H[K] - H[K + w - width] + H[K - width]
        if rise * rate < saved if rate else n * rise < saved * (1 + rise):
            gain = saved - (rise * rate if rate else n * log(1 + rise))
            if gain > best + TIE * least_cost * (drop >= 0) and not required[j, i]:
                drop, best = i, gain

    for c in range(p):
        r2[c] = 1 - Q[K + w, c] / Q[K, c] if Q[K, c] > 100 * RESOLUTION * Q[0, c] else 0.0
    for t in range(k):
        r2[starts[chosen[t]]] = -1.0
    end = f + HEADER + k
    need = least_cost + H[K + w + 1] - H[K + 1] - H[K + w] + H[K]
    least = need / rate if rate else -expm1(-need / n)  # the r² that pays for the cheapest edge
    if p == m and len(costs) == 1:
        for i in range(m):
            words[end] = int((r2[i] - least) * 2.0**30) << 24 | NODE - i
            end += (r2[i] > least) & allowed[j, i]
    else:
        for i in range(m):
            share, width = r2[starts[i]], starts[i + 1] - starts[i]
            if share < 0 or not allowed[j, i]:
                continue
            if width > 1:
                share = -_growth(C, Z, G, K, w, starts[i], starts[i + 1], -1.0)
                counts[WORK] += 2 * width * width * (K + w + 30)
            if share > least:
                need = cost[i] + H[K + w + width] - H[K + width] - H[K + w] + H[K]
                share -= need / rate if rate else -expm1(-need / n)
                words[end] = int(share * 2.0**30) << 24 | NODE - i
                end += share > 0
    words[f + KEY], words[f + SIZE], words[f + DROP] = key, k, drop
    words[f + WISHES] = end - f - HEADER - k
    counts[USED], table[key & len(table) - 1] = end, f
    counts[WORK] += 8 * p
    return int(f)


@bare_subroutine
def _step(memo: Memo, place: Ints, j: int, f: int) -> tuple[int, int, bool]:
    """Write the family to try after f to `chosen`: its size (-1 if none), key, and if it is forced.

    Parents that now come after j must go. Then the best wish enters, or else a parent is dropped.
    """
    words, _, _, keys, counts, chosen = memo
    key, first, wishes = words[f + KEY], f + HEADER, f + HEADER + words[f + SIZE]
    here, best, k = place[j], -1, 0
    for t in range(first, wishes):
        chosen[k] = words[t]
        k += place[words[t]] < here
        key ^= 0 if place[words[t]] < here else keys[words[t]]
    if k < wishes - first or words[f + WISHES] < 0:
        return k, key, True
    for t in range(wishes, wishes if counts[HURRY] else wishes + words[f + WISHES]):
        best = max(best, words[t] if place[NODE - (words[t] & NODE)] < here else -1)
    counts[WORK] += 200 + 4 * words[f + WISHES]
    if best >= 0:
        chosen[k] = NODE - (best & NODE)
        return k + 1, key ^ keys[chosen[k]], False
    drop = words[f + DROP]
    for t in range(k - 1):
        if chosen[t] == drop:
            chosen[t], chosen[t + 1] = chosen[t + 1], drop
    return k - 1 if drop >= 0 else -1, key ^ keys[drop], False


@inlined
def _select(problem: Problem, memo: Memo, factor: Factor, place: Ints, j: int, f: int) -> int:
    """Stepwise regression of j on the nodes placed before it, from the family f."""
    while True:
        k, key, forced = _step(memo, place, j, f)
        if k < 0:
            return f
        g = memo.table[key & len(memo.table) - 1]
        if memo.words[g + KEY] != key:
            g = _describe(problem, memo, factor, j, k, key)
        if not (forced or memo.reals[g + SCORE] < memo.reals[f + SCORE]):
            return f
        f = g


@bare_subroutine
def _random(counts: Ints, bound: int) -> int:
    """A number from 0 up to `bound`, by Knuth's linear congruence."""
    counts[RANDOM] = counts[RANDOM] * 6364136223846793005 + 1442695040888963407
    return int((counts[RANDOM] >> 33 & 2**31 - 1) * bound >> 31)


@bare_subroutine
def _assign(words: Ints, counts: Ints, walk: Walk, j: int, f: int, wake: bool) -> None:
    """Give j the family f. With `wake`, queue j and its old and new parents for a move."""
    d = len(walk.order)
    for new in range(2):
        g = f if new else walk.family[j]
        wishes = g + HEADER + words[g + SIZE]
        for t in range(wishes, wishes + words[g + WISHES]):
            walk.links[NODE - (words[t] & NODE), j] = WISHED * new
        for t in range(g + HEADER, wishes + new):
            i = words[t] if t < wishes else j
            walk.links[i, j] = PARENT * new * (i != j)
            if wake and i < d and not walk.queued[i]:
                walk.queue[(counts[HEAD] + counts[WAITING]) % d], walk.queued[i] = i, True
                counts[WAITING] += 1
    walk.family[j] = f


@bare_subroutine
def _next_event(words: Ints, place: Ints, f: int, here: int, step: int) -> int:
    """The place of the nearest parent of f on the way back, or of its nearest wish ahead."""
    wishes, nearest = f + HEADER + words[f + SIZE], 1 << 40
    if step < 0:
        for t in range(f + HEADER, wishes):
            nearest = min(nearest, here - place[words[t]])
    else:
        for t in range(wishes, wishes + words[f + WISHES]):
            ahead = place[NODE - (words[t] & NODE)] - here
            nearest = min(nearest, ahead if ahead > 0 else nearest)
    return here + step * nearest


@inlined
def _move(problem: Problem, memo: Memo, factor: Factor, walk: Walk, v: int) -> None:
    """Carry v past the other nodes, back and then ahead, and leave it at its best place."""
    words, reals, counts = memo.words, memo.reals, memo.counts
    order, place, family, trial = walk.order, walk.place, walk.family, walk.trial
    home, links, unit = place[v] // 2, walk.links[v], problem.least_cost
    best, target, best_family, ties = 0.0, home, family[v], _plain(1)
    for step in range(-1, 2, 2):
        f, change, mark = family[v], 0.0, PARENT if step > 0 else WISHED
        event = _next_event(words, place, f, 2 * home, step)
        for at in range(home + step, len(order) if step > 0 else -1, step):
            u = order[at]
            trial[u] = family[u]
            if links[u] != mark and event != 2 * at:
                continue
            if problem.required[u, v] or problem.required[v, u]:
                break
            place[v] = 2 * at + step
            if links[u] == mark:
                trial[u] = _select(problem, memo, factor, place, u, family[u])
                change += reals[trial[u] + SCORE] - reals[family[u] + SCORE]
            if event == 2 * at:
                g = _select(problem, memo, factor, place, v, f)
                f, change = g, change + (reals[g + SCORE] - reals[f + SCORE])
                event = _next_event(words, place, f, place[v], step)
            if change < best - TIE * unit:
                best, target, best_family, ties = change, at, f, 1
            elif change < best + TIE * unit:  # Wander among equivalent DAGs.
                ties += 1
                if _random(counts, ties) == 0:
                    target, best_family = at, f
            elif change > HOPELESS * unit:
                break
    step = 1 if target > home else -1
    for at in range(home, target + step, step):
        u = order[at] = v if at == target else order[at + step]
        place[u], f = 2 * at, best_family if u == v else trial[u]
        if f != family[u]:
            _assign(words, counts, walk, u, f, best < 0)
    counts[WORK] += 4 * len(order)


@bare_subroutine
def _kick(required: Bools, words: Ints, counts: Ints, walk: Walk) -> None:
    """Put a random node v ahead of a parent u, alone or with its ancestors in between."""
    order, place, family, later = walk.order, walk.place, walk.family, walk.trial
    v = _random(counts, len(order))
    size, alone = words[family[v] + SIZE], _random(counts, _plain(3)) == 0
    u = words[family[v] + HEADER + _random(counts, size)] if size else v
    low, high = place[u] // 2, place[v] // 2
    if not 0 <= low < high:
        return
    ahead = walk.queued  # The queue is empty, so its marks can be borrowed.
    ahead[v] = True
    for at in range(high, low, -1):
        j = order[at]
        first = family[j] + HEADER
        for t in range(first, first + ahead[j] * words[family[j] + SIZE]):
            i = words[t]
            if place[u] <= place[i] < place[j] and (required[j, i] or not (alone or i == u)):
                ahead[i] = True
    front, back, blocked = low, 0, ahead[u]
    for at in range(low, high + 1):
        j = order[at]
        if ahead[j] or blocked:
            order[front], front = j, front + 1
        else:
            later[back], back = j, back + 1
        ahead[j] = False
    for at in range(low, high + 1):
        order[at] = order[at] if at < front else later[at - front]
        place[order[at]] = 2 * at
    counts[FITTED] = min(counts[FITTED], low)


@bare_kernel
def advance(problem: Problem, memo: Memo, factor: Factor, walk: Walk, work: int) -> bool:
    """Select parents, move the queued nodes, keep or undo the result, and kick. Whether it is over.

    It stops early after so much `work`, or if the memo is half full, and can be called again.
    """
    words, reals, counts = memo.words, memo.reals, memo.counts
    order, place, family, kept = walk.order, walk.place, walk.family, walk.kept_family
    d, tie = len(order), TIE * problem.least_cost
    work += counts[WORK]
    while counts[WORK] < work and 2 * counts[USED] < len(words):
        if counts[FITTED] < d:
            j = order[counts[FITTED]]
            f = _select(problem, memo, factor, place, j, family[j])
            if f != family[j]:
                _assign(words, counts, walk, j, f, not counts[HURRY])
            counts[FITTED] += 1
        elif counts[WAITING]:
            v = walk.queue[counts[HEAD]]
            counts[HEAD], counts[WAITING] = (counts[HEAD] + 1) % d, counts[WAITING] - 1
            walk.queued[v] = False
            if not counts[HURRY]:
                _move(problem, memo, factor, walk, v)
        else:
            change = 0.0
            for j in range(d):
                change += reals[family[j] + SCORE] - reals[kept[j] + SCORE]
            counts[GAINS] += change < -tie
            for j in range(d):
                if change < tie:
                    kept[j], walk.kept_order[j] = family[j], order[j]
                order[j] = walk.kept_order[j]
                place[order[j]] = 2 * j
                if family[j] != kept[j]:
                    _assign(words, counts, walk, j, kept[j], change < tie)
            if counts[KICKS] == 0 or counts[HURRY]:
                return True
            counts[KICKS] -= 1
            counts[WORK] += 20 * d
            for _ in range(1 + _random(counts, _plain(3))):
                _kick(problem.required, words, counts, walk)
    return False
