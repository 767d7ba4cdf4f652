"""Rows that are not alike: false edges from time, groups and surveys, and lags against PCMCI+."""

from harness import main, seeds, timed  # isort: skip

from statistics import mean, median

import numpy as np

import tearless

SEASONS = {"trend": 4, "period": 12}
# Each case has the simulator's options, and the fit's.
CASES = {
    "independent rows": ({}, {}),
    "random walks": ({"persistence": 1}, {}),
    "random walks, lags=2": ({"persistence": 1}, {"lags": 2}),
    "lasting noise (0.7)": ({"persistence": 0.7}, {}),
    "season and drift": (SEASONS, {}),
    "season and drift, lags=3": (SEASONS, {"lags": 3}),
    "season and drift, lags=12": (SEASONS, {"lags": 12}),
    "season and drift, 3 categories": (SEASONS | {"categories": 0.3}, {}),
    "panel of 50": ({"groups": 50}, {"group": "group"}),
    "panel of 50, 3 categories": ({"groups": 50, "categories": 0.3}, {"group": "group"}),
    "panel of 50 with drift, lags=1": ({"groups": 50, "trend": 4}, {"series": "group", "lags": 1}),
    "survey": ({"oversampling": 5}, {"sampling_weights": "weight"}),
}


def _pairs(graph):
    """The pairs of columns that are linked, at any lag."""
    return {frozenset(graph.names[k] for k in e[:2]) for e in graph.links if e.source != e.target}


def false_edges(arguments):
    """10 columns, with no edge and with 10. Target: under 1 false edge, and the true ones kept."""
    for case, (made, told) in CASES.items():
        row = {"case": case}
        for n in 200, 1000:
            false, naive, kept = {0: [], 1: []}, [], []
            for seed, degree in (
                (seed, k) for seed in seeds(arguments.seeds or 10) for k in (0, 1)
            ):
                sim = tearless.simulate(10, n, degree=degree, random_state=seed, **made)
                found, true = _pairs(tearless.learn(sim.data, **told)), _pairs(sim.truth)
                false[degree].append(len(found - true))
                kept += [pair in found for pair in true]
                if not degree and n == 1000:
                    blind = {"independent": True, "model": "linear", "lags": told.get("lags", 0)}
                    naive.append(len(_pairs(tearless.learn(sim.data[sim.names], **blind))))
            row[f"{n} rows: false, no edge"] = float(mean(false[0]))
            row[f"{n}: false, 10 edges"] = float(mean(false[1]))
            row[f"{n}: true kept"] = f"{mean(kept):.0%}"
        yield row | {"1000: false, taken as independent": float(mean(naive))}


def _f1(found, true):
    """Of the links at each lag. Within a step, either direction counts."""
    found, true = (np.concatenate([[np.triu(M[0] | M[0].T)], M[1:]]) for M in (found, true))
    return 2 * (found & true).sum() / (found.sum() + true.sum())


def _layers(graph):
    return np.concatenate([[graph.weights], graph.lagged_weights]) != 0


def lags(arguments):
    """1000 rows, against andrey's PCMCI+. Target: a higher F1, at 5x its speed."""
    import andrey

    def peer(X, depth):
        structure = andrey.pcmciplus(X, tau_max=depth).structure
        marks = np.array([structure.lag(k).to_numpy() for k in range(depth + 1)])
        found = marks.swapaxes(1, 2) == 2  # an arrowhead at the target
        found[0] = marks[0] > 0
        return found

    warm = tearless.simulate(20, lags=2, degree=1, **SEASONS).X
    peer(warm[:, :4], 1), tearless.learn(warm, lags=2), tearless.learn(warm, lags="auto")
    weak = {"degree": 1, "min_weight": 0.3, "max_weight": 0.7}
    for d, depth in (10, 2), (20, 3), (50, 2):
        for case, made in ("plain", {}), ("season and drift", SEASONS):
            runs = []
            for seed in seeds(arguments.seeds or 5):
                sim = tearless.simulate(d, lags=depth, random_state=seed, **weak, **made)
                true, (theirs, slow) = _layers(sim), timed(peer, sim.X, depth)
                ours, quick = timed(tearless.learn, sim.X, lags=depth, n_jobs=1, repeat=3)
                chosen = tearless.learn(sim.X, lags="auto").lags
                runs.append(
                    (_f1(_layers(ours), true), _f1(theirs, true), quick, slow / quick, chosen)
                )
            f1, their_f1, seconds, ratios, chosen = zip(*runs, strict=True)
            yield {
                "d": d,
                "lags": depth,
                "case": case,
                "F1": float(mean(f1)),
                "PCMCI+": float(mean(their_f1)),
                "seconds": median(seconds),
                "times its speed": median(ratios),
                "auto is right": f"{chosen.count(depth)} of {len(chosen)}",
            }


if __name__ == "__main__":
    main(false_edges, lags)
