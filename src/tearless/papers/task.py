"""What a method is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from tearless.arrays import Floats
from tearless.dag.record import OuterStep
from tearless.monitor import Monitor
from tearless.options import Options
from tearless.solvers.outer import Schedule
from tearless.table.constraints import Constraints
from tearless.table.table import Table

T = TypeVar("T")


@dataclass(frozen=True)
class Task:
    """With `published=True` the table is the user's.

    Otherwise its columns come in an order derived from the data, centred and scaled: each to unit
    variance, or all by one factor under `noise="equal"`.
    """

    table: Table
    constraints: Constraints
    options: Options
    monitor: Monitor
    settings: dict[str, Any] = field(default_factory=dict)
    is_resample: bool = False  # of which only the edges are wanted

    def setting(self, name: str, default: T) -> T:
        """The user's value of an option, or else the method's own. The report lists it."""
        given = getattr(self.options, name)
        value: T = default if given is None else given
        self.settings[name] = value
        return value

    def schedule(self, **defaults: Any) -> Schedule:
        """The augmented Lagrangian's settings: the user's, the method's, or else the authors'."""
        defaults = Schedule._field_defaults | defaults
        return Schedule(**{name: self.setting(name, value) for name, value in defaults.items()})


class Fit(NamedTuple):
    # m x d, before any threshold: the coefficient where an edge has one, or else a norm.
    weights: Floats
    steps: list[OuterStep]
    converged: bool
    # p x q, from encoded column to predicted column, in a linear model.
    coefficients: Floats | None = None


@dataclass(frozen=True)
class Method:
    fit: Callable[[Task], Fit]
    # Which of the options that depend on the method it serves. The others are refused by name.
    options: frozenset[str]
    losses: tuple[str, ...] = ("l2",)
    linear: bool = True
    needs_rows: bool = False  # all of them, not a sample
