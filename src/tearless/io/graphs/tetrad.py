"""Tetrad's graph text, which causal-learn reads too. It has no weights and no quoting."""

import re

from tearless.dag.hidden import SHOWN, explicit
from tearless.dag.record import Marks, Record
from tearless.dag.sketch import Sketch
from tearless.errors import InputError, unknown
from tearless.io.graphs import marks, unrolled

HEADER = "Graph Nodes:"

_EDGE = re.compile(r'(?:\d+\.\s+)?("[^"]*"|\S+)\s+(\S+)\s+("[^"]*"|\S+)')
_LISTED = re.compile(r'\s*"[^"]*"(?=\s*(?:[;,]|$))|[^;,]+')
_WRAPPED = re.compile(r'\(.+\)|\[.+\]|".+"')  # latent, selected on, or quoted


def write(graph: Record) -> str:
    rule = "a name with a space, a comma or a semicolon, or one in brackets or quotes"
    unfit = rf"[\s,;\0-\x1f\x7f]|^(?:{_WRAPPED.pattern})?$"
    unrolled.refuse_names(graph, "Tetrad text", unfit, rule)
    graph = explicit(graph, SHOWN, links=False)
    nodes = unrolled.nodes(graph).items()
    names = (f"({name})" if graph.columns[j].hidden else name for name, (j, _) in nodes)
    lines = [HEADER, ";".join(names), "", "Graph Edges:"]
    for count, edge in enumerate(graph.all_links, 1):
        source, target = graph.labels(edge)
        lines.append(f"{count}. {source} {'-->' if edge.reason else edge.marks or '---'} {target}")
    return "\n".join(lines) + "\n"


def read(text: str) -> Sketch:
    lines = [line.strip() for line in text.splitlines()]
    names = [name.strip() for name in _LISTED.findall(";".join(_section(lines, HEADER)))]
    sketch = Sketch(map(_plain, filter(None, names)), mutual_arrows=True)
    edges = _section(lines, "Graph Edges:")
    circles = any((found := _EDGE.match(line)) and "o" in found[2] for line in edges)
    for line in edges:
        if not (found := _EDGE.match(line)):
            raise InputError(f"The line {line!r} is not an edge.")
        source, mark, target = _plain(found[1]), found[2], _plain(found[3])
        ends: Marks | None = "-->" if circles else None
        if hidden := marks.ancestral(source, target, mark):
            source, target, ends = hidden
        elif mark not in ("-->", "<--", *["---"] * (not circles)):
            raise InputError(f"The edge {line!r} {marks.UNKNOWN}.")
        if mark == "<--":
            source, target = target, source
        for name in (source, target):
            if name not in sketch.positions:
                raise unknown("node", name, sketch.positions)
        sketch.edge(source, target, reason=None if mark == "---" else "given", marks=ends)
    return sketch.folded()


def _plain(name: str) -> str:
    return name[1:-1] if _WRAPPED.fullmatch(name) else name


def _section(lines: list[str], header: str) -> list[str]:
    if header not in lines:
        raise InputError(f"The line {header!r} is missing.")
    rest = [*lines[lines.index(header) + 1 :], ""]
    return rest[: rest.index("")]
