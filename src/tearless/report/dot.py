"""Graphviz's DOT. The graph has no name and each statement a semicolon, as DoWhy needs."""

from tearless.dag.hidden import SHOWN, explicit
from tearless.dag.record import Record
from tearless.dag.text import measure, printable
from tearless.io.graphs import unrolled
from tearless.io.graphs.unrolled import quoted
from tearless.report import style

_ENDS = {"<": "normal", ">": "normal", "o": "odot"}


def write(graph: Record) -> str:
    odd_backslashes = r'(?<!\\)(?:\\\\)*\\(?:["\n]|\Z)'
    rule = "a name with a backslash at its end or before a quote, or with a null character"
    unrolled.refuse_names(graph, "DOT", odd_backslashes + r"|\0", rule)
    graph, lines = explicit(graph, SHOWN, links=False), ["rankdir=LR"]
    for name, (j, _) in unrolled.nodes(graph).items():
        # A label is markup: it reads backslashes and entities.
        label = printable(name).replace("\\", "\\\\").replace("&", "&amp;")
        shape = "ellipse, style=dashed" if graph.columns[j].hidden else "box, style=rounded"
        lines.append(f"{quoted(name)} [label={quoted(label)}, shape={shape}]")
    for edge, look in zip(graph.all_links, style.looks(graph), strict=True):
        source, target = map(quoted, graph.labels(edge))
        # Not `weight`, which tells Graphviz how short to keep the edge.
        facts = [f'color="{look.colour}"', f"penwidth={look.width:.1f}"]
        if edge.measure != "mark":
            key = "coefficient" if graph.signed(edge) else "strength"
            facts += [f'label="{measure(graph, edge)}"', f'{key}="{float(edge.weight)!r}"']
        if edge.confidence:
            facts.append(f'support="{edge.confidence.support:g}"')
        if edge.probability is not None:
            facts.append(f'probability="{edge.probability:g}"')
        if look.marks:
            tail, head = (_ENDS[mark] for mark in look.marks[::2])
            facts.append(f"dir=both, arrowtail={tail}, arrowhead={head}")
        facts += ["dir=none"] * (not look.head) + ["style=dashed"] * look.dashed
        lines.append(f"{source} -> {target} [{', '.join(facts)}]")
        if edge.reason is None:  # A program that ignores `dir` still finds no one-way arrow.
            lines.append(f"{target} -> {source} [dir=none, style=invis, constraint=false]")
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"
