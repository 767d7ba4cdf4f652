"""The methods that are compared, each a function from a table to a graph."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import andrey
import flopsearch
import numpy as np

import tearless


class Contestant(NamedTuple):
    label: str
    fit: Callable
    scale_free: bool  # If so, its run on the raw table stands for the standardised one too.


def _empty(X):
    return np.zeros((X.shape[1],) * 2)


def _tails(output):
    """andrey marks the ends of edges. A tail at both ends is our way to write "undecided"."""
    return output.structure.to_numpy() == 1


def _ges(X):
    # Left to itself, andrey stops adding parents at d/2, which is no part of GES.
    return _tails(andrey.ges(X, max_parents=X.shape[1]))


def _pc(X):
    # Colliders that conflict are settled as causal-learn settles them.
    return _tails(andrey.pc(X, alpha=0.05, collider_order="column"))


def _direct_lingam(X):
    return _tails(andrey.direct_lingam(X))


def _flop(X):
    return flopsearch.flop(X, 2.0, restarts=20)


_learn = partial(tearless.learn, n_jobs=1)


CONTESTANTS = {
    "empty": Contestant("empty graph", _empty, True),
    "ges": Contestant("GES", _ges, True),
    "pc": Contestant("PC", _pc, True),
    "lingam": Contestant("DirectLiNGAM", _direct_lingam, True),
    "flop": Contestant("FLOP", _flop, True),
    "notears": Contestant("NOTEARS, λ = 0", partial(_learn, published=True, lambda1=0.0), False),
    "notears-l1": Contestant("NOTEARS, λ = 0.1", partial(_learn, published=True), False),
    "equal": Contestant("equal noise", partial(_learn, noise="equal"), False),
    "default": Contestant("default", _learn, True),
}
