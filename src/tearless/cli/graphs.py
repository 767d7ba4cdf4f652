"""The commands that start from a saved graph."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import tearless
from tearless.cli import flags
from tearless.cli.delivery import GraphDelivery, print_rows
from tearless.cli.terminal import is_terminal, say
from tearless.errors import InputError
from tearless.options import ReadOptions

if TYPE_CHECKING:
    from tearless.graph import Graph

GraphFile = Annotated[
    Path, Argument(metavar="GRAPH", help="A graph: our json, an edge csv, dagitty or Tetrad text.")
]
Data = Annotated[
    Path | None, Option(metavar="FILE", help="First refit the graph's weights on this table.")
]
Loss = Annotated[
    str | None, Option(metavar="TEXT", help="The loss of that refit: l2, logistic or poisson.")
]

_MEANINGS = {
    "shd": "extra + missing + reversed",
    "errors": "shd + undecided",
    "cpdag_shd": "differences between the equivalence classes",
    "fdr": "share of the estimated edges that are extra or reversed",
    "tpr": "share of the true edges that are found, and not reversed",
    "fpr": "extra and reversed edges, per unlinked pair",
    "skeleton_f1": "f1, blind to direction",
    "undecided": "links that only one of the graphs directs",
}


@flags.with_options(ReadOptions)
def convert(
    file: GraphFile,
    output: flags.Outputs = None,
    kind: flags.Kind = None,
    member: flags.Member = False,
    threshold: Annotated[
        float | None, Option(metavar="X", help="Cut the weights anew, without refitting.")
    ] = None,
    around: Annotated[
        list[str] | None, flags.repeatable("NAMES", "Keep only these columns and their neighbours.")
    ] = None,
    data: Data = None,
    loss: Loss = None,
    knowledge: flags.KnowledgeFile = None,
    forbid: flags.Forbid = None,
    require: flags.Require = None,
    tier: flags.Tier = None,
    exogenous: flags.Exogenous = None,
    **reading: Any,
) -> None:
    """Show, change or redraw a saved graph.

    Knowledge settles its undecided edges. The edges are printed, as by fit.
    """
    delivery = GraphDelivery(output, kind, member, file, data, knowledge)
    graph = tearless.load(file)
    if threshold is not None:
        graph = graph.rethreshold(threshold)
    if known := flags.knowledge_option(knowledge, forbid, require, tier, exogenous):
        graph = graph.settle(**known)
    graph = refitted(graph, data, loss, reading)
    delivery.deliver(graph.around(*flags.items(around)) if around else graph)


def compare(
    estimate: Annotated[Path, Argument(metavar="ESTIMATE", help="A saved graph, or a matrix.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The graph to hold it against.")],
) -> None:
    """Count a graph's errors against the true one. Columns match by name."""
    scores = tearless.compare(estimate, truth)._asdict()
    unmatched = scores.pop("unmatched")
    if is_terminal():
        rows = [(name, value, _MEANINGS.get(name, "")) for name, value in scores.items()]
        print_rows(["measure", "value", ""], rows)
    else:
        print_rows(list(scores), [list(scores.values())])
    if unmatched:
        from tearless.wording import listed

        say(f"Notice: In one graph only, so taken as unlinked in the other: {listed(unmatched)}.")


def refitted(
    graph: "Graph", data: Path | None, loss: str | None, reading: dict[str, Any]
) -> "Graph":
    if data:
        return graph.refit(data, loss=loss, **reading)
    if loss or reading:
        raise InputError(f"--{next(iter(reading), 'loss')} belongs to a refit, so it needs --data.")
    return graph
