"""Options of a fit. `None` stands for a value that follows from the method or the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tearless.errors import InputError
from tearless.options.declare import checked, flag, number, one_of, option
from tearless.options.reading import ReadOptions
from tearless.options.running import seed

METHODS = (
    "notears",
    "dagma",
    "golem",
    "nocurl",
    "exact",
    "notears-sobolev",
    "notears-mlp",
    "dagma-mlp",
    "dag-gnn",
)
LOSSES = ("l2", "logistic", "poisson")
SOLVERS = ("newton", "lbfgs", "pqn")

_POSITIVE = number(strict=True)
_COUNT = number(1, whole=True)


def _dask_client(name: str, value: Any) -> None:
    if not hasattr(value, "scheduler_info"):
        raise InputError(f"{name} must be a Dask client, such as Client(address), not {value!r}.")


def _targets(name: str, value: Any) -> None:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must map conditions to columns, as in {{'drug A': ['mek']}}.")


@dataclass(kw_only=True)
class Options(ReadOptions):
    method: str = option("notears", "Model", f"One of {', '.join(METHODS)}.", one_of(METHODS))
    model: str = option(
        "auto",
        "Model",
        "'auto' chooses each column's model from the data; 'linear' fits straight lines only.",
        one_of(["auto", "linear"]),
    )
    published: bool = option(
        False, "Model", "Run the method as its paper states it. Units then matter.", flag
    )
    noise: str | None = option(
        None,
        "Model",
        "'equal' assumes one noise variance for all columns; 'unequal' does not.",
        one_of(["equal", "unequal"]),
    )
    loss: str = option(
        "l2", "Model", "l2, logistic (columns of 0 and 1) or poisson (counts).", one_of(LOSSES)
    )
    hidden: bool = option(
        False, "Model", "Claim only what holds if any columns share hidden causes.", flag
    )
    factors: int | None = option(
        None,
        "Model",
        "How many hidden causes act on many columns. By default the data decides; 0 for none.",
        number(whole=True),
    )
    knowledge: Any = option(None, "Model", "A Knowledge, or the path of a Tetrad knowledge file.")
    targets: Mapping[Any, Any] | None = option(
        None,
        "Rows",
        "The columns that each condition aimed at. One with none is the unperturbed condition.",
        _targets,
    )

    penalty: float | None = option(
        None, "Refinement", "Cost of a coefficient, in units of log n.", _POSITIVE
    )
    min_correlation: float | None = option(
        None,
        "Refinement",
        "Links under this partial correlation are listed as weak, outside the graph.",
        number(high=1),
    )
    restarts: int | None = option(
        None, "Refinement", "Effort of the order search.", number(whole=True)
    )

    lambda1: float | None = option(None, "Optimisation", "Weight of the l1 penalty.", number())
    lambda2: float | None = option(
        None, "Optimisation", "Weight of the l2 penalty; in golem, of h.", number()
    )
    threshold: float | None = option(
        None, "Optimisation", "Weights under this size (omega) are dropped.", number()
    )
    solver: str | None = option(
        None, "Optimisation", "Inner solver: newton, lbfgs or pqn.", one_of(SOLVERS)
    )
    h: Any = option(None, "Optimisation", "Acyclicity function: exp, poly or logdet.")
    initial_weights: Any = option(None, "Optimisation", "The starting matrix W0.")
    initial_alpha: float | None = option(
        None, "Optimisation", "The starting multiplier alpha0.", number()
    )
    progress_rate: float | None = option(
        None,
        "Optimisation",
        "A solve stands if it shrinks h by this factor (c).",
        number(high=1, strict=True),
    )
    h_tol: float | None = option(None, "Optimisation", "Stop once h is this small.", number())
    rho_max: float | None = option(
        None, "Optimisation", "Stop once the penalty rho reaches this.", number(1, strict=True)
    )
    max_iter: int | None = option(None, "Optimisation", "Most outer iterations.", _COUNT)

    basis_size: int | None = option(
        None, "Nonlinear models", "Basis functions per column in notears-sobolev.", _COUNT
    )
    intercept: bool | None = option(
        None, "Nonlinear models", "Give notears-sobolev the intercepts that its paper lacks.", flag
    )
    hidden_units: int | None = option(None, "Nonlinear models", "Width of the networks.", _COUNT)
    device: str | None = option(
        None,
        "Nonlinear models",
        "PyTorch device. By default a GPU for a large table, where there is one.",
    )

    bootstrap: int = option(
        0, "Confidence", "Refit on this many resamples to rate each edge.", number(whole=True)
    )
    client: Any = option(
        None, "Confidence", "A Dask client. Without one, local cores do the work.", _dask_client
    )

    random_state: int = option(0, "Running", "The seed.", seed)
    time_limit: float | None = option(
        None, "Running", "Seconds after which the best graph so far is returned.", _POSITIVE
    )
    progress: bool | None = option(
        None, "Running", "Show progress. By default only on a terminal.", flag
    )

    @classmethod
    def checked(cls, given: dict[str, Any]) -> "Options":
        return checked(cls, given)
