"""A graph with a mechanism of each kind, stated by hand."""

import numpy as np

from tearless import Graph
from tearless.dag.column import Column
from tearless.dag.record import Edge, Equation
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Count, Hurdle, Levels, Number, Table
from tearless.mechanisms.predictors import Curve, Predictor, Term, Warp

KNOTS = tuple(np.linspace(-4, 4, 33).tolist())


def curve(parent, function):
    return Curve(parent, KNOTS, tuple((float(function(x)),) for x in KNOTS))


def term(*curves):
    return Term(curves, ((1.0,),))


def line(intercept, *slopes):
    return Predictor((intercept,), slopes=tuple((slope,) for slope in slopes))


def logit(intercept, *slopes):
    eta = Predictor((0.0, intercept), slopes=tuple((0.0, slope) for slope in slopes))
    return Levels((0.0, 1.0), eta)


LOG = Warp(tuple(np.exp(np.linspace(-9, 9, 73)).tolist()), tuple(np.linspace(-9, 9, 73).tolist()))
SHARES = ((0.7, 0.2, 0.1), (0.1, 0.3, 0.6), (0.3, 0.4, 0.3))
# Each is a law of one parent, a standard Gaussian.
LAWS = {
    "square": Number(Predictor((0.0,), (term(curve(0, np.square)),)), line(-1.0)),
    "spread": Number(line(0.0), line(0.0, 0.5), noise=Warp((-3.0, -1, 1, 3), (-2.0, -1, 1, 2))),
    "skewed": Number(line(1.0, 0.5), line(-1.0), LOG),
    "ill": logit(-1.0, 2.0),
    "site": Levels((0.0, 1.0, 2.0), table=Table(((0.0, 1.0),), ((0,), (1,)), SHARES)),
    "calls": Count(line(1.0, 0.5)),
    "visits": Count(line(1.0, 0.5), 0.7),
    "spent": Hurdle(0.0, 1.0, logit(0.0, 1.0), Number(line(1.0, 0.5), line(-1.0), LOG)),
}
_KINDS = {
    "ill": ("binary", ("No", "Yes")),
    "site": ("category", ("east", "north", "west")),
    "calls": ("count",),
    "visits": ("count",),
}


def curved_graph():
    """x causes a column for each of the laws, and product = x spread + noise."""
    columns = tuple(Column(name, *_KINDS.get(name, ())) for name in ["x", *LAWS, "product"])
    last = len(columns) - 1
    shapes = {"spread": "spread", "site": "levels"}
    links = [
        Edge(0, j, 0.5, "given", shape=shapes.get(name, "curve")) for j, name in enumerate(LAWS, 1)
    ]
    links += [Edge(i, last, 0.1, "given", shape="interaction") for i in (0, 2)]
    product = Number(Predictor((0.0,), (term(curve(0, float), curve(1, float)),)), line(-1.0))
    return Graph(
        columns,
        tuple(links),
        equations=tuple(Equation((0.0,) * c.width, (1.0,) * c.width) for c in columns),
        mechanisms=(
            None,
            *(Mechanism((0,), law) for law in LAWS.values()),
            Mechanism((0, 2), product),
        ),
    )
