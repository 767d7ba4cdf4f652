"""Whether the data contradicts a graph.

Given its parents, a column is independent of all that does not follow from it. Each such pair is
tested by the covariance of what the parents leave of the two (Shah and Peters, 2020): of their
values, of the other's bend, and of the size of the column's own noise.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.equivalence import Pattern, topological_order
from tearless.dag.record import Record
from tearless.dag.text import number, printable
from tearless.errors import InputError
from tearless.questions.features import (
    Features,
    bend,
    filled,
    orthonormal,
    scores,
    stacked,
    standardise,
    within,
)
from tearless.questions.rows import Rows
from tearless.table.panels import block_rows
from tearless.wording import counted, listed

if TYPE_CHECKING:
    from pandas import DataFrame

LEVEL = 0.05
_STRAIGHT = 0.85  # of a pair's chance goes to its plain test, if it has others
_LENIENCE = 0.75  # of the critical z, beyond which a pair is looked at closely
_ROUNDS, _FEWEST_ROWS, _GLANCE, _BATCH = 6, 20, 2000, 32
_PLAIN = 60.0  # a χ² that no curve which was too faint to be found can lend a line
_WORK = 2e8  # cells, over all the pairs that are looked at closely


class Finding(NamedTuple):
    source: str
    target: str
    p_value: float
    partial_correlation: float  # at a category, the largest of any two levels
    shape: str  # in which the dependence shows most: straight, curve or spread
    given: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Check:
    """What the data says against a graph. A true graph is `contradicted` in 5% of tables at most.

    `missing` has the pairs that the graph takes to be independent and the data does not, worst
    first, with p-values that allow for the number of `tests`. `unneeded` has the edges that the
    data shows no sign of.
    """

    failed: tuple[Finding, ...]
    idle: tuple[Finding, ...]
    tests: int
    rows: int
    notices: tuple[str, ...] = ()

    @property
    def contradicted(self) -> bool:
        return bool(self.failed)

    @property
    def missing(self) -> "DataFrame":
        return _frame(self.failed)

    @property
    def unneeded(self) -> "DataFrame":
        return _frame(self.idle)

    @property
    def verdict(self) -> str:
        count = f"{len(self.failed):,}" if self.failed else "none"
        return (
            f"The data {'contradicts' if self.failed else 'does not contradict'} the graph: of "
            f"{counted(self.tests, 'independence')}, {count} fail{'s' * (len(self.failed) < 2)} "
            f"in {self.rows:,} rows."
        )

    def __repr__(self) -> str:
        lines = [*self.lines(most=10), *(f"Notice: {notice}" for notice in self.notices)]
        return "\n".join(map(printable, lines))

    def lines(self, most: int) -> list[str]:
        lines = [self.verdict]
        for each in self.failed[:most]:
            given = f" given {listed(each.given, 4)}" * bool(each.given)
            size = f"partial correlation {each.partial_correlation:.2f}"
            size = size if each.shape == "straight" else f"by its {each.shape}"
            lines.append(
                f"  {each.source} and {each.target}{given}: {size}, p = {number(each.p_value, 2)}"
            )
        lines += [f"  ... and {len(self.failed) - most:,} more"] * (len(self.failed) > most)
        if self.idle:
            edges = [f"{each.source} - {each.target}" for each in self.idle]
            lines.append(f"It shows no sign of {counted(len(edges), 'edge')}: {listed(edges)}.")
        return lines


def _frame(findings: Sequence[Finding]) -> "DataFrame":
    import pandas as pd

    frame = pd.DataFrame(findings, columns=list(Finding._fields))
    return frame.astype({"p_value": float, "partial_correlation": float})


def check(graph: Record, rows: Rows) -> Check:
    if len(rows.encoded) < _FEWEST_ROWS:
        raise InputError(f"A check needs {_FEWEST_ROWS} rows, and there are {len(rows.encoded)}.")
    dag, tester = Pattern(map(graph.ends, graph.links)), _Tester(graph, rows)
    d, claims = len(graph.columns), _claims(graph, dag, rows.spans.keys())
    tests = sum(int(claimed.sum()) for claimed in claims.values())
    most = max(int(_WORK / len(rows.encoded) / d), 8)
    worst, idle, unseen = dict[frozenset[int], Finding](), list[Finding](), 0
    for j, suspects in tester.suspects(dag.parents, claims, LEVEL / max(tests, 1)):
        parents = sorted(dag.parents[j])
        unseen += len(suspects[most:])
        for i, found in tester.findings(j, parents, suspects[:most]):
            if found.p_value <= worst.get(pair := frozenset({i, j}), found).p_value:
                worst[pair] = found
        idle += tester.idle(j, parents)
    failed, p = [], 0.0
    for k, found in enumerate(sorted(worst.values(), key=_badness)):
        if (p := max(p, found.p_value * (tests - k))) < LEVEL:  # Holm's correction
            failed.append(found._replace(p_value=p))
    notices = list(rows.notices)
    if unseen:
        notices.append(
            f"Only each column's {most} worst pairs were followed up: {unseen:,} more may fail."
        )
    if hidden := [repr(name) for j, name in enumerate(graph.names) if j not in rows.spans]:
        notices.append(f"Absent or constant, so their effects are not checked: {listed(hidden)}.")
    idle.sort(key=lambda found: -found.p_value)
    return Check(tuple(failed), tuple(idle), tests, len(rows.encoded), tuple(notices))


def _claims(graph: Record, dag: Pattern, measured: Set[int]) -> dict[int, Bools]:
    """For each column whose family is measured, the nodes that it should be independent of."""
    d = len(graph.columns)
    present = np.isin(np.arange(d * (graph.lags + 1)), list(measured))
    below = np.eye(d, len(present), dtype=bool)
    for j in reversed(topological_order(d, map(graph.ends, graph.links))):
        below[j] |= below[list(dag.children[j])].any(axis=0)
    claims, twins = {}, defaultdict[frozenset[int], list[int]](list)
    for j in reversed(range(d)):
        if measured >= {j, *dag.parents[j]}:
            claims[j], later = present & ~below[j], twins[frozenset(dag.parents[j])]
            claims[j][[*dag.parents[j], *later]] = False  # With the same parents, one test serves.
            later.append(j)
    return dict(reversed(claims.items()))


def _badness(found: Finding) -> tuple[float, float]:
    return found.p_value, -abs(found.partial_correlation)


class _Tester:
    """F has a row for each node's value, or for each of its levels, and then the numbers' bends."""

    def __init__(self, graph: Record, rows: Rows) -> None:
        self.graph, self.straight, d = graph, rows.straight, len(graph.columns)
        Z, owners = rows.block(rows.spans)
        wide = [i for i, span in rows.spans.items() if len(span) > 1]
        self.bent = [
            i for i in rows.spans if rows.columns[i % d].kind not in ("binary", "category")
        ]
        self.bent *= not rows.straight
        self.n, self.p = Z.shape[1], len(Z) + len(wide)
        F: Any = np.empty((self.p + len(self.bent), self.n), np.float32)
        firsts = stacked((1 - Z[owners == i].sum(axis=0) for i in wide), self.n)
        standardise(Z), standardise(firsts)
        F[: len(Z)], F[len(Z) : self.p] = Z, firsts
        for k, i in enumerate(self.bent, self.p):
            F[k] = bend(F[rows.spans[i].start])
        standardise(F[self.p :])
        self.F, self.Z, self.spans, self.share = F, Z, rows.spans, rows.share
        self.owners = np.array([*owners, *wide, *self.bent], np.int64)
        self.gaps = np.isnan(F.sum(axis=1))
        self.whole = filled(F.copy()) if self.gaps.any() else F
        self.G, step = np.zeros((len(F), len(F))), 4 * block_rows(len(F))
        for top in range(0, self.n, step):
            self.G += (part := self.whole[:, top : top + step]) @ part.T
        self.bent_nodes, self.all = set(self.bent), np.arange(self.n)
        self.needed: dict[int, set[int]] = {}  # parents that `suspects` has found to be so

    def suspects(
        self, parents: Mapping[int, set[int]], claims: dict[int, Bools], chance: float
    ) -> Iterator[tuple[int, list[int]]]:
        """For each column, the nodes that a quick test cannot clear. The worst come first."""
        children = list(claims)
        for top in range(0, len(children), _BATCH):  # One product serves many columns.
            batch = children[top : top + _BATCH]
            residuals = [self._scaled_residuals(j, sorted(parents[j])) for j in batch]
            sums = np.abs(np.vstack(residuals) @ self.whole.T)
            parts = np.split(sums, np.cumsum([len(R) for R in residuals[:-1]], dtype=int))
            for j, own in zip(batch, parts, strict=True):
                P = self._lines(sorted(parents[j]))
                shared = np.linalg.lstsq(self.G[np.ix_(P, P)], self.G[P], rcond=1e-6)[0]
                left = (self.G.diagonal() - (shared * self.G[P]).sum(axis=0)).clip(1e-5 * self.n)
                z = own.max(axis=0, initial=0) / np.sqrt(left / self.n)
                hopeful = np.flatnonzero(z > _LENIENCE * -ndtri(chance / 2))
                nodes = self.owners[hopeful[np.argsort(-z[hopeful])]].tolist()
                yield j, [i for i in dict.fromkeys(nodes) if claims[j][i]]

    def _scaled_residuals(self, j: int, parents: list[int]) -> Any:
        """Of length 1, and 0 where a cell is missing."""
        if len(cases := self._cases([j, *parents])) < _FEWEST_ROWS:
            return np.zeros((0, self.n), np.float32)
        basis = self._basis(j, parents, [], cases)
        R = self._residuals(j, basis, cases)
        self.needed[j] = self._plainly_needed(j, parents, basis, cases)
        wide = np.zeros((len(R), self.n), np.float32)
        wide[:, cases if len(cases) < self.n else slice(None)] = (
            R / np.sqrt(np.vecdot(R, R) + 1e-9 * len(cases))[:, None]
        )
        return wide

    def _plainly_needed(self, j: int, parents: list[int], basis: Any, cases: Ints) -> set[int]:
        """If lines explain j, the parents whose slopes are far beyond doubt."""
        lines = self._lines(parents)
        if basis.ndim == 1 or len(basis) != 1 + len(lines):
            return set()
        L = self._values(lines, cases)
        L -= L.mean(axis=1, keepdims=True)
        if len(orthonormal(L)) < len(L):  # One of them is a sum of the others.
            return set()
        own = np.linalg.inv(L @ L.T) @ L  # what the others leave of each
        own /= np.sqrt(np.vecdot(own, own) / len(cases))[:, None]
        Y = self._values(self._lines([j]), cases)
        chi2 = scores(own, Y, _outside(basis, Y)).max(axis=1)
        found = zip(self.owners[lines].tolist(), chi2, strict=True)
        return {i for i, each in found if each * self.share(i, j) > _PLAIN}

    def findings(
        self, j: int, parents: list[int], others: list[int], most: int | None = None
    ) -> Iterator[tuple[int, Finding]]:
        """The test of each of the `others`, on at `most` so many rows."""
        gapped = [i for i in others if self.gaps[self.spans[i].start]]
        for group in [i for i in others if i not in gapped], *([i] for i in gapped):
            cases = self._cases([j, *parents, *group[:1]])
            cases = cases[:: -(-len(cases) // most)] if most and len(cases) else cases
            if not group or len(cases) < _FEWEST_ROWS:
                continue
            basis = self._basis(j, parents, group[:4], cases)
            R = self._residuals(j, basis, cases)
            # Where both are rare in some cell of the parents, only the noise's smoothed size tells.
            noise = (R * R - _outside(basis, R * R)).clip(0)
            for i in group:
                yield i, self._finding(i, j, parents, R, noise, basis, cases)

    def idle(self, j: int, parents: list[int]) -> Iterator[Finding]:
        """The edges into j whose source is independent of it, given the other parents."""
        for i in sorted(set(parents) - self.needed.get(j, set())):
            others = [k for k in parents if k != i]
            for most in [_GLANCE] * (self.n > 2 * _GLANCE) + [None]:
                found = [each for _, each in self.findings(j, others, [i], most)]
                if not found or found[0].p_value < (1e-6 if most else LEVEL):
                    break
            else:
                yield from found * (not self._modifies(i, j, others))

    def _modifies(self, i: int, j: int, others: list[int]) -> bool:
        """Whether i matters to j jointly with another parent, as in an exclusive or."""
        cases = self._cases([i, j, *others])
        basis = self._basis(j, others, [], cases)
        R = self._residuals(j, basis, cases, spread=False)
        own = self._values(self._lines([i]), cases)
        products = _outside(basis, own)[:, None] * self._values(self._lines(others), cases)
        F = _outside(basis, products.reshape(-1, len(cases)))
        z = np.abs(F @ R.T) / np.sqrt(
            np.maximum(F**2 @ R.T**2, np.outer(np.vecdot(F, F), R.var(1))) + 1e-9
        )
        return bool(z.size and z.max() > -ndtri(LEVEL / 10 / z.size))

    def _finding(
        self, i: int, j: int, parents: list[int], R: Floats, noise: Floats, basis: Any, cases: Ints
    ) -> Finding:
        own = np.flatnonzero(self.owners == i)
        F = _outside(basis, self._values(own, cases))
        squares, sums = F * F, F @ R.T
        variance = np.maximum(squares @ (R * R).T - sums**2 / len(cases), squares @ noise.T)
        variance /= self.share(i, j)
        freedom = max(len(cases) - _size(basis) - 1, 1)
        alive = np.outer(squares.mean(axis=1) > 1e-6, np.vecdot(R, R) > 1e-9 * len(cases))
        t = alive * np.abs(sums) / np.sqrt(variance * len(cases) / freedom + 1e-300)
        plain = np.zeros(t.shape, bool)
        plain[: len(own) - (i in self.bent_nodes), : len(R) - (j in self.bent_nodes)] = True
        share = 1.0 if plain.all() else _STRAIGHT
        shares = np.where(plain, share / plain.sum(), (1 - share) / max((~plain).sum(), 1))
        p = 2 * stdtr(freedom, -t) / shares
        a, b = np.unravel_index(np.argmin(p - 1e-300 * t), p.shape)
        r = (alive * sums / np.sqrt(np.outer(squares.sum(axis=1), np.vecdot(R, R)) + 1e-300))[plain]
        shape = "straight" if plain[a, b] else "curve" if plain[0, b] else "spread"
        size = float(r[0] if len(r) == 1 else np.abs(r).max())
        name = self.graph.name
        return Finding(
            name(i), name(j), min(float(p[a, b]), 1.0), size, shape, (*map(name, parents),)
        )

    def _basis(self, j: int, parents: list[int], others: list[int], cases: Ints) -> Any:
        """Each case's cell of the parents, if those are few, or else orthonormal features."""
        Z = self._values(self._lines(parents), cases)
        if all(len(np.unique(z[:100])) <= 12 for z in Z):
            _, cells = np.unique(np.cos(np.arange(len(Z))) @ Z, return_inverse=True)
            if 8 * (cells.max() + 1) <= len(cases):
                return cells
        targets = self._values(np.append(self._lines([j]), self._lines(others)[:8]), cases)
        features = Features(Z, np.ones(len(Z), bool), np.arange(len(cases)), targets)
        targets = targets[:, some := features.some]
        for _ in range(0 if self.straight else _ROUNDS):
            R = features.outside(targets)
            # The size of j's noise and the others' bends are tested too, so they are adjusted too.
            sizes = [np.abs(R[0])] if j in self.bent_nodes else []
            sizes += list(bend(targets[1:5])) if others else []
            if not features.grow(np.vstack([R, features.outside(stacked(sizes, len(some)))])):
                break
        if features.m == len(cases):
            return features.Q
        return orthonormal(np.vstack([np.ones(len(cases)), features.matrix()]))

    def _residuals(self, j: int, basis: Any, cases: Ints, spread: bool = True) -> Floats:
        R = _outside(basis, self._values(np.flatnonzero(self.owners[: self.p] == j), cases))
        if not (spread and j in self.bent_nodes):
            return R
        sizes = np.abs(R)
        return np.vstack([R, _outside(basis, sizes.clip(max=4 * sizes.mean()))])

    def _lines(self, nodes: list[int]) -> Ints:
        return np.array([c for i in nodes for c in self.spans[i]], np.int64)

    def _values(self, rows: Ints, cases: Ints) -> Floats:
        parts = ((self.Z if k < len(self.Z) else self.F)[k] for k in rows)
        return stacked((z if len(cases) == self.n else z[cases] for z in parts), len(cases))

    def _cases(self, nodes: list[int]) -> Ints:
        firsts = [k for i in nodes if self.gaps[k := self.spans[i].start]]
        return np.flatnonzero(~np.isnan(self.F[firsts]).any(axis=0)) if firsts else self.all


def _outside(basis: Any, V: Floats) -> Floats:
    if basis.ndim == 2:
        return np.asarray(V - V @ basis.T @ basis)
    return within(basis, V)


def _size(basis: Any) -> int:
    return len(basis) if basis.ndim == 2 else int(basis.max()) + 1
