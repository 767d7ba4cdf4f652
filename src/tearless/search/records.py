"""The arrays of an order search, grouped for its kernels. Matrices have a row for each child."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Bools, Floats, Ints


class Problem(NamedTuple):
    """A `Score`, at one guess of the common noise."""

    C: Floats
    starts: Ints
    outputs: Ints
    allowed: Bools
    required: Bools
    costs: Floats  # [cost_row[j], i]: of i -> j
    cost_row: Ints
    least_cost: float
    crowding: Floats
    precision: Floats  # of a node's noise where it is taken as known, or else 0
    n: float


class Memo(NamedTuple):
    """The families described so far."""

    words: Ints  # one family after another; a family's name is its offset
    reals: Floats  # the same memory
    table: Ints  # from the low bits of a key to the last family that had them
    keys: Ints  # a family's key is the XOR of its parents' (the first m) and its child's
    counts: Ints  # the kernels' counters
    chosen: Ints  # the parents of the family that is wanted next


class Factor(NamedTuple):
    """The last regression. The next one starts from the parents that it has in common."""

    held: Ints  # its parents
    wanted: Bools  # marks the next one's parents, for a moment
    Z: Floats  # [a, c]: the covariance of column c with the a-th regressor, made orthonormal
    Q: Floats  # [a, c]: the variance of column c, given a regressors
    M: Floats  # the inverse of the regressors' Cholesky factor
    variances: Floats  # of the regressors
    r2: Floats  # each column's squared partial correlation with the child
    gram: Floats  # room for one group's matrix, and for its factor


class Walk(NamedTuple):
    """Where the search stands."""

    order: Ints
    place: Ints  # twice a node's position, so that odd numbers lie between nodes; -2 if lagged
    family: Ints
    kept_order: Ints  # before the last kick
    kept_family: Ints
    trial: Ints  # each node's family if the move being priced is made
    queue: Ints  # a ring of the nodes to move
    targets: Ints  # the nodes that kicks choose from
    queued: Bools
    links: NDArray[np.uint8]  # [i, j]: whether i is j's PARENT, or WISHED by it
