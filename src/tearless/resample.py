"""The bootstrap: how often each edge comes back when the rows are drawn again."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from math import ceil, exp
from typing import NamedTuple

import numpy as np

from tearless.arrays import Ints
from tearless.context.clearing import cleared
from tearless.dag.equivalence import Pair
from tearless.dag.hidden import factor_names, unexplained
from tearless.dag.record import Confidence, Edge, Record
from tearless.dag.text import BENT
from tearless.errors import InputError
from tearless.model.changes import refitted
from tearless.model.fitting import fitted, scores_for
from tearless.model.hidden import beside_factors
from tearless.monitor import Monitor
from tearless.options import Options
from tearless.table.context import FEWEST_GROUPS
from tearless.table.table import Preprocessing, Table, of_equal_weight, resampled, with_rows
from tearless.workers import run

Refit = Callable[[Table, int, Monitor], Record]
Edges = tuple[Edge, ...]

FREQUENT = 0.5  # A link that the graph lacks is listed from this support up.
# A resample holds the table's chance patterns and its own, so at face value it doubles the noise
# in every test for an edge. So it counts only for its distinct rows, which are about this share.
EVIDENCE = 1 - exp(-1)


class Resample(NamedTuple):
    links: Edges
    # Of the main graph's edges, refitted. They stand in where `links` lacks the edge: an interval
    # from only the resamples that kept it would lose its end nearest zero.
    weights: Sequence[float] = ()


def bootstrap(
    record: Record, table: Table, refit: Refit, options: Options, monitor: Monitor
) -> Record:
    """Rate the edges of `record` by fitting resamples of `table`, each from scratch."""
    asked = int(options.bootstrap)
    in_time = table.lags > 0 or options.time is not None or table.context.in_time
    in_time &= not by_group(table)
    block = block_length(len(table.rows), table.lags) if in_time else 1
    weighed = () if options.published else tuple(map(record.ends, record.links))
    loss = None if options.published else options.loss
    curved = frozenset(e.target for e in record.links if e.shape in BENT or options.loss != "l2")
    # The table's scales need not travel to the workers.
    table = replace(table, preprocessing=Preprocessing())
    job = Resampling(table, refit, int(options.random_state), block, loss, weighed, curved)

    outcomes, failure = _outcomes(job, asked, options, monitor)
    fits = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    refusals = [outcome for outcome in outcomes if isinstance(outcome, str)]

    notices = list(record.report.notices)
    if len(outcomes) < asked:
        ending = "The workers failed" if failure else "The time limit came"
        notices.append(f"{ending} after {len(outcomes)} of {asked} resamples. {failure}".strip())
    if refusals:
        notices.append(
            f"{len(refusals)} of {asked} resamples could not be fitted, and count for nothing. "
            f"The first: {refusals[0]}"
        )
    chosen = {"resamples": len(fits)} | ({"block_length": block} if in_time else {})
    report = replace(
        record.report,
        notices=tuple(notices),
        settings=record.report.settings | chosen,
        timed_out=record.report.timed_out or (monitor.timed_out and len(outcomes) < asked),
    )
    both, frequent = rated(record.links + record.missed_links, fits)
    links, missed = both[: len(record.links)], both[len(record.links) :] + frequent
    return replace(record, links=links, missed_links=unexplained(record, missed), report=report)


@dataclass(frozen=True, eq=False)
class Resampling:
    """Fits resample k, which depends on the seed and k alone, wherever and whenever it runs."""

    table: Table
    refit: Refit
    seed: int
    block: int
    loss: str | None  # of the default's weights; a published method has its own
    weighed: tuple[Pair, ...]
    curved: frozenset[int]  # the columns whose weights least squares cannot give

    def __call__(self, k: int, monitor: Monitor) -> Resample | str:
        """The edges found, or why the resample could not be fitted."""
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(k,)))
        several = len(self.table.context.conditions) > 1
        try:
            table = cleared(drawn_from(self.table, self.block, rng))
            fit = self.refit(self._searched(table), int(rng.integers(2**31)), monitor)
        except (InputError, OSError, MemoryError) as error:
            return _cause(error)
        weights = {fit.ends(edge): edge.weight for edge in fit.links}
        short = {j for i, j in self.weighed if (i, j) not in weights} | self.curved
        if several:  # Its search saw only the distinct rows.
            short = {j for _, j in self.weighed}
        if not (short and self.loss):
            return Resample(fit.links, [weights[ends] for ends in self.weighed])
        table = of_equal_weight(table)
        again = dict.fromkeys((i, j) for i, j in self.weighed if j in short)
        if several:
            links = refitted(fit, again, table, bool(self.curved)).links
        elif rank := len(factor_names(fit)):  # They tie all the columns' fits together.
            again = dict.fromkeys(self.weighed)
            links = beside_factors(table, again, rank)[0].links
        else:
            scores = scores_for(table, again) if self.curved and self.loss == "l2" else None
            links = fitted(table, again, self.loss, scores).links
        for ends, edge in zip(again, links, strict=True):
            # A weight from the distinct rows alone would vary too little.
            if several or ends not in weights or edge.target in self.curved:
                weights[ends] = edge.weight
        links = tuple(edge._replace(weight=weights[fit.ends(edge)]) for edge in fit.links)
        return Resample(links, [weights[ends] for ends in self.weighed])

    def _searched(self, table: Table) -> Table:
        # Least squares needs only the moments. The rows serve the choice of models, to which copies
        # of a row would look like dependence, or like a discrete column.
        assert table.context.origin is not None
        firsts = np.unique(table.context.origin, return_index=True)[1]
        kept = with_rows(table, firsts) if self.loss else table
        return replace(kept, moments=replace(table.moments, n=EVIDENCE * table.moments.n))


def _outcomes(
    job: Resampling, asked: int, options: Options, monitor: Monitor
) -> tuple[list[Resample | str], str]:
    """Those that came in, in their order, and why the workers failed if they did."""
    outcomes: dict[int, Resample | str] = {}
    monitor.report("Resampling", f"0 of {asked}")
    nbytes, failure = job.table.rows.nbytes + job.table.moments.C.nbytes, ""
    try:
        with closing(run(job, asked, nbytes, options, monitor)) as results:
            for k, outcome in results:
                outcomes[k] = outcome
                monitor.report("Resampling", f"{len(outcomes)} of {asked}")
    except Exception as error:  # Whatever befell the workers, the graph is worth having.
        failure = _cause(error)
    return [outcomes[k] for k in sorted(outcomes)], failure


def by_group(table: Table) -> bool:
    """Whether whole groups are drawn. A few would make few different resamples."""
    return table.context.group is not None and table.context.group.max() + 1 >= FEWEST_GROUPS


def drawn_from(table: Table, block: int, rng: np.random.Generator) -> Table:
    """A resample. A group that is drawn twice becomes two groups."""
    group = table.context.group
    if group is None or not by_group(table):
        # Each condition keeps its size, which the experimenter chose.
        labels = table.context.condition
        parts = [np.arange(len(table.rows))] if labels is None else _members(labels)
        drawn = np.concatenate([rows[draw_rows(len(rows), block, rng)] for rows in parts])
        table = resampled(table, drawn)
        group = None if group is None else np.unique(group[drawn], return_inverse=True)[1]
    else:
        members = _members(group)
        chosen = [members[g] for g in rng.integers(len(members), size=len(members))]
        table = resampled(table, drawn := np.concatenate(chosen))
        group = np.arange(len(chosen)).repeat([len(rows) for rows in chosen])
    return replace(table, context=replace(table.context, group=group, origin=drawn))


def _cause(error: Exception) -> str:
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return kind + " ".join(str(error).split())


def block_length(n: int, lags: int) -> int:
    """The usual cube root of n, long enough to span the lags and short enough to leave four."""
    return max(1, min(max(ceil(n ** (1 / 3)), 2 * lags), n // 4))


def draw_rows(n: int, block: int, rng: np.random.Generator) -> Ints:
    """Draw n rows in runs of `block`, which wrap around so that every row is as likely.

    A row carries its own lagged values, so the joint between two runs invents no transition.
    """
    starts = rng.integers(n, size=ceil(n / block))
    return (starts[:, None] + np.arange(block)).ravel()[:n] % n


def _members(labels: Ints) -> list[Ints]:
    """The rows that have each label."""
    return np.split(labels.argsort(kind="stable"), np.bincount(labels).cumsum()[:-1])


def rated(links: Edges, fits: Sequence[Resample]) -> tuple[Edges, Edges]:
    """The `links` with their confidence, and the frequent links that are not among them."""
    if not fits:
        return links, ()
    seen: defaultdict[tuple[int, int, int], dict[int, Edge]] = defaultdict(dict)
    for k, fit in enumerate(fits):
        for edge in fit.links:
            seen[_link(edge)][k] = edge
    kept = []
    for place, edge in enumerate(links):
        again = {k: fit.weights[place] for k, fit in enumerate(fits) if place < len(fit.weights)}
        kept.append(_rate(edge, seen.pop(_link(edge), {}), again, len(fits)))
    frequent = [link for link, copies in seen.items() if len(copies) >= FREQUENT * len(fits)]
    frequent.sort(key=lambda link: (-len(seen[link]), link))
    missed = (
        _rate(_typical([*seen[link].values()]), seen[link], {}, len(fits)) for link in frequent
    )
    return tuple(kept), tuple(missed)


def _link(edge: Edge) -> tuple[int, int, int]:
    """What two edges share if they join the same nodes. Only time tells a lagged edge's ends."""
    if edge.lag or edge.source < edge.target:
        return edge.lag, edge.source, edge.target
    return 0, edge.target, edge.source


def _rate(edge: Edge, copies: dict[int, Edge], refitted: dict[int, float], total: int) -> Edge:
    """Rate an edge from its copies and its refitted weights, both by resample."""
    decided = [copy.source == edge.source for copy in copies.values() if copy.reason]
    # A coefficient in the other direction is another quantity, in other units.
    found = {k: copy.weight for k, copy in copies.items() if copy.source == edge.source}
    weights = [*(refitted | found).values()]
    low = high = None
    if len(weights) > 1:
        # Weibull's positions hold 95% between them on average, even of few resamples.
        low, high = np.quantile(weights, [0.025, 0.975], method="weibull").tolist()
    forward, backward = sum(decided), len(decided) - sum(decided)
    counts = len(copies), forward, backward, len(copies) - len(decided)
    support, *shares = (count / total for count in counts)
    return edge._replace(confidence=Confidence(support, shares[0], shares[1], shares[2], low, high))


def _typical(copies: list[Edge]) -> Edge:
    """The copy of median weight among those with the commonest direction and reason."""
    kinds = [(copy.source, copy.reason) for copy in copies]
    [(commonest, _)] = Counter(kinds).most_common(1)
    alike = [copy for copy, kind in zip(copies, kinds, strict=True) if kind == commonest]
    return sorted(alike, key=lambda copy: copy.weight)[len(alike) // 2]
