"""The report's plain words."""

from tearless.dag.record import Reason, Record

REASONS: dict[Reason | None, str] = {
    None: "either way fits",
    "structure": "pattern of links",
    "non-gaussian": "shape of the noise",
    "nonlinear": "curve of the effect",
    "equal noise": "equal noise assumed",
    "knowledge": "your knowledge",
    "time": "order in time",
    "method": "the method's choice",
    "given": "given by you",
    "arbitrary": "picked arbitrarily",
}

# For a column of the edge table: its title, and what it means.
HEADINGS = {
    "source": ("source", "The cause, unless the direction is undecided"),
    "target": ("target", "The effect, unless the direction is undecided"),
    "weight": ("weight", "Change in the effect for one more unit of the cause"),
    "reason": ("why", "What tells the direction"),
    "standardized": ("standardised", "The weight in standard deviations, free of units"),
    "std_error": ("std. error", "Of the weight, taking the graph as known"),
    "lag": ("lag", "How many steps earlier the cause is"),
    "support": ("support", "Share of resamples that link the two"),
    "support_forward": ("→", "Share of resamples with this direction"),
    "support_backward": ("←", "Share of resamples with the opposite direction"),
    "support_undecided": ("—", "Share of resamples that leave the direction undecided"),
    "weight_low": ("95% low", "Lower end of the interval for the weight"),
    "weight_high": ("95% high", "Upper end of the interval for the weight"),
}

WEAK = "Weak links", "Unlikely to be chance, but too weak for the graph."
MISSED = "Links that the resamples often find", "The graph lacks these, yet they may be real."

_MODELS = {
    "linear": "Effects are straight lines that add up. A curved effect can be missed.",
    "logistic": "Each column is 0 or 1, and its causes add up on the scale of log odds.",
    "poisson": "Each column is a count, and its causes multiply its mean.",
    "nonlinear": "Each column is a smooth function of its causes, plus noise. "
    "A weight is a strength, with no sign.",
}
_DIRECTIONS: dict[Reason | None, str] = {
    None: "A dashed edge is a link whose direction the data cannot tell. "
    "Its weight holds only if it points the way that the table lists it.",
    "non-gaussian": "Some arrows rest on the shape of the noise, which tells direction only if "
    "the effect is really a straight line.",
    "nonlinear": "Some arrows rest on the curve of the effect, which tells direction only if the "
    "noise is added after it.",
    "equal noise": "All columns have equally strong noise. If they do not, or if their units "
    "change, arrows can turn.",
    "method": "The method gives every edge a direction, whether or not the data can tell it.",
    "knowledge": "The knowledge that you gave is true. It was obeyed, not tested.",
    "arbitrary": "Some arrows were picked arbitrarily. The data fits the opposite ones as well.",
}


def assumptions(graph: Record) -> list[str]:
    """What must hold for the graph to be read as causes and effects."""
    reasons = {edge.reason for edge in graph.links}
    options = graph.report.options
    sentences = [
        "Nothing outside the table drives two of its columns. A hidden common cause shows up as "
        "an edge that is not there.",
        f"There is no feedback{' within one step of time' if graph.lags else ''}: "
        "no column is, through others, its own cause.",
        "The process stays the same over time, and no cause takes longer to act than the lags."
        if graph.lags
        else "The rows are independent, come from one process, and were not picked by value.",
        _MODELS[graph.model],
        "Effects do not cancel out exactly. A missing edge means that none was found, "
        "not that none exists.",
    ]
    sentences += [sentence for reason, sentence in _DIRECTIONS.items() if reason in reasons]
    if options.get("published"):
        sentences.append("The method ran as published, so other units can give another graph.")
    if options.get("transform"):
        sentences.append("Numbers were replaced by their ranks' normal scores, and so lost units.")
    if graph.model == "linear" and any(column.kind != "continuous" for column in graph.columns):
        sentences.append(
            "Counts, ratings and yes-or-no columns are treated as numbers. "
            "An edge at a category has a strength, with no sign."
        )
    if any(column.missing for column in graph.columns):
        sentences.append("Whether a cell is empty does not depend on the value that it would hold.")
    if any(edge.confidence for edge in graph.links):
        sentences.append(
            "Support is how often a link comes back on resampled rows. It measures stability, "
            "and cannot reveal that an assumption above is wrong."
        )
    return sentences


def changes(graph: Record) -> list[str]:
    stale = "The weights were fitted before the edges changed. Refit the graph to renew them."
    return [*graph.edits, *[stale] * graph.stale]
