"""Each edge's probabilities, the arrows that are too doubtful to draw, and the likely links."""

import numpy as np

from tearless.arrays import Bools
from tearless.dag.record import Edge
from tearless.model import estimate
from tearless.papers.task import Task
from tearless.posterior import edge_probabilities
from tearless.search.effort import Refined

SURE = 0.95  # the probability that a direction needs
LIKELY = 0.25  # and that of a link, to be listed though the graph lacks it

Edges = tuple[Edge, ...]


def with_doubt(task: Task, found: Refined, links: Edges) -> tuple[Edges, Edges]:
    """The `links` with their probabilities, and the likely links that the best DAG lacks."""
    options, d, dag = task.options, found.parents.shape[1], found.parents
    if task.monitor.expired():
        return links, ()
    task.monitor.report("Weighing the edges")
    if len(links) == dag.sum():  # Orienting may have turned some.
        dag = np.zeros_like(dag)
        for edge in links:
            dag[edge.lag * d + edge.source, edge.target] = True
    seed, fit_prior = options.random_state, options.penalty is None
    arrows = edge_probabilities(found.scores, dag, seed, task.monitor, fit_prior)

    def rated(edge: Edge) -> Edge:
        i, j = edge.lag * d + edge.source, edge.target
        link = arrows.get((i, j), 0.0) + arrows.get((j, i), 0.0)
        forward = arrows.get((i, j), 0.0) / link if link else 1.0 if edge.lag else 0.5
        if edge.reason == "non-gaussian" and j not in found.scores.own:
            forward = max(forward, SURE)  # That evidence is no part of a posterior over lines.
        return edge._replace(
            reason=edge.reason if forward >= SURE else None,
            probability=round(min(link, 1.0), 4),
            direction_probability=round(forward, 4),
        )

    likely = [
        (i, j)
        for (i, j), p in sorted(arrows.items())
        if p + (back := arrows.get((j, i), 0.0)) >= LIKELY and (p, j) > (back, i)
        if not (dag[i, j] or (i < d and dag[j, i]))
    ]
    missed = map(rated, _weighed(task, dag, likely))
    return tuple(map(rated, links)), tuple(sorted(missed, key=lambda e: -(e.probability or 0)))


def _weighed(task: Task, dag: Bools, arrows: list[tuple[int, int]]) -> Edges:
    """These arrows as edges, with the weights that they would have beside the DAG's."""
    if not arrows:
        return ()
    others = [(i, j) for j in {j for _, j in arrows} for i in np.flatnonzero(dag[:, j]).tolist()]
    edges = estimate(task.table, dict.fromkeys(arrows + others), task.options.loss)[0]
    return tuple(e._replace(reason="time") if e.lag else e for e in edges[: len(arrows)])
