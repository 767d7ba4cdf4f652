"""The memo of a search: every family described so far, in arrays that compiled code can walk.

A *family* is a node with a set of parents. Its words are a header, its parents, and then its
*proposals*: the nodes whose entry or exit promises a lower cost. None of that depends on the order
of the nodes, so stepwise selection is a walk from one family to the next.
"""

from math import log
from typing import NamedTuple

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import bare_kernel, bare_subroutine

# The header. NEXT chains the families that share a slot of the table. LOG_DET is that of the
# residual covariance. A family with -1 PROPOSALS only lists parents, and is yet to be described.
KEY, NEXT, COST, LOG_DET, SIZE, PROPOSALS, HEADER = range(7)
# A proposal has its promise in the high bits and NODE - i in the low ones, so the greatest is the
# best, and ties go to the first node. One that has failed is negative.
NODE = (1 << 24) - 1
FAILED = -(1 << 63)

# The places in `Memo.counts`.
USED = 0  # words of the memo
HELD = 1  # parents in the Gaussian score's last regression
WORK = 2  # multiplications so far, roughly
RANDOM = 3  # the generator's state
FITTED = 4  # nodes at the front of the order whose parents are up to date
HEAD, WAITING = 5, 6  # where the queue starts, and its length
KICKS, TARGETS = 7, 8  # kicks yet to make, and how many nodes they choose from
GAINS = 9  # how often a better DAG was kept
HURRY = 10  # whether time is up, so that all that matters is to end at a DAG
WANTED, WANTED_SIZE, WANTED_KEY = 11, 12, 13  # a family that Python must describe: its child, or -1
COUNTERS = 14

TIE = 1e-3  # of the cheapest edge: costs this close are equal, so that rounding decides nothing
DOUBT = 0.3  # of an edge's whole cost: how far off a score's estimate of a gain may be


class Memo(NamedTuple):
    """The families described so far."""

    words: Ints  # one family after another; a family's name is its offset
    reals: Floats  # the same memory
    table: Ints  # from the low bits of a key to the last family that has them
    keys: Ints  # a family's key is the XOR of its parents' (the first m) and its child's
    counts: Ints  # the kernels' counters
    chosen: Ints  # the parents of the family that is wanted next


@bare_subroutine
def enter(words: Ints, table: Ints, counts: Ints, key: int, size: int, proposals: int) -> None:
    """Complete the family that has been written after the last one."""
    f, slot = counts[USED], key & len(table) - 1
    words[f + KEY], words[f + NEXT], table[slot] = key, table[slot], f
    words[f + SIZE], words[f + PROPOSALS] = size, proposals
    counts[USED] += HEADER + size + proposals


@bare_kernel
def propose(
    words: Ints,
    table: Ints,
    counts: Ints,
    parents: Ints,
    key: int,
    worth: Floats,
    prices: Floats,
    allowed: Bools,
    required: Bools,
    n: float,
) -> float:
    """Enter a family, with each change that its `worth` favours. Returns its edges' price."""
    first, k, count, total = counts[USED] + HEADER, 0, 0, 0.0
    for i in range(len(worth)):
        is_parent = False
        for parent in parents:
            is_parent |= parent == i
        if is_parent:
            words[first + k], k, total = i, k + 1, total + prices[i]
        gain = (prices[i] - worth[i]) * (1 if is_parent else -1) + DOUBT * (prices[i] + log(n))
        if gain > 0 and allowed[i] and not (is_parent and required[i]):
            words[first + len(parents) + count] = int(min(16 * gain, 2.0**30)) << 24 | NODE - i
            count += 1
    enter(words, table, counts, key, k, count)
    return total
