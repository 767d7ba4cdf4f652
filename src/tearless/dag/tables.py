"""A graph's edges as plain tables: a list for each column, with None for an empty cell."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from tearless.dag.record import Edge, Record, WeakLink

Cells: TypeAlias = dict[str, list[Any]]

# In the order of the fields of `Confidence`.
CONFIDENCE = (
    "support",
    "support_forward",
    "support_backward",
    "support_undecided",
    "weight_low",
    "weight_high",
)
PROBABILITIES = ("probability", "direction_probability")


def edge_table(graph: Record) -> Cells:
    """A row per edge. `signed`, `lag` and the confidence are there only where they apply."""
    edges = graph.all_links
    table: Cells = {
        **_ends(graph, edges),
        "weight": [None if edge.measure == "mark" else float(edge.weight) for edge in edges],
        "direction": [edge.direction for edge in edges],
        "reason": [edge.reason for edge in edges],
        "standardized": [edge.standardized for edge in edges],
        "std_error": [edge.std_error for edge in edges],
    }
    if any(edge.measure != "mark" and not graph.signed(edge) for edge in edges):
        table["signed"] = [graph.signed(edge) for edge in edges]
    if _has_marks(graph):
        table["marks"] = [edge.marks for edge in edges]
    table |= _lags(graph, edges)
    if graph.report.options.get("bootstrap") or any(edge.confidence for edge in edges):
        table |= _confidence(edges)
    return table | {"shape": [graph.shape(edge) for edge in edges]} | _probabilities(graph, edges)


def weak_table(graph: Record) -> Cells:
    links = graph.weak_links
    strengths = {"partial_correlation": [link.partial_correlation for link in links]}
    return _ends(graph, links) | strengths | _lags(graph, links)


def missed_table(graph: Record) -> Cells:
    edges = graph.missed_links
    weights = {"weight": [edge.weight for edge in edges]}
    table = _ends(graph, edges) | weights | _lags(graph, edges)
    return table | _confidence(edges) | _probabilities(graph, edges)


def target_table(graph: Record) -> Cells:
    changes = graph.changes
    return {
        "condition": [change.condition for change in changes],
        "column": [graph.label(change.target) for change in changes],
        **{
            key: [getattr(c, key) for c in changes]
            for key in ("change", "shift", "spread", "stated")
        },
    }


def _has_marks(graph: Record) -> bool:
    """Without an edge to bear them, only the options tell."""
    return graph.is_ancestral if graph.links else bool(graph.report.options.get("hidden"))


def _ends(graph: Record, links: Sequence[Edge | WeakLink]) -> Cells:
    return {
        "source": [graph.label(link.source) for link in links],
        "target": [graph.label(link.target) for link in links],
    }


def _lags(graph: Record, links: Sequence[Edge | WeakLink]) -> Cells:
    return {"lag": [int(link.lag) for link in links]} if graph.lags else {}


def _probabilities(graph: Record, edges: Sequence[Edge]) -> Cells:
    rated = any(edge.probability is not None for edge in edges)
    if not (
        rated or (not edges and graph.report.settings.get("refined") and not _has_marks(graph))
    ):
        return {}
    return {heading: [getattr(edge, heading) for edge in edges] for heading in PROBABILITIES}


def _confidence(edges: Sequence[Edge]) -> Cells:
    return {
        heading: [edge.confidence[k] if edge.confidence else None for edge in edges]
        for k, heading in enumerate(CONFIDENCE)
    }
