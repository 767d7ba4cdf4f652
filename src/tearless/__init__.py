"""Learn a causal graph from a table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tearless.errors import InputError

if TYPE_CHECKING:
    from tearless.authors import notears_linear as notears_linear
    from tearless.dag.sortability import r2_sortability as r2_sortability
    from tearless.dag.sortability import var_sortability as var_sortability
    from tearless.estimators import DAGGNN as DAGGNN
    from tearless.estimators import DAGMA as DAGMA
    from tearless.estimators import DAGMAMLP as DAGMAMLP
    from tearless.estimators import GOLEM as GOLEM
    from tearless.estimators import NOTEARS as NOTEARS
    from tearless.estimators import NOTEARSMLP as NOTEARSMLP
    from tearless.estimators import ExactSearch as ExactSearch
    from tearless.estimators import NoCurl as NoCurl
    from tearless.estimators import NOTEARSSobolev as NOTEARSSobolev
    from tearless.graph import Graph as Graph
    from tearless.graph import compare as compare
    from tearless.graph import load as load
    from tearless.io.knowledge import Knowledge as Knowledge
    from tearless.learning import learn as learn
    from tearless.path import lambda_path as lambda_path
    from tearless.simulation import simulate as simulate
    from tearless.solvers.acyclicity import acyclicity as acyclicity

__version__ = "0.3.0"

# Names load on first use, so that `tearless --help` waits for no numerical library.
_HOMES = {
    "authors": ["notears_linear"],
    "solvers.acyclicity": ["acyclicity"],
    "io.knowledge": ["Knowledge"],
    "estimators": [
        "DAGGNN",
        "DAGMA",
        "DAGMAMLP",
        "GOLEM",
        "NOTEARS",
        "NOTEARSMLP",
        "ExactSearch",
        "NoCurl",
        "NOTEARSSobolev",
    ],
    "dag.sortability": ["r2_sortability", "var_sortability"],
    "learning": ["learn"],
    "path": ["lambda_path"],
    "graph": ["Graph", "compare", "load"],
    "simulation": ["simulate"],
}
__all__ = ["InputError"]
__all__ += [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"tearless.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'tearless' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
