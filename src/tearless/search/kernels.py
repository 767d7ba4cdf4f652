"""The compiled core of the order search. Its parts share a file because Numba's cache needs that.

A *family* is a node with a set of parents. It is described once: its score, the parent that it
would rather drop, and its *wishes*, the nodes that would improve it. None of that depends on the
order, so stepwise regression is a walk through the memo, and when two neighbours in the order
change places nothing happens unless one is a parent or a wish of the other.

From the top: one regression (`Factor`), one family (`Memo`), one node's parents, and the order
(`Walk`). `records.py` says what each array holds.
"""

from math import exp, expm1, log, sqrt

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import bare_kernel, bare_subroutine, inlined, plain
from tearless.scores.gaussian import RESOLUTION
from tearless.search.records import Factor, Memo, Problem, Walk

# A family's words: this header, its parents, then its wishes. A wish has its worth in the high
# bits and NODE - i in the low ones, so the greatest is the best, and ties go to the first node.
KEY, SCORE, LOG_DET, SIZE, WISHES, DROP, HEADER = range(7)
NODE = (1 << 24) - 1
PARENT, WISHED = 1, 2  # in `Walk.links`

# The places in `Memo.counts`.
USED = 0  # words of the memo
HELD = 1  # parents in the factor
WORK = 2  # multiplications so far, roughly
RANDOM = 3  # the generator's state
FITTED = 4  # nodes at the front of the order whose parents are up to date
HEAD, WAITING = 5, 6  # where the queue starts, and its length
KICKS, TARGETS = 7, 8  # kicks yet to make, and how many nodes they choose from
GAINS = 9  # how often a better DAG was kept
HURRY = 10  # whether time is up, so that all that matters is to end at a DAG
COUNTERS = 11

# In units of the cheapest edge:
TIE = 1e-3  # scores this close are equal, so that rounding error decides nothing
HOPELESS = 10.0  # a move is not priced beyond the place where it has lost this much

# A node with far more than the common noise would wish for every chance correlation, one by one.
# So a wish must pay even if the node had only this many times that noise.
MOST_NOISE = 6.0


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


@inlined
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


@inlined
def _wish(
    problem: Problem, factor: Factor, counts: Ints, j: int, k: int, K: int, rate: float, out: Ints
) -> int:
    """Write j's wishes to `out`, and return their number."""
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
        for i in range(m):
            out[count] = int((r2[i] - least) * 2.0**30) << 24 | NODE - i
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
            out[count] = int(share * 2.0**30) << 24 | NODE - i
            count += share > 0
    return count


@bare_subroutine
def _describe(problem: Problem, memo: Memo, factor: Factor, j: int, k: int, key: int) -> int:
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
    words[f + KEY], reals[f + SCORE], reals[f + LOG_DET], words[f + SIZE] = key, score, log_det, k
    words[f + DROP] = _spare_parent(problem, factor, j, k, K, rate)
    rate, wishes = min(rate, MOST_NOISE * n), f + HEADER + k
    words[f + WISHES] = _wish(problem, factor, counts, j, k, K, rate, words[wishes:])
    counts[USED], table[key & len(table) - 1] = wishes + words[f + WISHES], f
    counts[WORK] += 8 * len(C)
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
    if k < wishes - first or words[f + WISHES] < 0:  # or it is only proposed, and has no score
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
    best, target, best_family, ties = 0.0, home, family[v], plain(1)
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
def _inherit(allowed: Bools, memo: Memo, walk: Walk, j: int, other: int) -> None:
    """Propose that j also have `other` and its parents, as far as they come before it."""
    words, _, _, keys, counts, _ = memo
    f, own, theirs = counts[USED], walk.family[j], walk.family[other]
    key, k, more = words[own + KEY], words[own + SIZE], words[theirs + SIZE]
    for t in range(k):
        words[f + HEADER + t] = words[own + HEADER + t]
    for t in range(more + 1):
        i = words[theirs + HEADER + t] if t < more else other
        if allowed[j, i] and walk.links[i, j] != PARENT and walk.place[i] < walk.place[j]:
            words[f + HEADER + k], key, k = i, key ^ keys[i], k + 1
    words[f + KEY], words[f + SIZE], words[f + WISHES], counts[USED] = key, k, -1, f + HEADER + k
    _assign(words, counts, walk, j, f, plain(0) > 0)  # False: the next kick needs an empty queue.


@bare_subroutine
def _kick(problem: Problem, memo: Memo, walk: Walk) -> None:
    """Put a random target v ahead of a parent u, alone or with its ancestors in between.

    Each then starts from the parents of both, which makes the edge's reversal cost no fit. Adding
    parents one by one would miss those that help only together.
    """
    words, counts, required = memo.words, memo.counts, problem.required
    order, place, family, later = walk.order, walk.place, walk.family, walk.trial
    v = walk.targets[_random(counts, counts[TARGETS])]
    size, alone = words[family[v] + SIZE], _random(counts, plain(3)) == 0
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
    _inherit(problem.allowed, memo, walk, v, u)
    _inherit(problem.allowed, memo, walk, u, v)
    counts[FITTED] = min(counts[FITTED], low)


@inlined
def _keep_or_undo(memo: Memo, walk: Walk, tie: float) -> None:
    """Go back to the DAG before the last kick, if that was better."""
    order, family, kept, change = walk.order, walk.family, walk.kept_family, 0.0
    for j in range(len(order)):
        change += memo.reals[family[j] + SCORE] - memo.reals[kept[j] + SCORE]
    memo.counts[GAINS] += change < -tie
    for j in range(len(order)):
        if change < tie:
            kept[j], walk.kept_order[j] = family[j], order[j]
        order[j] = walk.kept_order[j]
        walk.place[order[j]] = 2 * j
        if family[j] != kept[j]:
            _assign(memo.words, memo.counts, walk, j, kept[j], change < tie)


@bare_kernel
def advance(problem: Problem, memo: Memo, factor: Factor, walk: Walk, work: int) -> bool:
    """Select parents, move the queued nodes, keep or undo the result, and kick. Whether it is over.

    It stops early after so much `work`, or if the memo is half full, and can be called again.
    """
    words, counts, d = memo.words, memo.counts, len(walk.order)
    order, place, family = walk.order, walk.place, walk.family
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
            _keep_or_undo(memo, walk, TIE * problem.least_cost)
            if counts[KICKS] == 0 or counts[HURRY]:
                return True
            counts[KICKS] -= 1
            counts[WORK] += 20 * d
            for _ in range(1 + _random(counts, plain(3))):
                _kick(problem, memo, walk)
    return False
