"""Options of the simulator."""

from dataclasses import dataclass

from tearless.errors import InputError
from tearless.options.declare import number, one_of, option
from tearless.options.running import seed

GRAPHS = ("er", "sf", "bp")
NOISES = ("gaussian", "exponential", "gumbel", "uniform")
MECHANISMS = ("linear", "logistic", "poisson", "mlp", "mim", "gp", "additive")
INTERVENTIONS = ("hard", "shift", "noise", "soft", "mixed")

_MAX_CELLS = 1_000_000_000  # of the table, and of the weights
_MAX_EDGES = 10_000_000
_MAX_STATE = 5000  # d × lags, the size of the matrix whose eigenvalues show a series to be stable


@dataclass(kw_only=True)
class SimulationOptions:
    d: int = option(10, "Table", "Number of columns.", number(1, whole=True))
    n: int = option(1000, "Table", "Number of rows.", number(2, whole=True))
    scaling: str | None = option(
        None,
        "Table",
        "'standardize' scales the finished table; 'internal' scales each column before its "
        "children use it.",
        one_of(["standardize", "internal"]),
    )
    categories: float = option(0.0, "Table", "Share of the columns that are categories.", number())
    levels: int = option(3, "Table", "Levels of a category.", number(2, 27, whole=True))
    missing: float = option(0.0, "Table", "Share of the cells left blank.", number(high=1))
    random_state: int = option(0, "Table", "The seed.", seed)

    graph: str = option(
        "er", "Graph", "er (Erdős-Rényi), sf (scale-free) or bp (bipartite).", one_of(GRAPHS)
    )
    degree: float = option(2.0, "Graph", "Edges per column: 2 gives ER2.", number())
    lags: int = option(0, "Graph", "Make a time series of this order.", number(whole=True))
    lag_degree: float = option(1.0, "Graph", "Edges per column from each lag.", number())

    mechanism: str = option(
        "linear", "Mechanism", f"One of {', '.join(MECHANISMS)}.", one_of(MECHANISMS)
    )
    min_weight: float = option(0.5, "Mechanism", "Least size of a weight.", number(strict=True))
    max_weight: float = option(2.0, "Mechanism", "Greatest size of a weight.", number(strict=True))
    noise: str = option("gaussian", "Mechanism", f"One of {', '.join(NOISES)}.", one_of(NOISES))
    variances: str = option(
        "equal",
        "Mechanism",
        "'equal' gives all noise the scale 1; 'unequal' draws each scale from 0.5 to 2.",
        one_of(["equal", "unequal"]),
    )

    conditions: int = option(
        0, "Conditions", "Experiments that share the rows with a control.", number(whole=True)
    )
    intervention: str = option(
        "hard", "Conditions", f"One of {', '.join(INTERVENTIONS)}.", one_of(INTERVENTIONS)
    )
    hits: int = option(1, "Conditions", "Columns that each one aims at.", number(1, whole=True))
    off_target: int = option(0, "Conditions", "Other columns that it hits.", number(whole=True))

    groups: int = option(
        0, "Rows", "Groups, each with its own level in every column.", number(whole=True)
    )
    trend: float = option(0.0, "Rows", "About how far every column drifts.", number())
    period: float | None = option(None, "Rows", "Steps in a season that all share.", number(2))
    persistence: float = option(
        0.0, "Rows", "Share of the noise that lasts to the next row; 1 makes walks.", number()
    )
    oversampling: float = option(
        1.0, "Rows", "How much likelier a survey is to take half of the rows.", number(1)
    )

    def __post_init__(self) -> None:
        """Refuse the combinations that mean nothing, and sizes past the limits."""
        if self.min_weight > self.max_weight:
            raise InputError("min_weight must not exceed max_weight.")
        if self.categories > 1:
            raise InputError(f"categories must be a share from 0 to 1, not {self.categories!r}.")
        if self.mechanism in ("logistic", "poisson"):
            for name in ("scaling", "categories", "noise", "variances"):
                if getattr(self, name) != getattr(SimulationOptions, name):
                    raise InputError(f"{name} does not apply to mechanism={self.mechanism!r}.")
        if self.lags and (
            self.mechanism != "linear" or self.categories or self.scaling == "internal"
        ):
            raise InputError(
                "lags needs mechanism='linear', without categories or scaling='internal'."
            )
        if self.conditions and (self.lags or self.hits + self.off_target > self.d):
            raise InputError(
                "conditions need a table without lags, and as many columns as they hit."
            )
        if 2 * (self.conditions + 1) > self.n:
            raise InputError("Each condition needs two rows at least.")
        if self.persistence > 1 or (self.persistence and self.lags):
            raise InputError("persistence must be from 0 to 1, in a table without lags.")
        if 2 * self.groups > self.n:
            raise InputError("Each group needs two rows at least.")
        ordered = self.lags or self.trend or self.period or self.persistence
        if self.oversampling > 1 and (ordered or self.groups or self.conditions):
            raise InputError("oversampling needs rows without time, groups or conditions.")
        d, lags = int(self.d), int(self.lags)
        edges = d * (min(self.degree, d / 2) + lags * min(self.lag_degree, d))
        for what, size, limit in [
            ("n × d", int(self.n) * d, _MAX_CELLS),
            ("d × d", d * d, _MAX_CELLS),
            ("d × lags", d * lags, _MAX_STATE),
            ("The number of edges", round(edges), _MAX_EDGES),
        ]:
            if size > limit:
                raise InputError(f"{what} is {size:,}, and the simulator's limit is {limit:,}.")
