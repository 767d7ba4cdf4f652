"""Graphviz's DOT. The graph has no name and each statement a semicolon, as DoWhy needs."""

from tearless.dag.record import Record
from tearless.dag.text import measure, printable
from tearless.io.graphs import unrolled
from tearless.io.graphs.unrolled import quoted
from tearless.report import style


def write(graph: Record) -> str:
    odd_backslashes = r'(?<!\\)(?:\\\\)*\\(?:["\n]|\Z)'
    rule = "a name with a backslash at its end or before a quote, or with a null character"
    unrolled.refuse_names(graph, "DOT", odd_backslashes + r"|\0", rule)
    lines = ["rankdir=LR"]
    for name in unrolled.nodes(graph):
        # A label is markup: it reads backslashes and entities.
        label = printable(name).replace("\\", "\\\\").replace("&", "&amp;")
        lines.append(f"{quoted(name)} [label={quoted(label)}, shape=box, style=rounded]")
    for edge, look in zip(graph.links, style.looks(graph), strict=True):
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
        facts += ["dir=none"] * (not look.directed) + ["style=dashed"] * look.dashed
        lines.append(f"{source} -> {target} [{', '.join(facts)}]")
        if edge.reason is None:  # A program that ignores `dir` still finds no one-way arrow.
            lines.append(f"{target} -> {source} [dir=none, style=invis, constraint=false]")
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"
