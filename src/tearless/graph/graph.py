"""The public face of a record. Each method hands over to the module that does the work."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

from tearless.dag import editing, hidden, tables, text
from tearless.dag.conditions import model_under
from tearless.dag.record import Record
from tearless.dag.sketch import Sketch
from tearless.graph import files as formats
from tearless.graph import frames, reweighing
from tearless.graph.foreign import as_knowledge, sketched
from tearless.graph.held import Held
from tearless.io.atomic import PathLike
from tearless.io.graphs import digraph
from tearless.io.knowledge import Knowledge
from tearless.model.cells import with_labels
from tearless.report import pictures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame, Series

    from tearless.questions.check import Check
    from tearless.questions.result import Effect


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Record):
    """A causal graph over the columns of a table. It never changes: each edit gives a new one.

    `names` lists the columns, `weights[i, j] != 0` means i -> j, and `undecided` marks the edges
    whose direction the data leaves open. `edges` has all that as a table, and `report` tells how
    the graph came about.
    """

    _held: Held = field(default_factory=Held)

    @classmethod
    def of(cls, record: Record, held: Held | None = None) -> Self:
        parts = {part.name: getattr(record, part.name) for part in fields(Record)}
        return cls(**parts, _held=held or Held())

    @classmethod
    def from_edges(
        cls, edges: Any, *, undecided: Iterable[Any] = (), names: Iterable[str] = ()
    ) -> Self:
        """From (cause, effect) or (cause, effect, weight) tuples, an edge table or NetworkX.

        `names` puts the columns in order, and adds those without edges. "a[t-2]" is a lagged cause.
        """
        return cls.of(sketched(edges, undecided).ordered(names).folded().record())

    # Reading

    @property
    def edges(self) -> "DataFrame":
        """A row per edge. An undecided edge is listed the way that its weight was fitted."""
        return frames.frame(tables.edge_table(self))

    @property
    def weak(self) -> "DataFrame":
        """The significant links that fall under `min_correlation`, and so are not edges."""
        return frames.frame(tables.weak_table(self))

    @property
    def missed(self) -> "DataFrame":
        """The links that this graph lacks, though they are probable or frequent in resamples."""
        return frames.frame(tables.missed_table(self))

    @property
    def targets(self) -> "DataFrame":
        """What each condition changed: the column, the kind of change, and how much."""
        return frames.frame(tables.target_table(self))

    @property
    def factors(self) -> "DataFrame":
        """The hidden causes of many columns: each one's direct effect, in standard deviations."""
        return frames.factors(self)

    @property
    def types(self) -> dict[str, str]:
        """How each column was read: continuous, count, binary, ordinal or category."""
        return {column.name: column.kind for column in self.columns}

    @property
    def intercepts(self) -> "Series[float]":
        """Of each column's equation. A category has one for each level but its reference."""
        return frames.intercepts(self)

    def coefficients(self, source: str, target: str, lag: int = 0) -> "DataFrame":
        """An edge's coefficients: a row per level of the source, a column per one of the target."""
        return frames.coefficients(self, editing.find_edge(self, source, target, lag))

    # Asking what if

    def effect(
        self,
        cause: str,
        outcome: str,
        lag: int = 0,
        *,
        given: Mapping[str, Any] | None = None,
        level: Any = None,
        reference: Any = None,
        adjust: Iterable[str] | None = None,
        under: Any = None,
        data: Any = None,
        **reading: Any,
    ) -> "Effect":
        """Estimate what setting `cause` does to `outcome`, with a 95% interval.

        Each `level` is compared with the `reference`, and a number is raised by one unit. `given`
        picks a group: by a value, a list of values, or a range (low, high). The graph chooses what
        to `adjust` for. A loaded graph needs the `data`, or else answers from its model.
        Here and in other questions, `under` names a condition. The default is the unperturbed one.
        """
        from tearless.graph import asking

        asked = {"cause": cause, "outcome": outcome, "lag": lag, "given": given}
        asked |= {"level": level, "reference": reference}
        return asking.effect(self, self._held, asked, adjust, data, reading, under)

    def adjustment_sets(self, cause: str, outcome: str, most: int = 20) -> list[set[str]]:
        """Sets that remove all confounding if the graph is right, the most efficient first."""
        from tearless.graph import asking

        return asking.adjustment_sets(self, self._held.sample, cause, outcome, most)

    def check(self, data: Any = None, **reading: Any) -> "Check":
        """Test the independences that the graph claims, and its edges. By default on its rows."""
        from tearless.graph import asking

        return asking.checked(self, self._held, data, reading)

    def query(
        self,
        column: str,
        given: Mapping[str, Any] | None = None,
        do: Mapping[str, Any] | None = None,
        *,
        under: Any = None,
    ) -> "Series[float]":
        """The column's probabilities by level, or a number's mean, deviation and quantiles.

        The columns in `do` are set, and of the cases that result, those that meet `given` count.
        """
        import pandas as pd

        from tearless.questions.queries import query

        found = query(hidden.explicit(model_under(self, under)), column, given, do)
        by_level = self.columns[self.position(column)].levels or "mean" not in found
        index = pd.Index(list(found), name=column if by_level else None)
        return pd.Series(list(found.values()), index, float, column)

    def predict(
        self,
        rows: Any,
        column: str,
        *,
        do: Mapping[str, Any] | None = None,
        under: Any = None,
        probabilities: bool = False,
        **reading: Any,
    ) -> "Series[Any] | DataFrame":
        """The column's mean or likeliest level in each row, given the row's other cells.

        Columns and cells may be missing. `probabilities` gives a column for each level instead.
        """
        from tearless.graph import asking

        graph = model_under(self, under)
        return asking.predicted(graph, self._held.sample, rows, column, do, probabilities, reading)

    def simulate(
        self,
        n: int = 1000,
        do: Mapping[str, Any] | None = None,
        random_state: int = 0,
        *,
        given: Mapping[str, Any] | None = None,
        under: Any = None,
    ) -> "DataFrame":
        """Draw rows from the fitted model, with the columns in `do` set, that meet `given`."""
        import pandas as pd

        from tearless.questions.queries import sample

        return pd.DataFrame(
            sample(hidden.explicit(model_under(self, under)), n, do, random_state, given)
        )

    # Editing

    def add_edge(self, source: str, target: str, weight: float | None = None, lag: int = 0) -> Self:
        return editing.add_edge(self, source, target, weight, lag)

    def remove_edge(self, source: str, target: str, lag: int = 0) -> Self:
        return editing.remove_edge(self, source, target, lag)

    def orient(self, source: str, target: str) -> Self:
        """Point an edge from `source` to `target`, and the undecided ones that must then follow."""
        return reweighing.carried_over(
            self, editing.orient(self, source, target), self._held.sample
        )

    def settle(self, knowledge: Knowledge | PathLike) -> Self:
        """Direct the undecided edges that the knowledge decides, and those that then follow."""
        known = as_knowledge(knowledge)
        masks = known.constraints(self.names, self.lags, self.report.set_aside)
        settled = reweighing.carried_over(self, editing.settle(self, *masks), self._held.sample)
        return editing.with_tiers(settled, known.tiers)

    def member(self) -> Self:
        """One DAG of the class: each undecided edge becomes an arrow, for an "arbitrary" reason."""
        return editing.member(self)

    def rename(self, names: Mapping[str, str]) -> Self:
        return editing.rename(self, names)

    def around(self, *names: str, steps: int = 1) -> Self:
        """The part of the graph within so many edges of these columns, to plot or to save."""
        return replace(editing.around(self, names, steps), _held=Held())

    def refit(self, data: Any, *, loss: str | None = None, **reading: Any) -> Self:
        """The same edges, fitted to `data`, which is read as the first fit's data was.

        The columns' models are chosen anew, unless a `loss` is named or the fit kept to lines.
        """
        graph, held = reweighing.refit(self, data, loss, reading)
        return replace(graph, columns=with_labels(graph.columns, data), _held=held)

    def rethreshold(self, threshold: float) -> Self:
        """Cut anew, without refitting. Required edges stay.

        A fit with `published=True` is cut from `report.raw_weights`, so edges can come back. Any
        other graph loses the edges whose standardised weight is under `threshold` in size.
        """
        return reweighing.rethreshold(self, threshold)

    # Handing on

    def to_networkx(self) -> Any:
        """An acyclic `networkx.DiGraph`. Refused while edges are undecided: see `settle`."""
        return digraph.to_dag(self)

    def save(self, path: PathLike, kind: str | None = None) -> None:
        """Write the format that the extension names. Only JSON keeps everything.

        The others are csv, html, png, svg, dot, graphml, gml, bif, dagitty and txt (Tetrad).
        `kind` chooses the picture in a png or svg file, as in `plot`.
        """
        formats.save(self, path, kind)

    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the "graph", its "heatmap", its edges' "shapes" or the fit's "convergence".

        Matplotlib paints them. By default it is the graph, unless that is too large to draw.
        """
        from tearless.report.plots import plot

        return plot(self, pictures.chosen(self, kind), ax)

    def __repr__(self) -> str:
        return text.overview(self)

    def _repr_html_(self) -> str:
        return pictures.for_notebook(self)


def load(path: PathLike) -> Graph:
    """Read a graph from our JSON, an edge CSV, dagitty or Tetrad text, by the file's extension."""
    graph = formats.read(path)
    return Graph.of(graph.record() if isinstance(graph, Sketch) else graph)
