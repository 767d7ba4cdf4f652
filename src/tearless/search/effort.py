"""What a search may spend, and what it returns."""

from collections.abc import Callable
from typing import NamedTuple

from tearless.arrays import Bools
from tearless.monitor import Monitor
from tearless.scores.score import Scores

MOST_WORK = 3e9  # about a second


class Effort(NamedTuple):
    monitor: Monitor
    seed: int = 0
    restarts: int | None = None  # If left open, a small table is solved exactly.
    work: float = MOST_WORK  # after which nothing more is tried but those restarts
    exact: bool = False  # whether the optimum must be found, however long that takes
    n_jobs: int | None = 1
    unless: Callable[[Bools], bool] | None = None  # whether to abandon a wide table's first DAG


class Refined(NamedTuple):
    parents: Bools  # m x d
    score: float
    restarts: int
    scores: Scores  # under which it is the best
    certified: bool = False  # as the optimum
    abandoned: bool = False
