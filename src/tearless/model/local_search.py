"""A local search over DAGs under the l0 score of the logistic or Poisson likelihood.

The Gaussian score only approximates that likelihood, and cannot tell apart the DAGs of one class.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from tearless.arrays import Bools
from tearless.dag.equivalence import pairs, reach
from tearless.model.glm_families import LEAST_GAIN, Families, Parents
from tearless.monitor import Monitor
from tearless.table.constraints import Constraints
from tearless.table.table import Table

_KICKS = 20
# On a long table the floor makes an edge gain thousands. A sample shows that as well, while it has
# this many rows and the edge must still gain this much in it.
_AMPLE_ROWS, _AMPLE_PENALTY = 20_000, 200.0


class _Dag:
    def __init__(self, mask: Bools, families: Families) -> None:
        m, d = mask.shape
        self.families = families
        self.parents = [frozenset(mask[:, j].nonzero()[0].tolist()) for j in range(d)]
        self.children = [set(mask[i].nonzero()[0].tolist()) for i in range(m)]

    def score(self, nodes: Iterable[int]) -> float:
        return sum(self.families.get(j, self.parents[j]).score for j in nodes)

    def reselect(self, j: int) -> bool:
        """Give j the best parents that close no cycle. Returns whether they changed."""
        old = self.parents[j]
        self._set(j, self.families.select(j, old, reach([j], self.children)))
        return self.parents[j] != old

    def reverse(self, i: int, j: int, force: bool = False) -> bool:
        """Turn i -> j round and let both ends choose their parents anew, if that pays.

        Longer paths from i to j are cut at j, or the edge would close a cycle.
        """
        allowed, required = self.families.constraints
        if i not in self.parents[j] or i >= len(self.parents) or not allowed[j, i]:
            return False
        cut = self.parents[j] & reach([i], self.children)
        if any(required[k, j] for k in cut):
            return False
        before, old_i, old_j = self.score([i, j]), self.parents[i], self.parents[j]
        self._set(j, old_j - cut)
        self._set(i, old_i | {j})
        self.families.get(i, old_i | {j}, near=self.families.get(i, old_i))  # a warm start
        self.reselect(i)
        self.reselect(j)
        if force or self.score([i, j]) < before - LEAST_GAIN:
            return True
        self._set(i, old_i)
        self._set(j, old_j)
        return False

    def _set(self, j: int, parents: Parents) -> None:
        for i in parents ^ self.parents[j]:
            self.children[i] ^= {j}
        self.parents[j] = parents

    def mask(self) -> Bools:
        mask = np.zeros((len(self.children), len(self.parents)), dtype=bool)
        for j, parents in enumerate(self.parents):
            mask[list(parents), j] = True
        return mask


def improve(
    table: Table,
    starts: Sequence[Bools],
    constraints: Constraints,
    loss: str,
    penalty: float,
    monitor: Monitor,
) -> Bools:
    """The best m x d DAG that adding, removing and reversing edges reaches from any of `starts`.

    The score is -2 log likelihood plus `penalty` per edge. The table holds the user's own values.
    A missing parent stands at its mean given the rest of its row. Counts that vary more than
    Poisson's law allows get a quasi-likelihood, or chance would pass for edges.
    """
    size = max(int(len(table.rows) * _AMPLE_PENALTY / max(penalty, 1)), _AMPLE_ROWS)
    if size < len(table.rows):
        rows = np.random.default_rng(0).choice(table.rows, size, replace=False)
        table, penalty = replace(table, rows=rows), penalty * size / len(table.rows)
    families = Families(table, constraints, loss, penalty)
    monitor.report("Refining", f"{loss} likelihood")
    while True:
        score, best = min(
            (_descend(_Dag(start, families), monitor) for start in starts), key=itemgetter(0)
        )
        if monitor.expired() or not families.rescale(_Dag(best, families).parents):
            break
    # A node on the wrong side of several neighbours is a trap: turn all its edges outwards.
    for count, j in enumerate(np.argsort(-best.sum(axis=0), kind="stable")[:_KICKS].tolist(), 1):
        if monitor.expired():
            break
        monitor.report("Refining", f"{loss} likelihood, restart {count}")
        dag = _Dag(best, families)
        before = dag.parents.copy()
        for i in sorted(dag.parents[j]):
            dag.reverse(i, j, force=True)
        if (found := _descend(dag, monitor, before))[0] < score - LEAST_GAIN:
            score, best = found
    return best


def _descend(
    dag: _Dag, monitor: Monitor, since: list[Parents] | None = None
) -> tuple[float, Bools]:
    """Try the nodes whose edges differ from `since`, or else all, and so on until none does."""
    d = len(dag.parents)
    while since != dag.parents and not monitor.expired():
        nodes = set(range(d))
        if since is not None:
            changed = [j for j in nodes if since[j] != dag.parents[j]]
            nodes &= set(changed).union(*(since[j] ^ dag.parents[j] for j in changed))
        since = dag.parents.copy()
        for j in sorted(nodes):
            if not monitor.expired():
                dag.reselect(j)
        for i, j in pairs(dag.mask()):
            if (i in nodes or j in nodes) and not monitor.expired():
                dag.reverse(i, j)
    return dag.score(range(d)), dag.mask()
