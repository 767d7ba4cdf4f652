"""The report's plain words."""

from tearless.dag.column import Column
from tearless.dag.equations import own_mechanism
from tearless.dag.record import Confidence, Edge, Reason, Record, Shape
from tearless.dag.text import BENT, SHAPES, is_uncertain, is_unsure, number, two_levels
from tearless.report.style import trend

TITLES = {
    "source": "from",
    "arrow": "",
    "target": "to",
    "meaning": "what it says",
    "probability": "link probability",
    "support": "link support",
    "forward": "direction support",
}

DRAWING = (
    "Each box is a column, and each line, or <em>edge</em>, is a direct link between two of them. "
    "An arrow points from cause to effect."
)
HEAT_MAP = (
    "A direct link between two columns is an <em>edge</em>. There are too many to draw as arrows, "
    "so each is a dot, with its cause at the left and its effect at the bottom."
)
PLOTS = (
    "Effects that are not straight lines",
    "How each effect follows its cause in the fitted model, averaged over its other causes.",
)
MISSED = (
    "Links that may be missing",
    "The graph lacks these, yet each has a probability of 25% or more, or half of the resamples.",
)
TARGETS = (
    "What the conditions changed",
    "The edges' weights are those without these changes. A condition may shift a column, alter its "
    "noise, cut it from its causes, or give it another equation. “Shift” is how far the column is "
    "from what its causes would give, in its own units; for a category, the share of rows that "
    "moved. “Spread” is the factor on its noise.",
)
WEAK = (
    "Weak links",
    "These are unlikely to be chance, but too weak for the graph. A partial correlation runs from "
    "−1 to 1, and tells how closely the two move together once the graph's causes are held still.",
)
FACTORS = (
    "Hidden factors",
    "Causes that are not in the table, and that act on many of its columns. A number is how many "
    "standard deviations the column moves as the factor rises by one. The data does not tell what "
    "the factors are, and other mixtures of them would fit as well.",
)
REPEAT = (
    "With tearless installed, and your own table for <code>data</code> or <code>FILE</code>:",
    "With tearless installed, in the folder of the data, from Python or from a terminal:",
)

_REASONS: dict[Reason | None, str] = {
    None: "undecided",
    "structure": "from the pattern of links",
    "non-gaussian": "from the shape of the noise",
    "nonlinear": "from the curve of the effect",
    "equal noise": "from assuming equal noise",
    "experiment": "from what the conditions change",
    "knowledge": "from prior knowledge",
    "time": "from the order in time",
    "method": "the method's choice",
    "given": "given by the author",
    "arbitrary": "picked arbitrarily",
}
_MODELS = {
    "linear": "Effects are straight lines that add up. A curved effect can be missed.",
    "auto": "Each column follows the kind of model that suited it best, of those that were tried: "
    "a straight line unless the data showed more. A slight or an intricate curve can be missed.",
    "logistic": "Each column is 0 or 1, and its causes add up on the scale of log odds.",
    "poisson": "Each column is a count, and its causes multiply its mean.",
    "nonlinear": "Each column is a smooth function of its causes, plus noise.",
}
_DIRECTIONS: dict[Reason | None, str] = {
    None: "A dashed edge without a head is a link whose direction the data cannot tell. "
    "Its weight holds only if it points the way that the table lists it.",
    "non-gaussian": "Some arrows rest on the shape of the noise, which tells direction only if "
    "the effect is really a straight line.",
    "nonlinear": "Some arrows rest on the curve of the effect, which tells direction only if the "
    "noise is added after it.",
    "equal noise": "All columns have equally strong noise. If they do not, or if their units "
    "change, arrows can turn.",
    "experiment": "Some arrows rest on the conditions: these change few columns directly, and "
    "were not chosen by the columns' values.",
    "method": "The method gives every edge a direction, whether or not the data can tell it.",
    "knowledge": "The prior knowledge that was given is true. It was obeyed, not tested.",
    "arbitrary": "Some arrows were picked arbitrarily. The data fits the opposite ones as well.",
}


def origin(graph: Record) -> str:
    if not graph.report.settings:
        return "This graph was given, and not learnt from data."
    known = " and some prior knowledge" * bool(graph.report.options.get("knowledge"))
    return f"A program has estimated from the data{known} what directly causes what."


def headings(graph: Record) -> dict[str, str]:
    """What the columns of the edge table mean, for this graph."""
    edges = graph.links or graph.missed_links
    shapes = {graph.shape(edge) for edge in edges}
    free = any(edge.standardized is not None for edge in edges)
    resamples = graph.report.settings.get("resamples", "several")
    strength = (
        "How many standard deviations the effect moves, typically, as the cause moves by one of "
        "its own. It has no units, so edges can be compared."
    )
    if "spread" in shapes:
        strength += " A change of spread alone does not count in it."
    weight = (
        "The change in the effect for one more unit of the cause, in their own units, with its "
        "other causes held still."
    )
    if graph.mechanisms:
        weight += " For a count, a rating or a chance, it is an average over the rows."
    if shapes.intersection(BENT):
        weight += (
            " Where that change varies, the mean slope is its average over the rows, which can be "
            "near 0 if a strong effect both rises and falls."
        )
    if any(edge.confidence for edge in edges):
        weight += " The range is a 95% interval."
    elif any(edge.std_error for edge in edges):
        weight += " ± gives its standard error."
    if graph.hidden_links:
        weight += " At a hidden cause, it is the correlation that this adds."
    return {
        "source": "A name such as x[t-2] is the value of x two steps earlier." * bool(graph.lags),
        "strength": strength if free else "The size of the edge's weight.",
        "shape": " ".join(
            f"“{shape.capitalize()}”: {SHAPES[shape]}" for shape in SHAPES if shape in shapes
        ),
        "weight": weight,
        "probability": "That the two are directly linked, over all the graphs that fit nearly as "
        "well. It takes the models to be right, and every common cause to be measured.",
        "direction_probability": "That it then points from left to right. An arrow needs 95%.",
        "support": f"The rows were drawn again at random {resamples} times, and a graph was learnt "
        "from each such resample. This is the share that link the two, in any direction.",
        "forward": "The share of the resamples with an arrow this way round."
        + " If that is under two thirds of the link's support, the direction is uncertain."
        * any(map(is_uncertain, edges)),
        "direction": "What the arrow rests on.",
    }


def direction(edge: Edge) -> str:
    if edge.marks and not edge.reason:
        return edge.direction
    return "uncertain: " * is_uncertain(edge) + _REASONS[edge.reason]


def votes(rating: Confidence) -> str:
    """What the other resamples with the link say of its direction."""
    shares = {"reversed": rating.backward, "undecided": rating.undecided}
    return ", ".join(f"{x:.0%}\N{NO-BREAK SPACE}{way}" for way, x in shares.items() if x)


def captions(graph: Record) -> str:
    rated = any(edge.confidence for edge in graph.links)
    sure = "link support" if rated else "probability" * any(map(is_unsure, graph.links))
    return "On an edge: its weight or shape" + f", and in brackets {sure} under 100%" * bool(sure)


def meaning(graph: Record, edge: Edge) -> str:
    """The edge as a sentence. Without a sure arrow it claims no cause, and has no number."""
    x, y = graph.labels(edge)
    source, target = graph.columns[edge.source], graph.columns[edge.target]
    shape, sign = graph.shape(edge), trend(graph, edge)
    sure = edge.reason is not None and not is_uncertain(edge)
    if edge.marks == "<->":
        return f"{x} and {y} share a hidden cause."
    if edge.marks and not edge.reason:
        back = f", or {y} causes {x}" * (edge.marks == "o-o")
        return f"{x} causes {y}{back}, or they share a hidden cause."
    if edge.marks:  # Its weight may hold a hidden cause's part, so it gets no number.
        return f"{x} is a cause of {y}."
    if not sign:
        if not sure:
            return f"{x} and {y} are linked, with no simple up or down." * (edge.measure != "mark")
        return _unsigned(edge, shape, x, y, source, target)
    pair, outcomes = two_levels(source), two_levels(target)
    cause = f"{x} = {pair[1]} rather than {pair[0]}" if pair else f"Higher {x}"
    effect = f"chance of {y} = {outcomes[1]}" if outcomes else y
    curve = ", along a curve" * (shape == "curve")
    if not sure:
        height = "higher" if sign > 0 else "lower"
        return f"{cause} goes with {'a ' * bool(outcomes)}{height} {effect}{curve}."
    verb, effect = "raises" if sign > 0 else "lowers", "the " * bool(outcomes) + effect
    if shape == "interaction":
        return f"{cause} {verb} {effect} on average, by an amount that depends on another cause."
    if curve or graph.model != "linear" or graph.report.options.get("transform"):
        return f"{cause} {'mostly ' * bool(curve)}{verb} {effect}{curve}."
    if not pair:
        cause = f"One {'level higher in' if source.levels else 'more unit of'} {x}"
    size = abs(edge.weight) * _step(source) * (100 / _step(target) if outcomes else 1)
    unit = " percentage points" if outcomes else " levels" * bool(target.levels)
    mean = " on average" * (own_mechanism(graph, edge.target) is not None)
    return f"{cause} {verb} {effect} by {number(size, 2)}{unit}{mean}."


def _step(column: Column) -> float:
    return column.values[1] - column.values[0] if column.values else 1


def _unsigned(
    edge: Edge, shape: Shape | None, x: str, y: str, source: Column, target: Column
) -> str:
    if shape == "levels" and target.kind == "category":
        return f"{x} changes which {y} is likely."
    if shape == "levels" and edge.coefficients:
        effects = dict(
            zip(source.levels, [0.0, *(row[0] for row in edge.coefficients)], strict=True)
        )
        low, *_, high = sorted(effects, key=effects.__getitem__)
        what = f"The chance of {y} = {pair[1]}" if (pair := two_levels(target)) else y
        return f"{what} is highest for {x} = {high}, and lowest for {low}."
    sentences: dict[Shape | None, str] = {
        "curve": f"{y} follows {x} along a curve that may both rise and fall.",
        "interaction": f"How {x} acts on {y} depends on another cause.",
        "spread": f"{x} changes only how much {y} varies.",
    }
    return sentences.get(shape, "")


def assumptions(graph: Record) -> list[str]:
    """What must hold for the graph to be read as causes and effects."""
    reasons = {edge.reason for edge in graph.links if not edge.marks}
    options = graph.report.options
    chosen = options.get("model") != "linear" and any(edge.shape for edge in graph.links)
    model = "auto" if chosen and graph.model == "linear" else graph.model
    sentences = [
        _on_hidden_causes(graph),
        f"There is no feedback{' within one step of time' if graph.lags else ''}: "
        "no column is, through others, its own cause.",
        _on_rows(graph),
        _MODELS[model],
        "Effects do not cancel out exactly. A missing edge means that none was found, "
        "not that none exists.",
    ]
    sentences += [sentence for reason, sentence in _DIRECTIONS.items() if reason in reasons]
    if options.get("published"):
        sentences.append("The method ran as published, so other units can give another graph.")
    if options.get("transform"):
        sentences.append("Numbers were replaced by their ranks' normal scores, and so lost units.")
    if model == "linear" and any(column.kind != "continuous" for column in graph.columns):
        sentences.append("Counts, ratings and yes-or-no columns are treated as numbers.")
    if any(column.missing for column in graph.columns):
        sentences.append("Whether a cell is empty does not depend on the value that it would hold.")
    if any(edge.confidence for edge in graph.links):
        sentences.append(
            "Support is how often a link comes back on resampled rows. It measures stability, "
            "and cannot reveal that an assumption above is wrong."
        )
    return sentences


def _on_hidden_causes(graph: Record) -> str:
    if graph.is_ancestral:
        return (
            "Any columns may share hidden causes. An arrow says that one column is a cause of the "
            "other, perhaps through others. A weight may hold a hidden cause's part too."
        )
    if graph.hidden_factors or graph.hidden_links:
        return (
            "But for the hidden causes that are shown, nothing outside the table drives two of "
            "its columns. Any other shows up as an edge that is not there."
        )
    return (
        "Nothing outside the table drives two of its columns. A hidden common cause shows up "
        "as an edge that is not there."
    )


def _on_rows(graph: Record) -> str:
    if graph.lags:
        return (
            "The process stays the same over time, and no cause takes longer to act than the lags."
        )
    if graph.report.settings.keys() & {"group", "in_time"}:
        return (
            "The rows come from one process, and were not picked by value. They depend on each "
            "other only through the groups or the time that the notices name."
        )
    return "The rows are independent, come from one process, and were not picked by value."


def changes(graph: Record) -> list[str]:
    stale = "The weights were fitted before the edges changed. Refit the graph to renew them."
    return [*graph.edits, *[stale] * graph.stale]
