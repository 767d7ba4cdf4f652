"""NetworkX graphs, and the two file formats that NetworkX writes for us."""

import io
from typing import Any

from tearless.dag.hidden import SHOWN, explicit
from tearless.dag.record import Record
from tearless.dag.sketch import Sketch
from tearless.dag.tables import edge_table
from tearless.dag.text import arrow
from tearless.errors import InputError
from tearless.io.graphs import marks, unrolled
from tearless.wording import listed


def to_dag(graph: Record, consumer: str = "A NetworkX DAG") -> Any:
    refuse_undecided(graph, consumer)
    return to_digraph(graph)


def refuse_undecided(graph: Record, consumer: str) -> None:
    if undecided := [arrow(graph, edge) for edge in graph.links if edge.reason is None]:
        raise InputError(
            f"{consumer} holds only arrows, and the data leaves these directions open: "
            f"{listed(undecided)}. Settle them with knowledge (graph.settle), or ask for one "
            "member of the class (graph.member)."
        )


def to_digraph(graph: Record) -> Any:
    """An undecided edge becomes two opposite arcs. The one that was fitted has the numbers."""
    import networkx as nx

    graph, digraph = explicit(graph, SHOWN), nx.DiGraph()
    for name, (node, lag) in unrolled.nodes(graph).items():
        digraph.add_node(
            name, kind=graph.columns[node].kind, **({"lag": lag} if graph.lags else {})
        )
        digraph.nodes[name].update({"hidden": True} if graph.columns[node].hidden else {})
    facts = list(edge_table(graph).items())[2:]
    for row, edge in enumerate(graph.links):
        source, target = graph.labels(edge)
        known = {key: _plain(cells[row]) for key, cells in facts if cells[row] is not None}
        digraph.add_edge(source, target, **known)
        if not edge.has_head:
            digraph.add_edge(target, source, direction=edge.direction)
    return digraph


def from_digraph(digraph: Any) -> Sketch:
    sketch = Sketch(digraph.nodes)
    # Of two opposite arcs, the first stands for both.
    for source, target, facts in sorted(
        digraph.edges(data=True), key=lambda e: "weight" not in e[2]
    ):
        cause, effect, known = marks.pointed(source, target, facts)
        directed = known and digraph.is_directed()
        weight, signed = facts.get("weight"), facts.get("signed", True)
        sketch.edge(cause, effect, weight, reason="given" if directed else None, signed=signed)
    return sketch.folded()


def write_gml(graph: Record) -> str:
    import networkx as nx

    unrolled.refuse_names(graph, "GML", r"\A(\(\)|\[\])\Z", "a name that reads as an empty list")
    return "\n".join(nx.generate_gml(to_dag(graph, "GML"))) + "\n"


def write_graphml(graph: Record) -> bytes:
    import networkx as nx

    not_in_xml = "[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    unrolled.refuse_names(graph, "GraphML", not_in_xml, "a name with a control character")
    file = io.BytesIO()
    nx.write_graphml_xml(to_digraph(graph), file)
    return file.getvalue()


def _plain(value: Any) -> Any:
    """NetworkX's writers go by a value's class, and do not know NumPy's floats."""
    return float(value) if isinstance(value, float) else value
