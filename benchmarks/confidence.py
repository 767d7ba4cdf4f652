"""The bootstrap: what it costs, and whether its supports and intervals mean what they say."""

from statistics import median

from harness import main, seeds, timed

import tearless

RESAMPLES = 200


def speed(arguments):
    """200 resamples at d = 50 (ER2, n = 1000), the whole `learn` call, its helper process warm"""
    rows = []
    for seed in seeds(arguments.seeds or 10):
        X = tearless.simulate(50, variances="unequal", scaling="standardize", random_state=seed).X
        tearless.learn(X, bootstrap=RESAMPLES // 2, n_jobs=2)  # Compiles, and starts the helper.
        _, fit = timed(tearless.learn, X, n_jobs=1, repeat=9)
        one, two = (timed(tearless.learn, X, bootstrap=RESAMPLES, n_jobs=k)[1] for k in (1, 2))
        rows.append((fit, one, two, two / fit, one / two))
    fit, one, two, cost, gain = map(median, zip(*rows, strict=True))
    yield {"what": "one fit, seconds", "figure": fit, "target": ""}
    yield {"what": "one worker, seconds", "figure": one, "target": ""}
    yield {"what": "two workers, seconds", "figure": two, "target": ""}
    yield {"what": "two workers against one fit", "figure": cost, "target": "at most 120"}
    yield {"what": "one worker against two", "figure": gain, "target": "at least 1.7"}


CASES = {
    "ER2, d = 20": {},
    "ER2, d = 50": {"d": 50},
    "SF4, d = 20": {"graph": "sf", "degree": 4},
    "n = 200": {"n": 200},
    "weights from 0.1 to 0.5": {"min_weight": 0.1, "max_weight": 0.5},
    "exponential noise": {"noise": "exponential"},
    "10% of the cells missing": {"missing": 0.1, "d": 10},
    "one lag": {"lags": 1, "d": 10},
}


def calibration(arguments):
    """200 resamples; d = 20, ER2, n = 1000 and unequal Gaussian noise unless stated"""
    for name, case in CASES.items():
        sure, covered, covered_either_way = [], [], []
        for seed in seeds(arguments.seeds or 10):
            simulation = tearless.simulate(
                **{"d": 20} | case, variances="unequal", random_state=seed
            )
            truth = [simulation.weights, *simulation.lagged_weights]
            graph = tearless.learn(simulation.X, lags=len(truth) - 1, bootstrap=RESAMPLES)
            for edge in graph.links + graph.missed_links:
                W, (support, *_, low, high) = truth[edge.lag], edge.confidence
                weight = W[edge.source, edge.target]
                is_link = bool(weight or (not edge.lag and W[edge.target, edge.source]))
                inside = bool(weight and low is not None and low <= weight <= high)
                sure += [is_link] * (support > 0.9)
                covered += [inside] * bool(weight)
                covered_either_way += [inside] * is_link
        yield {
            "data": name,
            "links with support above 0.9": len(sure),
            "of them true, % (target 95 or more)": 100 * sum(sure) / len(sure),
            "true edges": len(covered),
            "covered, % (target 90 to 98)": 100 * sum(covered) / len(covered),
            "with reversed edges as misses, %": 100 * sum(covered) / len(covered_either_way),
        }


if __name__ == "__main__":
    main(speed, calibration)
