"""How an edge looks, in every picture. Colour is sign, width is strength, and pallor is doubt."""

from typing import NamedTuple

from tearless.dag.record import Edge, Record

# Blue and vermilion of Okabe and Ito's palette, which differ under every colour blindness.
POSITIVE, NEGATIVE, UNSIGNED = "#0072b2", "#d55e00", "#3d444d"
INK, MUTED, FILL, BORDER = "#1c2128", "#59636e", "#f3f5f8", "#98a2ae"
THINNEST, THICKEST = 0.7, 3.4


class Look(NamedTuple):
    colour: str
    width: float = 1.6
    opacity: float = 1.0
    dashed: bool = False
    directed: bool = True

    @property
    def head(self) -> float:
        """The length of the arrowhead."""
        return (5.5 + 1.1 * self.width) * self.directed


def colour(graph: Record, edge: Edge) -> str:
    if not graph.signed(edge):
        return UNSIGNED
    return POSITIVE if edge.weight > 0 else NEGATIVE


def opacity(support: float) -> float:
    return 0.22 + 0.78 * support**2


def full_strength(graph: Record) -> float:
    """The strength at the top of the scale. A few huge weights do not flatten the rest."""
    sizes = sorted(edge.strength for edge in graph.links if edge.measure != "mark")
    return (sizes[int(0.95 * len(sizes))] if sizes else 0.0) or 1.0


def looks(graph: Record) -> list[Look]:
    full = full_strength(graph)

    def look(edge: Edge) -> Look:
        share = 0.3 if edge.measure == "mark" else min(edge.strength / full, 1.0)
        return Look(
            colour(graph, edge),
            THINNEST + share * (THICKEST - THINNEST),
            opacity(edge.confidence.support if edge.confidence else 1.0),
            edge.reason is None,
            edge.reason is not None,
        )

    return [look(edge) for edge in graph.links]


def legend(graph: Record) -> list[tuple[str, Look]]:
    """The meaning of each look that the graph uses."""
    used = looks(graph)
    signs = {POSITIVE: "raises", NEGATIVE: "lowers", UNSIGNED: "no sign"}
    colours = {look.colour for look in used}
    keys = [(meaning, Look(hue)) for hue, meaning in signs.items() if hue in colours]
    if len({look.width for look in used}) > 1:
        keys += [("weak", Look(MUTED, THINNEST)), ("strong", Look(MUTED, THICKEST))]
    if any(look.dashed for look in used):
        keys.append(("direction undecided", Look(MUTED, dashed=True, directed=False)))
    if any(edge.confidence for edge in graph.links):
        keys += [("50% support", Look(MUTED, 2.2, opacity(0.5))), ("100%", Look(MUTED, 2.2))]
    return keys
