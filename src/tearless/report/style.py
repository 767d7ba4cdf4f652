"""How an edge looks, in every picture. Colour is sign, width is strength, and pallor is doubt.

Pallor doubts the link, and dashes doubt only its direction.
"""

from typing import NamedTuple

import numpy as np

from tearless.dag.equations import own_mechanism
from tearless.dag.hidden import factor_names
from tearless.dag.record import DIRECTIONS, Edge, Record
from tearless.dag.text import BENT, is_uncertain, is_unsure, sureness
from tearless.mechanisms.laws import Table
from tearless.mechanisms.predictors import Curve

# The hues are of Okabe and Ito's palette, which differ under every colour blindness.
POSITIVE, NEGATIVE, UNSIGNED = "#0072b2", "#d55e00", "#3d444d"
EITHER, SPREAD = "#009e73", "#cc79a7"
MEANINGS = {
    POSITIVE: "raises",
    NEGATIVE: "lowers",
    EITHER: "raises or lowers",
    SPREAD: "changes the spread",
    UNSIGNED: "no sign",
}
INK, MUTED, FILL, BORDER = "#1c2128", "#59636e", "#f3f5f8", "#98a2ae"
THINNEST, THICKEST = 0.7, 3.4

_STEADY = 0.8  # of a curve's ups and downs, the least share that must add up to one rise or fall
_CASES = 40  # of the other parents, in each of which the curve is followed


class Look(NamedTuple):
    colour: str
    width: float = 1.6
    opacity: float = 1.0
    dashed: bool = False
    directed: bool = True
    marks: str = ""  # of an edge that may come from a hidden cause, as in "o->"

    @property
    def head(self) -> float:
        """The length of the arrowhead."""
        return (5.5 + 1.1 * self.width) * bool(self.directed or self.marks)

    @property
    def tail(self) -> float:
        """The length of the mark at its start."""
        return self.head * bool(self.marks)


def trend(graph: Record, edge: Edge) -> int:
    """1 if the edge raises its target, -1 if it lowers it, and 0 if either word might mislead."""
    shape, sign = graph.shape(edge), 1 if edge.weight > 0 else -1
    if shape == "straight":
        return sign
    mechanism = own_mechanism(graph, edge.target)
    if shape not in ("curve", "interaction") or not graph.signed(edge):
        return 0
    if mechanism is None or any(mechanism.parts(Table)):
        return 0
    knots = {mechanism.parents[curve.parent]: curve.knots for curve in mechanism.parts(Curve)}
    if (source := graph.ends(edge)[0]) not in knots:
        return sign * (shape == "curve")  # A line, bent only by the target's rising scale.
    # A parent without knots only shifts the curve, and cannot turn it.
    rng = np.random.default_rng(0)
    others = np.column_stack([rng.choice(knots.get(i, [0.0]), _CASES) for i in mechanism.parents])
    P = others.repeat(len(knots[source]), axis=0)
    P[:, mechanism.parents.index(source)] = np.tile(knots[source], _CASES)
    steps = sign * np.diff(mechanism.law.mean(P).reshape(_CASES, -1))
    return sign if steps.sum() > _STEADY * abs(steps).sum() else 0


def colour(graph: Record, edge: Edge) -> str:
    if sign := trend(graph, edge):
        return POSITIVE if sign > 0 else NEGATIVE
    return SPREAD if edge.shape == "spread" else EITHER if edge.shape in BENT else UNSIGNED


def opacity(support: float) -> float:
    return 0.22 + 0.78 * support**2


def full_strength(graph: Record) -> float:
    """The strength at the top of the scale. A few huge weights do not flatten the rest."""
    sizes = sorted(edge.strength for edge in graph.all_links if edge.measure != "mark")
    return (sizes[int(0.95 * len(sizes))] if sizes else 0.0) or 1.0


def looks(graph: Record) -> list[Look]:
    full = full_strength(graph)

    def look(edge: Edge) -> Look:
        share = 0.3 if edge.measure == "mark" else min(edge.strength / full, 1.0)
        return Look(
            colour(graph, edge),
            THINNEST + share * (THICKEST - THINNEST),
            opacity(sureness(edge)),
            edge.reason is None or is_uncertain(edge),
            edge.reason is not None,
            "" if edge.reason else edge.marks or "",
        )

    return [look(edge) for edge in graph.all_links]


def legend(graph: Record) -> list[tuple[str, Look]]:
    """The meaning of each look that the graph uses."""
    used = looks(graph)
    colours = {look.colour for look in used}
    keys = [(meaning, Look(hue)) for hue, meaning in MEANINGS.items() if hue in colours]
    if len({look.width for look in used}) > 1:
        keys += [("weak", Look(MUTED, THINNEST)), ("strong", Look(MUTED, THICKEST))]
    if any(map(is_uncertain, graph.links)):
        keys.append(("direction uncertain", Look(MUTED, dashed=True)))
    if not all(look.head for look in used):
        keys.append(("direction undecided", Look(MUTED, dashed=True, directed=False)))
    for marks, meaning in DIRECTIONS.items():
        if marks and any(look.marks == marks for look in used):
            keys.append((meaning, Look(MUTED, dashed=True, directed=False, marks=marks)))
    if names := factor_names(graph):
        meaning = f"+{names[0]}, −{names[0]}: the hidden factor {names[0]} raises or lowers it"
        keys.append((meaning, Look(MUTED, opacity=0.0)))
    if any(edge.confidence for edge in graph.links):
        keys += [
            ("link in 50% of resamples", Look(MUTED, 2.2, opacity(0.5))),
            ("in 100%", Look(MUTED, 2.2)),
        ]
    elif any(map(is_unsure, graph.links)):
        keys += [("link 50% probable", Look(MUTED, 2.2, opacity(0.5))), ("100%", Look(MUTED, 2.2))]
    return keys
