"""scikit-learn estimators, one for each method. Their parameters are the options of `learn`."""

import os
from dataclasses import make_dataclass
from io import IOBase
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from tearless.errors import InputError
from tearless.io.sources.several import several, with_condition
from tearless.io.tables.reading import conditions_in, encode
from tearless.learning import learned
from tearless.likelihood import Mechanisms, Regressions
from tearless.options import Options
from tearless.options.declare import declared

# By parameter. scikit-learn takes anything with an attribute `transform` for a transformer.
_OPTIONS = {
    "column_transform" if name == "transform" else name: name
    for name in declared(Options)
    if name != "method"
}
_DEFAULTS = {parameter: declared(Options)[name].default for parameter, name in _OPTIONS.items()}
_Parameters: Any = make_dataclass(
    "Parameters",
    [(name, Any, default) for name, default in _DEFAULTS.items()],
    kw_only=True,
    eq=False,
    repr=False,
)


class GraphEstimator(BaseEstimator, _Parameters):  # type: ignore[misc]
    """Learns a causal graph from a table.

    After `fit`, `graph_` is the `Graph`. `adjacency_matrix_[i, j]` is the weight of the edge from
    input column i to input column j, and is 0 throughout for a column that is not a node.
    Dummy columns each have the weights of their category.
    """

    method: ClassVar[str]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the graph of `X`: an array, a DataFrame or a path. `y` is ignored."""
        X = self._validated(X, reset=True)
        options = {
            _OPTIONS[name]: value
            for name, value in self.get_params(deep=False).items()
            if value is not _DEFAULTS[name]
        }
        graph, table = learned(X, {"method": self.method} | options)
        self._options, self._preprocessing = (
            with_condition(X, Options(**options)),
            table.preprocessing,
        )
        self._options.lags = graph.lags

        names = graph.names if _is_file(X) else _names(X)
        # Of a file, only the nodes are known: the columns that were left out may come again.
        self._knows_columns = not _is_file(X)
        if _is_read_by_name(X):
            self.feature_names_in_, self.n_features_in_ = np.array(names, dtype=object), len(names)
        node = {name: k for k, name in enumerate(graph.names)}
        nodes = [node.get(table.preprocessing.dummies.get(name, name), -1) for name in names]
        self.graph_ = graph
        self.adjacency_matrix_ = np.pad(graph.weights, (0, 1))[np.ix_(nodes, nodes)]
        nonlinear = graph.model == "nonlinear"
        self._likelihood = Regressions(graph, table) if nonlinear else Mechanisms(graph)
        return self

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log likelihood of the rows of `X`. On held-out rows, higher is better."""
        check_is_fitted(self)
        X, columns = self._validated(X, reset=False), self.graph_.columns
        rows = encode(X, columns, self._options, self._preprocessing)
        if self.graph_.conditions:
            return Mechanisms(self.graph_).score_under(rows, conditions_in(X, self._options))
        return self._likelihood.score(rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _validated(self, X: Any, reset: bool) -> Any:
        """Arrays become numbers. Frames and files keep their column types."""
        if _is_read_by_name(X) or (hasattr(X, "columns") and not (reset or self._knows_columns)):
            return X
        try:
            return validate_data(
                self,
                X,
                reset=reset,
                skip_check_array=hasattr(X, "columns"),
                accept_sparse="csr",
                ensure_all_finite="allow-nan",
                ensure_min_samples=2 if reset else 1,
            )
        except ValueError as error:
            raise InputError(str(error)) from None


def _is_file(X: Any) -> bool:
    """Or several tables, whose columns are likewise known only once they are read."""
    return isinstance(X, str | os.PathLike | IOBase) or bool(several(X))


def _is_read_by_name(X: Any) -> bool:
    """Whether X is a table that scikit-learn cannot check: a file, a dict, Arrow's or AnnData's."""
    given = _is_file(X) or type(X) is dict
    return given or hasattr(type(X), "column_names") or hasattr(type(X), "var_names")


def _names(X: Any) -> list[str]:
    for attribute in ("column_names", "var_names", "columns"):
        if hasattr(type(X), attribute):
            return list(map(str, getattr(X, attribute)))
    if isinstance(X, dict):
        return list(map(str, X))
    return [f"x{j}" for j in range(X.shape[1])]


class NOTEARS(GraphEstimator):
    """NOTEARS (Zheng et al., 2018): least squares under a smooth acyclicity constraint."""

    method = "notears"


class DAGMA(GraphEstimator):
    """DAGMA (Bello et al., 2022): the log-determinant constraint, along a central path."""

    method = "dagma"


class GOLEM(GraphEstimator):
    """GOLEM (Ng et al., 2020): the likelihood, with soft penalties for density and cycles."""

    method = "golem"


class NoCurl(GraphEstimator):
    """NoCurl (Yu et al., 2021): a cyclic solution, projected onto the DAGs."""

    method = "nocurl"


class ExactSearch(GraphEstimator):
    """The global optimum of the score, for small tables."""

    method = "exact"


class NOTEARSSobolev(GraphEstimator):
    """NOTEARS on a basis expansion (Zheng et al., 2020): additive nonlinear effects."""

    method = "notears-sobolev"


class NOTEARSMLP(GraphEstimator):
    """NOTEARS with a small network for each column (Zheng et al., 2020). Needs PyTorch."""

    method = "notears-mlp"


class DAGMAMLP(GraphEstimator):
    """DAGMA with a small network for each column (Bello et al., 2022). Needs PyTorch."""

    method = "dagma-mlp"


class DAGGNN(GraphEstimator):
    """DAG-GNN (Yu et al., 2019): a variational autoencoder around the graph. Needs PyTorch."""

    method = "dag-gnn"
