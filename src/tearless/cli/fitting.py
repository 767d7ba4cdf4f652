"""The commands that learn from a table."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tearless
from tearless.cli import flags
from tearless.cli.delivery import GraphDelivery, print_rows
from tearless.cli.terminal import explaining_the_first_run
from tearless.errors import InputError
from tearless.options import Options
from tearless.options.declare import declared

_TABLE = (
    "A table: CSV, Excel, Parquet, Feather, JSON Lines, Stata, SAS, SPSS, .npy, .npz or .h5ad, "
    "also zipped. - is standard input."
)
File = Annotated[str, Argument(metavar="FILE", help=_TABLE)]
Files = Annotated[list[str], Argument(metavar="FILE...", help=f"{_TABLE} Several are conditions.")]
Targets = Annotated[
    list[str] | None,
    flags.repeatable(
        "CONDITION=NAME",
        "A column that a condition aimed at, or none if it is the unperturbed one. Or a CSV file "
        "of such pairs, under a header.",
        "Rows",
    ),
]
InitialWeights = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="The starting matrix W0: a CSV file of numbers alone.",
        rich_help_panel="Optimisation",
    ),
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Resample, and read a folder of Parquet files, on this Dask cluster.",
        rich_help_panel="Confidence",
    ),
]


@flags.with_options(Options, without=["client", "targets"])
def fit(
    files: Files,
    output: flags.Outputs = None,
    kind: flags.Kind = None,
    member: flags.Member = False,
    knowledge: flags.KnowledgeFile = None,
    forbid: flags.Forbid = None,
    require: flags.Require = None,
    tier: flags.Tier = None,
    exogenous: flags.Exogenous = None,
    targets: Targets = None,
    initial_weights: InitialWeights = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Learn a causal graph from a table.

    Prints the edges: as a table on a terminal, and as CSV when piped.
    """
    Options.checked(options)
    delivery = GraphDelivery(output, kind, member, *files, knowledge, initial_weights)
    if targets:
        options["targets"] = _targets(targets)
    options |= flags.knowledge_option(knowledge, forbid, require, tier, exogenous)
    if initial_weights:
        options["initial_weights"] = _matrix(initial_weights)
    with _cluster(scheduler) as client, explaining_the_first_run(options):
        delivery.deliver(
            tearless.learn(files[0] if len(files) == 1 else files, client=client, **options)
        )


_NOT_ON_A_PATH = ["published", "lambda1", "initial_weights", "targets"] + [
    name for name, known in declared(Options).items() if known.topic in ("Refinement", "Confidence")
]


@flags.with_options(Options, without=_NOT_ON_A_PATH)
def path(
    file: File,
    lambdas: Annotated[
        list[str] | None,
        flags.repeatable("X,X", "Values of lambda1. By default they follow from the data."),
    ] = None,
    output: flags.Outputs = None,
    kind: flags.Kind = None,
    knowledge: flags.KnowledgeFile = None,
    forbid: flags.Forbid = None,
    require: flags.Require = None,
    tier: flags.Tier = None,
    exogenous: flags.Exogenous = None,
    **options: Any,
) -> None:
    """Run a method as published for a range of lambda1, and choose by BIC.

    Prints a row for each value. -o writes the chosen graph.
    """
    Options.checked(options)
    delivery = GraphDelivery(output, kind, False, file, knowledge)
    options |= flags.knowledge_option(knowledge, forbid, require, tier, exogenous)
    try:
        values = [float(item) for item in flags.items(lambdas)] if lambdas else None
    except ValueError:
        raise InputError(f"lambdas must be numbers, not {','.join(lambdas or [])!r}.") from None
    with explaining_the_first_run(options):
        found = tearless.lambda_path(file, values, **options)
    try:
        delivery.deliver(found.best, quietly=True)
    finally:
        table = found.table
        print_rows(list(table.columns), list(table.itertuples(index=False)))


def _targets(texts: list[str]) -> dict[str, list[str]]:
    aimed: dict[str, list[str]] = {}
    for text in texts:
        if "=" in text:
            pairs = flags.pairs([text])
        else:
            try:
                rows = [*csv.reader(Path(text).read_text("utf-8-sig").splitlines())][1:]
            except (OSError, ValueError, csv.Error) as error:
                raise InputError(f"--targets takes CONDITION=NAME or a CSV file: {error}") from None
            pairs = [(row[0], [*row, ""][1]) for row in rows if row]
        for label, name in pairs:
            aimed.setdefault(label, []).extend([name] * bool(name))
    return aimed


def _matrix(file: Path) -> Any:
    import numpy as np

    try:
        return np.loadtxt(file, delimiter=",", ndmin=2)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read initial_weights from {str(file)!r}: {error}") from None


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install tearless with its dask extra.") from None
    try:
        client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        yield client
