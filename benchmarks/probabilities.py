"""Edge probabilities on tables with weak effects: backward arrows, calibration and Brier score."""

from harness import main, seeds

# isort: split
import numpy as np
from awkward import table

import tearless
from tearless.dag.members import pattern_of

BINS = [0.25, 0.5, 0.7, 0.9]


def weak(d, n, seed):
    case = tearless.simulate(d, n, min_weight=0.1, max_weight=0.6, random_state=seed)
    return case.X, case.weights != 0


def arrows(arguments):
    """weights from 0.1 to 0.6; of the arrows on true links, the share that point backwards"""
    for d, n, target in (
        (30, 200, "5%; 60%"),
        (30, 1000, "2%; 80%"),
        (12, 200, "12%"),
        (12, 1000, "2%"),
    ):
        counts = np.zeros((2, 2))
        for seed in seeds(arguments.seeds or 1200 // d):
            X, true = weak(d, n, seed)
            graph = tearless.learn(X, n_jobs=1)
            drawn = [edge[:2] for edge in graph.links if edge.reason]
            for row, each in zip(counts, (pattern_of(graph).directed(), drawn), strict=True):
                row += sum(true[i, j] for i, j in each), sum(true[j, i] for i, j in each)
        before, after = counts[:, 1] / counts.sum(axis=1)
        yield {
            "columns": d,
            "rows": n,
            "in the best DAG's class": f"{before:.1%}",
            "as drawn": f"{after:.1%}",
            "right arrows kept": f"{counts[1, 0] / counts[0, 0]:.0%}",
            "target": target,
        }


def calibration(arguments):
    """stated probability / true share (count), for the listed edges and missed links"""
    tables = {
        "weak lines, 30 x 200": lambda seed: weak(30, 200, seed),
        "weak lines, 30 x 1000": lambda seed: weak(30, 1000, seed),
        "weak lines, 12 x 200": lambda seed: weak(12, 200, seed),
        "curves, 12 x 150": lambda seed: table("gentle curves", 12, 150, seed),
        "mixed, 15 x 200": lambda seed: table("mixed", 15, 200, seed),
    }
    for name, make in tables.items():
        links, ways = [], []
        for seed in seeds(arguments.seeds or 40):
            data, true = make(seed)
            graph = tearless.learn(data, n_jobs=1)
            place = [int(column[1:]) for column in graph.names]
            for edge in graph.links + graph.missed_links:
                i, j = place[edge.source], place[edge.target]
                links.append((edge.probability, true[i, j] or true[j, i]))
                if links[-1][1]:
                    p = edge.direction_probability
                    ways.append((p, true[i, j]) if p >= 0.5 else (1 - p, true[j, i]))
        for what, pairs in ("link", np.array(links)), ("direction", np.array(ways)):
            row = {"table": name, "of": what}
            for k, low in enumerate(BINS, 1):
                part = pairs[np.digitize(pairs[:, 0], BINS) == k]
                means = "{:.2f} / {:.2f}".format(*part.mean(axis=0)) if len(part) else ""
                row[f"from {low}"] = means and f"{means} ({len(part)})"
            yield row


def brier(arguments):
    """Brier score of the links, summed over all pairs, beside the support of 50 resamples"""
    for d, n in (12, 200), (12, 1000), (30, 200):
        totals = np.zeros(2)
        for seed in seeds(arguments.seeds or 10):
            X, true = weak(d, n, seed)
            graph, stated = tearless.learn(X, bootstrap=50, n_jobs=1), np.zeros((2, d, d))
            for edge in graph.links + graph.missed_links:
                stated[:, edge.source, edge.target] = edge.probability or 0, edge.confidence.support
            totals += (
                np.square(stated + stated.transpose(0, 2, 1) - (true | true.T)).sum((1, 2)) / 2
            )
        ratio = totals[0] / totals[1]
        yield {
            "columns": d,
            "rows": n,
            "posterior": totals[0],
            "bootstrap": totals[1],
            "ratio": ratio,
            "target": 0.6,
        }


if __name__ == "__main__":
    main(arrows, calibration, brier)
