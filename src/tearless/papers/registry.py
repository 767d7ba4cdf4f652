"""Finds a method by name, and refuses the options that it cannot serve."""

from importlib import import_module

from tearless.errors import InputError
from tearless.options import Options
from tearless.options.declare import declared
from tearless.papers.task import Method

_MODULES = {
    "notears": "notears",
    "dagma": "dagma",
    "golem": "golem",
    "nocurl": "nocurl",
    "exact": "exact",
    "notears-sobolev": "sobolev",
    "notears-mlp": "mlp",
    "dagma-mlp": "mlp",
    "dag-gnn": "dag_gnn",
}
_REFINEMENT = {"penalty", "min_correlation", "restarts"}
_BY_METHOD = [
    name
    for name, option in declared(Options).items()
    if option.topic in ("Refinement", "Optimisation", "Nonlinear models")
]


def method_for(options: Options) -> Method:
    """The method that `options` name, if it can serve them all."""
    name = options.method
    module = import_module(f"tearless.papers.{_MODULES[name]}")
    method: Method = getattr(module, name.upper().replace("-", "_"))

    for option in _BY_METHOD:
        if getattr(options, option) is None:
            continue
        if option in _REFINEMENT and options.published:
            raise InputError(
                f"{option} belongs to the refinement, which published=True leaves out."
            )
        if option not in method.options | _REFINEMENT:
            raise InputError(f"method={name!r} has no use for {option}.")
    if options.published and options.model != "auto":
        raise InputError("model belongs to the default: a published method has its paper's model.")
    if options.hidden and (options.published or options.noise == "equal"):
        raise InputError("hidden=True needs the default search, and cannot assume equal noise.")
    if options.factors and (options.published or options.loss != "l2"):
        raise InputError("factors needs the default search, and its l2 loss.")
    if options.initial_weights is not None and not options.published:
        raise InputError("initial_weights needs published=True: the default starts from the data.")
    if options.loss not in method.losses:
        raise InputError(f"method={name!r} cannot serve loss={options.loss!r}.")
    if options.noise and options.loss != "l2":
        raise InputError(f"noise has no meaning under loss={options.loss!r}.")
    if options.transform and options.loss != "l2":
        raise InputError(f"loss={options.loss!r} needs the values as they are, with no transform.")
    if options.noise == "unequal" and options.published and "noise" not in method.options:
        raise InputError(f"method={name!r} as published assumes equal noise, not noise='unequal'.")
    if options.noise == "equal" and options.transform:
        raise InputError("noise='equal' needs the columns' own scales, which transform removes.")
    return method
