"""A graph in words, and names made fit to show."""

import re

from tearless.dag.record import Edge, Record
from tearless.wording import counted

# Controls, the overrides that reorder text, and the code points that XML forbids.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """`text` with each control character spelled as its escape, so that none can act."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def number(value: float, digits: int = 3) -> str:
    """Rounded for reading, with an exponent only where the value is very large or small."""
    return f"{float(f'{value:.{digits}g}'):g}"


def arrow(graph: Record, edge: Edge) -> str:
    """Such as "dose -> outcome", or "dose -- outcome" where the direction is open."""
    return printable((" -> " if edge.reason else " -- ").join(graph.labels(edge)))


def summary(graph: Record) -> str:
    """Such as "5 columns, 4 edges (1 undecided)"."""
    counts = {
        "undecided": sum(edge.reason is None for edge in graph.links),
        "lagged": sum(edge.lag > 0 for edge in graph.links),
    }
    among = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    size = f"{counted(len(graph.columns), 'column')}, {counted(len(graph.links), 'edge')}"
    return f"{size} ({among})" if among else size


def overview(graph: Record, most: int = 20) -> str:
    """The summary, the first edges and the notices."""
    shown = graph.links[:most]
    arrows = [arrow(graph, edge) for edge in shown]
    width = max(map(len, arrows), default=0)
    lines = [f"Graph of {summary(graph)}"]
    for text, edge in zip(arrows, shown, strict=True):
        weight = "" if edge.measure == "mark" else number(edge.weight)
        kind = "  (strength)" if weight and not graph.signed(edge) else ""
        support = f"  support {edge.confidence.support:.0%}" if edge.confidence else ""
        lines.append(f"  {text:<{width}} {weight:>9}{support}{kind}".rstrip())
    if len(graph.links) > most:
        lines.append(f"  ... and {len(graph.links) - most:,} more in .edges")
    notices = graph.report.notices
    lines += [f"Notice: {printable(notice)}" for notice in notices[:5]]
    if len(notices) > 5:
        lines.append(f"... and {len(notices) - 5:,} more in .report.notices")
    return "\n".join(lines)
