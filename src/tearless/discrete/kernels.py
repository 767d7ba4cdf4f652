"""The compiled core of the order search."""

from math import exp, expm1, inf, log, sqrt
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tearless.arrays import Bools, Floats, Ints
from tearless.discrete.score import RESOLUTION
from tearless.jit import _FLAGS

kernel = njit(cache=True, no_cfunc_wrapper=True, _nrt=False, **_FLAGS)
subroutine = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_FLAGS)

KEY, SCORE, LOG_DET, SIZE, WISHES, DROP, HEADER = range(7)
USED, HELD, WORK, RANDOM, HEAD, WAITING, KICKS, FITTED, GAINS, MISSES, MOVES, HURRY, COUNTERS = (
    range(13)
)
NODE = (1 << 24) - 1
PARENT, WISHED = 1, 2


class Problem(NamedTuple):
    C: Floats
    starts: Ints
    outputs: Ints
    allowed: Bools
    required: Bools
    costs: Floats
    cost_row: Ints
    least_cost: float
    crowding: Floats
    precision: Floats
    n: float


class Memo(NamedTuple):
    words: Ints
    reals: Floats
    table: Ints
    keys: Ints
    count: Ints
    chosen: Ints
    held: Ints
    Z: Floats
    Q: Floats
    M: Floats
    scratch: Floats
    gram: Floats


class Walk(NamedTuple):
    order: Ints
    place: Ints
    family: Ints
    kept_order: Ints
    kept_family: Ints
    trial: Ints
    queue: Ints
    queued: Bools
    links: NDArray[np.uint8]
    tie: float
    tune: Floats


@subroutine
def _extend(C, Z, Q, M, variance, a, c):
    p = len(C)
    variance[a] = Q[0, c]
    for e in range(a):
        M[a, e] = 0.0
    M[a, a] = 1.0
    for b in range(a):
        f = Z[b, c]
        for e in range(b + 1):
            M[a, e] -= f * M[b, e]
    noise = 0.0
    for e in range(a + 1):
        noise += M[a, e] * M[a, e] * variance[e]
    v = max(Q[a, c], RESOLUTION * noise)
    s = 1 / sqrt(v)
    for e in range(a + 1):
        M[a, e] *= s
    z = Z[a]
    for i in range(p):
        z[i] = C[c, i]
    for b in range(0, a - 3, 4):
        z0, z1, z2, z3 = Z[b], Z[b + 1], Z[b + 2], Z[b + 3]
        f0, f1, f2, f3 = z0[c], z1[c], z2[c], z3[c]
        for i in range(p):
            z[i] -= f0 * z0[i] + f1 * z1[i] + f2 * z2[i] + f3 * z3[i]
    for b in range(a - a % 4, a):
        z0 = Z[b]
        f = z0[c]
        for i in range(p):
            z[i] -= f * z0[i]
    if v > Q[a, c]:
        s = 0.0
    before, after = Q[a], Q[a + 1]
    for i in range(p):
        z[i] *= s
        after[i] = before[i] - z[i] * z[i]
    return v


@subroutine
def _log_det(C, A, first, rows, low, width, residual, G):
    total = 0.0
    for s in range(width):
        for t in range(s + 1):
            x = 0.0
            for a in range(first if residual else low + s, rows):
                x += A[a, low + s] * A[a, low + t]
            least = 1e-300
            if residual:
                x = C[low + s, low + t] - x
                least = 100 * RESOLUTION * C[low + s, low + s]
            for u in range(t):
                x -= G[s, u] * G[t, u]
            if t < s:
                G[s, t] = x * G[t, t]
            else:
                G[s, s] = 1 / sqrt(x) if x > least else 0.0
                total += log(max(x, least))
    return total


@subroutine
def _describe(problem, memo, j, k, key):
    C, starts, outputs, allowed, required, costs, cost_row, least_cost, H, precision, n = problem
    words, reals, table, _, count, chosen, held, Z, Q, M, scratch, G = memo
    m, p, w, f = len(starts) - 1, len(C), outputs[j], count[USED]
    cost, r2 = costs[cost_row[j]], scratch[1]
    K = 0
    for t in range(k):
        K += starts[chosen[t] + 1] - starts[chosen[t]]
    if f + HEADER + m > len(words) or K + w > len(Z):
        return 0
    count[MISSES] += 1

    a, log_det, charge, same = 0, 0.0, H[K + w] - H[K] - H[w], True
    for t in range(k + 1):
        i = chosen[t] if t < k else j
        width = starts[i + 1] - starts[i] if t < k else w
        same = same and t < k and t < count[HELD] and held[t] == i
        if not same:
            for c in range(width):
                v = _extend(C, Z, Q, M, scratch[0], a + c, starts[i] + c)
                count[WORK] += (a + c + 4) * p
                if t == k:
                    log_det += log(v)
        a += width
        if t < k:
            held[t] = words[f + HEADER + t] = i
            charge += cost[i]
    count[HELD] = k
    rate = n * precision[j] * exp(log_det)
    reals[f + LOG_DET] = log_det
    reals[f + SCORE] = charge + (rate if rate else n * log_det)

    a, drop, best = 0, -1, 0.0
    for t in range(k):
        i = chosen[t]
        width = starts[i + 1] - starts[i]
        if width == 1:
            inner = outer = 0.0
            for b in range(a, K):
                inner += M[b, a] * M[b, a]
            for b in range(K, K + w):
                outer += M[b, a] * M[b, a]
            rise = outer / inner
        else:
            rise = expm1(
                _log_det(C, M, a - a, K + w, a, width, k < 0, G)
                - _log_det(C, M, a - a, K, a, width, k < 0, G)
            )
        a += width
        saved = cost[i] + H[K + w] - H[K] - H[K + w - width] + H[K - width]
        if rise * rate < saved if rate else n * rise < saved * (1 + rise):
            gain = saved - (rise * rate if rate else n * log(1 + rise))
            if gain > best * 1.0001 and not required[j, i]:
                drop, best = i, gain

    before, after = Q[K], Q[K + w]
    for c in range(p):
        r2[c] = 1 - after[c] / before[c] if before[c] > 100 * RESOLUTION * Q[0, c] else 0.0
    for t in range(k):
        r2[starts[chosen[t]]] = -1.0
    end = f + HEADER + k
    need = least_cost + H[K + w + 1] - H[K + 1] - H[K + w] + H[K]
    least = need / rate if rate else -expm1(-need / n)
    if p == m and len(costs) == 1:
        may = allowed[j]
        for i in range(m):
            words[end] = np.int64((r2[i] - least) * 2.0**30) << 24 | NODE - i
            end += (r2[i] > least) & may[i]
    else:
        for i in range(m):
            low, width = starts[i], starts[i + 1] - starts[i]
            share = r2[low]
            if share < 0 or not allowed[j, i]:
                continue
            if width > 1:
                share = -expm1(
                    _log_det(C, Z, a - a, K + w, low, width, k >= 0, G)
                    - _log_det(C, Z, a - a, K, low, width, k >= 0, G)
                )
                count[WORK] += width * width * (K + w + width)
            if share > least:
                need = cost[i] + H[K + w + width] - H[K + width] - H[K + w] + H[K]
                share -= need / rate if rate else -expm1(-need / n)
                if share > 0:
                    words[end] = np.int64(share * 2.0**30) << 24 | NODE - i
                    end += 1
    words[f + KEY], words[f + SIZE], words[f + DROP] = key, k, drop
    words[f + WISHES] = end - f - HEADER - k
    count[USED] = end
    table[key & len(table) - 1] = f
    return f


@subroutine
def _select(problem, memo, place, j, f, tune):
    words, chosen, keys = memo.words, memo.chosen, memo.keys
    limit = place[j]
    while True:
        key, size, k = words[f + KEY], words[f + SIZE], 0
        first = f + HEADER
        for t in range(first, first + size):
            if place[words[t]] < limit:
                chosen[k] = words[t]
                k += 1
            else:
                key ^= keys[words[t]]
        forced = k < size or words[f + WISHES] < 0
        if not forced:
            best = -1
            drop = words[f + DROP]
            if not memo.count[HURRY]:
                for t in range(first + size, first + size + words[f + WISHES]):
                    best = max(best, words[t] if place[NODE - (words[t] & NODE)] < limit else -1)
            memo.count[WORK] += 200 + 4 * words[f + WISHES]
            if best >= 0:
                chosen[k] = NODE - (best & NODE)
                key ^= keys[chosen[k]]
                k += 1
            elif drop >= 0:
                key ^= keys[drop]
                k -= 1
                for t in range(k):
                    if chosen[t] == drop:
                        chosen[t], chosen[t + 1] = chosen[t + 1], drop
            else:
                return f
        g = memo.table[key & len(memo.table) - 1]
        if words[g + KEY] != key:
            g = _describe(problem, memo, j, k, key)
        if not (forced or memo.reals[g + SCORE] < memo.reals[f + SCORE]):
            return f
        f = g


@subroutine
def _random(count, bound):
    count[RANDOM] = count[RANDOM] * 6364136223846793005 + 1442695040888963407
    return ((count[RANDOM] >> 33) & 0x7FFFFFFF) * bound >> 31


@subroutine
def _wake(queue, queued, count, j):
    if j < len(queue) and not queued[j]:
        queued[j] = True
        queue[(count[HEAD] + count[WAITING]) % len(queue)] = j
        count[WAITING] += 1


@subroutine
def _assign(words, count, walk, j, f, wake):
    links, d = walk.links, len(walk.order)
    for new in range(2):
        g = f if new else walk.family[j]
        wishes = g + HEADER + words[g + SIZE]
        for t in range(g + HEADER, wishes):
            links[words[t], j] = PARENT * new
            if wake:
                _wake(walk.queue, walk.queued, count, words[t])
        for t in range(wishes, wishes + words[g + WISHES]):
            links[NODE - (words[t] & NODE), j] = WISHED * new
    walk.family[j] = f
    if wake:
        _wake(walk.queue, walk.queued, count, j)


@subroutine
def _next_event(words, place, f, here, step):
    first, size = f + HEADER, words[f + SIZE]
    if step < 0:
        nearest = -2
        for t in range(first, first + size):
            nearest = max(nearest, place[words[t]])
    else:
        nearest = 1 << 40
        for t in range(first + size, first + size + words[f + WISHES]):
            there = place[NODE - (words[t] & NODE)]
            nearest = min(nearest, there if there > here else nearest)
    return nearest


@subroutine
def _move(problem, memo, walk, v):
    words, reals, count = memo.words, memo.reals, memo.count
    order, place, family, trial, tie = walk.order, walk.place, walk.family, walk.trial, walk.tie
    d, home = len(order), place[v] // 2
    count[MOVES] += 1
    count[WORK] += 4 * d
    best, target, best_family, ties = 0.0, home, family[v], 1
    links = walk.links[v]
    for step in range(-1, 2, 2):
        f, others = family[v], 0.0
        event = _next_event(words, place, f, 2 * home, step)
        mark = PARENT if step > 0 else WISHED
        at = home + step
        while 0 <= at < d:
            u = order[at]
            trial[u] = family[u]
            if links[u] == mark or event == 2 * at:
                if problem.required[u, v] or problem.required[v, u]:
                    break
                place[v] = 2 * at + step
                if links[u] == mark:
                    trial[u] = _select(problem, memo, place, u, family[u], walk.tune)
                    others += reals[trial[u] + SCORE] - reals[family[u] + SCORE]
                if event == 2 * at:
                    f = _select(problem, memo, place, v, f, walk.tune)
                    event = _next_event(words, place, f, place[v], step)
                change = others + (reals[f + SCORE] - reals[family[v] + SCORE])
                if change < best - tie:
                    best, target, best_family, ties = change, at, f, 1
                elif change < best + tie:
                    ties += 1
                    if walk.tune[2] and _random(count, ties) == 0:
                        target, best_family = at, f
                elif change > walk.tune[1]:
                    break
            at += step
    step = 1 if target > home else -1
    for at in range(home, target, step):
        u = order[at] = order[at + step]
        place[u] = 2 * at
        if trial[u] != family[u]:
            _assign(words, count, walk, u, trial[u], best < 0)
    order[target], place[v] = v, 2 * target
    if best_family != family[v]:
        _assign(words, count, walk, v, best_family, best < 0)


@subroutine
def _tuck(problem, memo, walk, u, v):
    """Put v, and its ancestors that lie after u, ahead of u."""
    words, order, place, family, trial = memo.words, walk.order, walk.place, walk.family, walk.trial
    low, high = place[u] // 2, place[v] // 2
    ahead = walk.queued
    ahead[v] = True
    mode = walk.tune[4]
    alone = mode == 1 or (mode == 2 and _random(memo.count, 2) == 0)
    for at in range(high, low, -1):
        j = order[at]
        if ahead[j]:
            for t in range(family[j] + HEADER, family[j] + HEADER + words[family[j] + SIZE]):
                i = words[t]
                if place[i] > 2 * low and not alone:
                    ahead[i] = True
                elif i == u and problem.required[j, i]:
                    ahead[u] = True
    front, back = low, 0
    for at in range(low, high + 1):
        j = order[at]
        if ahead[j] and (back or at > low):
            order[front] = j
            front += 1
        else:
            trial[back] = j
            back += 1
        if at == low and ahead[u]:
            for t in range(low, high + 1):
                ahead[order[t]] = False
    for at in range(low, high + 1):
        if at >= front:
            order[at] = trial[at - front]
        place[order[at]] = 2 * at
        ahead[order[at]] = False


@kernel
def advance(problem, memo, walk, budget):
    words, reals, count = memo.words, memo.reals, memo.count
    order, place, family = walk.order, walk.place, walk.family
    d = len(order)
    budget += count[WORK]
    while count[WORK] < budget and 2 * count[USED] < len(words):
        if count[FITTED] < d:
            j = order[count[FITTED]]
            f = _select(problem, memo, place, j, family[j], walk.tune)
            if f != family[j]:
                _assign(words, count, walk, j, f, d > 0)
            count[FITTED] += 1
        elif count[WAITING]:
            t = (count[HEAD] + _random(count, count[WAITING] if walk.tune[5] else 1)) % d
            v = walk.queue[t]
            walk.queue[t] = walk.queue[count[HEAD]]
            count[HEAD] = (count[HEAD] + 1) % d
            count[WAITING] -= 1
            walk.queued[v] = False
            if not count[HURRY]:
                _move(problem, memo, walk, v)
        else:
            change = 0.0
            for j in range(d):
                if family[j] != walk.kept_family[j]:
                    change += reals[family[j] + SCORE] - reals[walk.kept_family[j] + SCORE]
            count[GAINS] += change < -walk.tie
            for j in range(d):
                if change < walk.tie:
                    walk.kept_family[j], walk.kept_order[j] = family[j], order[j]
                else:
                    order[j] = walk.kept_order[j]
                    place[order[j]] = 2 * j
                    if family[j] != walk.kept_family[j]:
                        _assign(words, count, walk, j, walk.kept_family[j], d < 0)
            if count[KICKS] == 0 or count[HURRY]:
                return True
            count[KICKS] -= 1
            count[WORK] += 20 * d
            for _ in range(int(walk.tune[3])):
                v = _random(count, d)
                for _ in range(int(walk.tune[6])):
                    other = _random(count, d)
                    if words[family[other] + SIZE] > words[family[v] + SIZE]:
                        v = other
                size = words[family[v] + SIZE]
                if size:
                    u = words[family[v] + HEADER + _random(count, size)]
                    if u < d and place[u] < place[v]:
                        count[FITTED] = min(count[FITTED], place[u] // 2)
                        _tuck(problem, memo, walk, u, v)
    return False
