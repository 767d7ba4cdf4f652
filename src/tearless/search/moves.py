"""The compiled core of the order search: stepwise selection, moves of one node, and kicks.

It reads only the memo. When two neighbours in the order change places, nothing happens unless one
is a parent or a proposal of the other. A Gaussian family that the memo lacks is described at once.
For any other the search stops, Python describes it, and the move is made again from its beginning.
"""

from typing import NamedTuple

from numba.cpython.unsafe.numbers import trailing_zeros

from tearless.arrays import Bools, Ints
from tearless.jit import bare_kernel, bare_subroutine, plain
from tearless.scores.memo import (
    COST,
    FAILED,
    FITTED,
    GAINS,
    HEAD,
    HEADER,
    HURRY,
    KEY,
    KICKS,
    NEXT,
    NODE,
    PROPOSALS,
    RANDOM,
    SIZE,
    TARGETS,
    TIE,
    USED,
    WAITING,
    WANTED,
    WANTED_KEY,
    WANTED_SIZE,
    WORK,
    Memo,
)
from tearless.scores.regression import Factor, Problem, describe

PROPOSED, PARENT = 0, 1  # the layers of `Walk.links`
HOPELESS = 10.0  # edges: a move is not priced beyond the place where it has lost this much


class Walk(NamedTuple):
    """Where the search stands."""

    order: Ints
    place: Ints  # twice a node's position, so that odd numbers lie between nodes; -2 if lagged
    family: Ints
    kept_order: Ints  # before the last kick
    kept_family: Ints
    met: Ints  # the nodes whose families the move being priced would change, nearest first
    trial: Ints  # and those families
    queue: Ints  # a ring of the nodes to move
    targets: Ints  # the nodes that kicks choose from
    queued: Bools
    links: Ints  # [layer, i]: a bit for each j that has PROPOSED i, or has it as a PARENT
    stops: Ints  # a bit for each distance at which the moving node meets such a j


@bare_subroutine
def _link(links: Ints, layer: int, i: int, j: int, linked: int) -> None:
    links[layer, i, j >> 6] = links[layer, i, j >> 6] & ~(1 << (j & 63)) | linked << (j & 63)


@bare_subroutine
def _next_bit(bits: Ints, first: int) -> int:
    """The least set bit from `first` up, or else the number of bits."""
    for w in range(first >> 6, len(bits)):
        word = bits[w] & -1 << max(first - 64 * w, 0)
        if word:
            return int(64 * w + trailing_zeros(word))
    return 64 * len(bits)


@bare_subroutine
def _step(memo: Memo, place: Ints, j: int, f: int) -> tuple[int, int, int]:
    """Write the family to try after f to `chosen`. Returns its size, or -1 if there is none, its
    key, and the place of its proposal, or 0 if it is forced.

    Parents that now come after j must go. Then the best proposal that comes before j is tried.
    """
    words, _, _, keys, counts, chosen = memo
    key, first, proposals = words[f + KEY], f + HEADER, f + HEADER + words[f + SIZE]
    here, best, at, k = place[j], -1, 0, 0
    for t in range(first, proposals):
        chosen[k] = words[t]
        k += place[words[t]] < here
        key ^= 0 if place[words[t]] < here else keys[words[t]]
    if k < proposals - first or words[f + PROPOSALS] < 0:
        return k, key, 0
    for t in range(proposals, proposals if counts[HURRY] else proposals + words[f + PROPOSALS]):
        if words[t] > best and place[NODE - (words[t] & NODE)] < here:
            best, at = words[t], t
    counts[WORK] += 200 + 4 * words[f + PROPOSALS]
    if best < 0:
        return -1, key, 0
    i = chosen[k] = NODE - (best & NODE)
    for t in range(k):
        if chosen[t] == i:
            for u in range(t, k - 1):
                chosen[u] = chosen[u + 1]
            return k - 1, key ^ keys[i], at
    return k + 1, key ^ keys[i], at


@bare_subroutine
def _select(problem: Problem, memo: Memo, factor: Factor, place: Ints, j: int, f: int) -> int:
    """Stepwise selection of j's parents among the nodes placed before it, from the family f."""
    words, counts = memo.words, memo.counts
    while True:
        k, key, proposal = _step(memo, place, j, f)
        if k < 0:
            return f
        g = memo.table[key & len(memo.table) - 1]
        while g and words[g + KEY] != key:
            g = words[g + NEXT]
        if not g:
            if not problem.gaussian[j]:
                counts[WANTED], counts[WANTED_SIZE], counts[WANTED_KEY] = j, k, key
                return f
            g = describe(problem, memo, factor, j, k, key)
        if not proposal or memo.reals[g + COST] < memo.reals[f + COST]:
            f = g
        elif g:
            words[proposal] |= FAILED  # That holds in every order.
        else:
            return f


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
        proposals = g + HEADER + words[g + SIZE]
        for t in range(proposals, proposals + words[g + PROPOSALS]):
            _link(walk.links, plain(PROPOSED), NODE - (words[t] & NODE), j, new)
        for t in range(g + HEADER, proposals + new):
            i = words[t] if t < proposals else j
            _link(walk.links, plain(PARENT), i, j, new * (i != j))
            if wake and i < d and not walk.queued[i]:
                walk.queue[(counts[HEAD] + counts[WAITING]) % d], walk.queued[i] = i, True
                counts[WAITING] += 1
    walk.family[j] = f


@bare_subroutine
def _next_event(words: Ints, place: Ints, f: int, here: int, step: int) -> int:
    """The place of the nearest parent of f on the way back, or of its nearest proposal ahead."""
    proposals, nearest = f + HEADER + words[f + SIZE], 1 << 40
    if step < 0:
        for t in range(f + HEADER, proposals):
            nearest = min(nearest, here - place[words[t]])
    else:
        for t in range(proposals, proposals + words[f + PROPOSALS]):
            ahead = place[NODE - (words[t] & NODE)] - here
            nearest = min(nearest, ahead if ahead > 0 and words[t] >= 0 else nearest)
    return here + step * nearest


@bare_subroutine
def _mark_stops(stops: Ints, linked: Ints, place: Ints, home: int, step: int) -> None:
    """Set the bit of the distance to each `linked` node that lies this way from `home`."""
    for w in range(len(stops)):
        stops[w] = 0
    for w in range(len(linked)):
        word = linked[w]
        while word:
            far = step * ((place[64 * w + trailing_zeros(word)] >> 1) - home)
            stops[max(far, 0) >> 6] |= 1 << (max(far, 0) & 63)
            word &= word - 1


@bare_subroutine
def _move(problem: Problem, memo: Memo, factor: Factor, walk: Walk, v: int) -> bool:
    """Carry v past the other nodes, back and then ahead, and leave it at its best place.

    If a family is wanted on the way, nothing has changed, and this returns False.
    """
    words, reals, counts = memo.words, memo.reals, memo.counts
    order, place, family, met, trial = walk.order, walk.place, walk.family, walk.met, walk.trial
    home, unit, count = place[v] >> 1, problem.least_cost, 0
    best, target, best_family, ties = 0.0, home, family[v], plain(1)
    for step in range(-1, 2, 2):
        _mark_stops(walk.stops, walk.links[PARENT if step > 0 else PROPOSED, v], place, home, step)
        f, change, stop = family[v], 0.0, _next_bit(walk.stops, plain(1))
        event = _next_event(words, place, f, 2 * home, step)
        while True:
            at = home + step * min(stop, step * ((event >> 1) - home))
            if not 0 <= at < len(order):
                break
            u = order[at]
            if problem.bound[v] and (problem.required[u, v] or problem.required[v, u]):
                break
            place[v] = 2 * at + step
            if at == home + step * stop:
                g = _select(problem, memo, factor, place, u, family[u])
                change += reals[g + COST] - reals[family[u] + COST]
                met[count], trial[count], count = u, g, count + (g != family[u])
                stop = _next_bit(walk.stops, stop + 1)
            if event == 2 * at and counts[WANTED] < 0:
                g = _select(problem, memo, factor, place, v, f)
                f, change = g, change + (reals[g + COST] - reals[f + COST])
                event = _next_event(words, place, f, place[v], step)
            if counts[WANTED] >= 0:
                place[v] = 2 * home
                return False
            if change < best - TIE * unit:
                best, target, best_family, ties = change, at, f, 1
            elif change < best + TIE * unit:  # Wander among equivalent DAGs.
                ties += 1
                if _random(counts, ties) == 0:
                    target, best_family = at, f
            elif change > HOPELESS * unit:
                break
    met[count], trial[count], place[v] = v, best_family, 2 * home
    for t in range(count + 1):
        u, f = met[t], trial[t]
        if min(home, target) <= place[u] >> 1 <= max(home, target) and f != family[u]:
            _assign(words, counts, walk, u, f, best < 0)
    step = 1 if target > home else -1
    for at in range(home, target + step, step):
        u = order[at] = v if at == target else order[at + step]
        place[u] = 2 * at
    counts[WORK] += 4 * len(order)
    return True


@bare_subroutine
def _inherit(allowed: Bools, memo: Memo, walk: Walk, j: int, other: int) -> None:
    """Let j start from its parents with `other` and its parents, as far as they come before j."""
    words, _, _, keys, counts, _ = memo
    f, own, theirs = counts[USED], walk.family[j], walk.family[other]
    key, k, more = words[own + KEY], words[own + SIZE], words[theirs + SIZE]
    for t in range(k):
        words[f + HEADER + t] = words[own + HEADER + t]
    for t in range(more + 1):
        i = words[theirs + HEADER + t] if t < more else other
        is_parent = walk.links[PARENT, i, j >> 6] >> (j & 63) & 1
        if allowed[j, i] and not is_parent and walk.place[i] < walk.place[j]:
            words[f + HEADER + k], key, k = i, key ^ keys[i], k + 1
    words[f + KEY], words[f + SIZE], words[f + PROPOSALS], counts[USED] = key, k, -1, f + HEADER + k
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


@bare_subroutine
def _keep_or_undo(memo: Memo, walk: Walk, tie: float) -> None:
    """Go back to the DAG before the last kick, if that was better."""
    order, family, kept, change = walk.order, walk.family, walk.kept_family, 0.0
    for j in range(len(order)):
        if family[j] != kept[j]:
            change += memo.reals[family[j] + COST] - memo.reals[kept[j] + COST]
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

    It stops early after so much `work`, if the memo is half full, or if a family is wanted. Then
    it can be called again.
    """
    words, counts, d = memo.words, memo.counts, len(walk.order)
    order, place, family = walk.order, walk.place, walk.family
    work, counts[WANTED] = work + counts[WORK], -1
    while counts[WORK] < work and 2 * counts[USED] < len(words):
        if counts[FITTED] < d:
            j = order[counts[FITTED]]
            f = _select(problem, memo, factor, place, j, family[j])
            if counts[WANTED] >= 0:
                break
            if f != family[j]:
                _assign(words, counts, walk, j, f, not counts[HURRY])
            counts[FITTED] += 1
        elif counts[WAITING]:
            v = walk.queue[counts[HEAD]]
            counts[HEAD], counts[WAITING] = (counts[HEAD] + 1) % d, counts[WAITING] - 1
            walk.queued[v] = False
            if not (counts[HURRY] or _move(problem, memo, factor, walk, v)):
                counts[HEAD], counts[WAITING] = (counts[HEAD] + d - 1) % d, counts[WAITING] + 1
                walk.queued[v] = True
                break
        else:
            _keep_or_undo(memo, walk, TIE * problem.least_cost)
            if counts[KICKS] == 0 or counts[HURRY]:
                return True
            counts[KICKS] -= 1
            counts[WORK] += 20 * d
            for _ in range(1 + _random(counts, plain(3))):
                _kick(problem, memo, walk)
    return False
