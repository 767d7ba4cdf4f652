"""A graph in words, and names made fit to show."""

import re

from tearless.dag.column import Column
from tearless.dag.hidden import SHOWN, factor_names, standardized_loadings
from tearless.dag.record import Edge, Record, Shape
from tearless.wording import counted, listed

SHAPES: dict[Shape, str] = {
    "straight": "each unit of the cause does the same.",
    "curve": "what a unit of the cause does depends on where it starts.",
    "interaction": "what the cause does depends on another cause.",
    "spread": "the cause acts only on how much the effect varies.",
    "levels": "one end is a category, so there is no up or down.",
}
MARKS = {
    "<->": "They share a hidden cause, and neither causes the other.",
    "o->": "The first causes the second, or they share a hidden cause, or both.",
    "o-o": "Either may cause the other, or they share a hidden cause.",
}
BENT = ("curve", "interaction", "spread")  # the shapes that no table of coefficients can tell

# Controls, the overrides that reorder text, and the code points that XML forbids.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """`text` with each control character spelled as its escape, so that none can act."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def number(value: float, digits: int = 3) -> str:
    """Rounded for reading, with an exponent only where the value is very large or small."""
    return f"{float(f'{value:.{digits}g}'):g}"


def sign(edge: Edge) -> str:
    return "->" if edge.reason else edge.marks or "--"


def arrow(graph: Record, edge: Edge) -> str:
    """Such as "dose -> outcome", or "dose -- outcome" where the direction is open."""
    return printable(f" {sign(edge)} ".join(graph.labels(edge)))


def measure(graph: Record, edge: Edge, digits: int = 3) -> str:
    """The weight, or else the name of a shape that no one number can tell."""
    shape = graph.shape(edge)
    return shape if shape and shape != "straight" else number(edge.weight, digits)


def two_levels(column: Column) -> tuple[str, ...]:
    """What a binary column's lower and higher value are called. Nothing for any other column."""
    if column.kind != "binary":
        return ()
    return column.levels or tuple(f"{value:g}" for value in column.values or (0, 1))


def is_uncertain(edge: Edge) -> bool:
    """Whether it is an arrow that under two thirds of the resamples with its link agree with."""
    rating = edge.confidence
    return bool(edge.reason and rating and 3 * rating.forward < 2 * rating.support - 1e-9)


def sureness(edge: Edge) -> float:
    """Of the link: its support after a bootstrap, or else its probability, or else 1."""
    if edge.confidence:
        return edge.confidence.support
    return 1.0 if edge.probability is None else edge.probability


def is_unsure(edge: Edge) -> bool:
    """Whether its sureness rounds to less than 100%."""
    return sureness(edge) < 0.995


def summary(graph: Record) -> str:
    """Such as "5 columns, 4 edges (1 undecided)"."""
    counts = {
        "undecided": sum(edge.reason is None for edge in graph.links),
        "from a hidden cause": len(graph.hidden_links),
        "lagged": sum(edge.lag > 0 for edge in graph.links),
    }
    among = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    size = f"{counted(len(graph.columns), 'column')}, {counted(len(graph.all_links), 'edge')}"
    factors = f", {counted(rank, 'hidden factor')}" if (rank := len(factor_names(graph))) else ""
    return (f"{size} ({among})" if among else size) + factors


def factor_lines(graph: Record) -> list[tuple[str, str]]:
    """Each factor's name, and the columns that it acts on, from the strongest."""
    lines = []
    for name, sizes in zip(factor_names(graph), standardized_loadings(graph).T, strict=True):
        strong = (j for j in abs(sizes).argsort()[::-1] if abs(sizes[j]) >= SHOWN)
        columns = (
            listed([f"{graph.label(j)} {sizes[j]:+.2f}" for j in strong]) or "no column clearly"
        )
        lines.append((name, f"A hidden factor, which acts on {columns}."))
    return lines


def why_empty(graph: Record) -> str:
    """Why the graph has no edges, and which `option` would admit some."""
    report = graph.report
    if graph.edits or not report.settings:
        return "None was given, or the edits have left none."
    if report.timed_out:
        return "The time limit came before any was found."
    if graph.hidden_factors or graph.hidden_links:
        return "Hidden causes explain all the links between the columns."
    if graph.weak_links:
        return "The significant links are all weak: a lower `min_correlation` lets them in."
    if not report.options.get("published") and not report.settings.get("threshold"):
        more = "" if graph.lags else " In a time series, try `lags`."
        return (
            f"In {report.rows:,} rows, no link stands out from chance. "
            f"More rows or a lower `penalty` would admit fainter ones.{more}"
        )
    if report.raw_weights is not None and (largest := abs(report.raw_weights).max()):
        return f"No weight reaches `threshold`. The largest is {largest:.3g}."
    return "The penalty removed every weight: try a lower `lambda1`."


def overview(graph: Record, most: int = 20) -> str:
    """The summary, the first edges and the notices."""
    shown = graph.all_links[:most]
    arrows = [arrow(graph, edge) for edge in shown]
    width = max(map(len, arrows), default=0)
    lines = [f"Graph of {summary(graph)}"]
    for text, edge in zip(arrows, shown, strict=True):
        weight = "" if edge.measure == "mark" else number(edge.weight)
        kind = "  (strength)" if weight and not graph.signed(edge) else ""
        if edge.shape in BENT:
            kind = f"  ({edge.shape}; {'mean slope' if graph.signed(edge) else 'strength'})"
        support = f"  support {edge.confidence.support:.0%}" if edge.confidence else ""
        if not edge.confidence and is_unsure(edge):
            support = f"  probability {sureness(edge):.0%}"
        if edge.confidence and is_uncertain(edge):
            support += f", this direction only {edge.confidence.forward:.0%}"
        lines.append(f"  {text:<{width}} {weight:>9}{support}{kind}".rstrip())
    if len(graph.all_links) > most:
        lines.append(f"  ... and {len(graph.all_links) - most:,} more in .edges")
    lines += [f"  {name}: {printable(words)}" for name, words in factor_lines(graph)]
    if graph.conditions:
        hit = [f"{c.condition}: {graph.label(c.target)} ({c.change})" for c in graph.changes]
        lines.append(printable(f"Changed by conditions, in .targets: {listed(hit) or 'nothing'}"))
    notices = graph.report.notices
    lines += [f"Notice: {printable(notice)}" for notice in notices[:5]]
    if len(notices) > 5:
        lines.append(f"... and {len(notices) - 5:,} more in .report.notices")
    return "\n".join(lines)
