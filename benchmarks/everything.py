"""Every method and feature through every interface, to show which is slowest. One core."""

from harness import main, seeds, timed  # isort: skip

import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import tearless
from tearless.estimators import GraphEstimator
from tearless.options.fitting import METHODS

SEED = seeds(1)[0]
ESTIMATORS = {each.method: each for each in GraphEstimator.__subclasses__()}


def simulation(d, n=1000, **options):
    return tearless.simulate(d, n, random_state=SEED, **options)


def simulated(d, n=1000, **options):
    return simulation(d, n, **options).data


def standardised(d, n=1000, **options):
    return simulated(d, n, scaling="internal", **options)


def drawn(W, n=1000):
    noise = np.random.default_rng(SEED).normal(size=(n, len(W)))
    return pd.DataFrame(noise @ np.linalg.inv(np.eye(len(W)) - W)).add_prefix("x")


def chain(d):
    return drawn(0.9 * np.eye(d, k=1))


def star(d, inward=False):
    W = np.zeros((d, d))
    W[0, 1:] = 1
    return drawn(W.T if inward else W)


def flag(name, value):
    if isinstance(value, dict):
        value = ",".join(f"{key}={name}" for key in value for name in value[key] or [""])
    return f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")


def interfaces(case, frame, small=None, **options):
    """Seconds through the function, the estimator, and the command line with its start-up.

    `small` is a table and its options to warm up on, if a corner of the frame will not do.
    """
    options["n_jobs"] = 1
    small, its_options = small or (frame.iloc[:200, :18], options)
    tearless.learn(small, **its_options)  # compiles, or loads the kernels
    graph, function = timed(tearless.learn, frame, **options)
    rest = {name.replace("transform", "column_transform"): value for name, value in options.items()}
    _, estimator = timed(ESTIMATORS[rest.pop("method", "notears")](**rest).fit, frame)
    flags = [flag(name, value) for name, value in options.items()]
    with TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder) / "table.csv", index=False)
        command = [sys.executable, "-m", "tearless", "fit", path, *flags]
        _, line = timed(subprocess.run, command, check=True, capture_output=True)
    return {
        "case": case,
        "rows x columns": "{:,} x {:,}".format(*frame.shape),
        "edges": len(graph.links),
        "function, s": function,
        "estimator, s": estimator,
        "command, s": line,
    }


def methods(arguments):
    """Each method, by default and as published, on a small and a larger table."""
    for method in METHODS:
        neural = "mlp" in method or method == "dag-gnn"
        for published in (False, True):
            exact = 12 if published else 22
            larger = (
                exact if method == "exact" else 16 if neural else 100 if "sob" in method else 200
            )
            for d in (8, larger):
                frame = simulated(d, mechanism="mim" if neural or "sob" in method else "linear")
                options = {"method": method} | ({"published": True} if published else {})
                yield interfaces(method + ", published" * published, frame, **options)


def shapes(arguments):
    """The default on awkward tables, and with each feature."""
    cases = [
        ("sparse", partial(simulated, 500), {}),
        ("dense: 10 edges a node", partial(standardised, 100, degree=10), {}),
        ("dense, exponential noise", partial(standardised, 60, degree=10, noise="exponential"), {}),
        ("a hub as the parent of all", partial(star, 500), {}),
        ("a hub as the child of all", partial(star, 200, inward=True), {}),
        ("a long chain", partial(chain, 500), {}),
        ("more columns than rows", partial(simulated, 1000, 50), {}),
        ("many categories", partial(simulated, 100, 2000, categories=0.5), {}),
        ("many levels", partial(simulated, 30, 5000, categories=0.3, levels=25), {}),
        ("10% of cells missing", partial(simulated, 100, missing=0.1), {}),
        ("10% missing, many rows", partial(simulated, 30, 100_000, missing=0.1), {}),
        ("many rows", partial(simulated, 20, 500_000), {}),
        ("many rows, Gumbel noise", partial(simulated, 50, 100_000, noise="gumbel"), {}),
        ("ranks", partial(simulated, 100, 10_000), {"transform": "rank"}),
        ("equal noise", partial(simulated, 300), {"noise": "equal"}),
        ("5 lags", partial(simulated, 100, lags=5), {"lags": 5}),
        ("logistic", partial(simulated, 100, mechanism="logistic"), {"loss": "logistic"}),
        ("Poisson", partial(simulated, 50, mechanism="poisson"), {"loss": "poisson"}),
        ("100 resamples", partial(simulated, 20), {"bootstrap": 100}),
        ("published, unscaled", partial(simulated, 500), {"published": True}),
        ("published, wide", partial(simulated, 200, 30), {"published": True}),
    ]
    for case, make, options in cases:
        yield interfaces(case, make(), **options)


def experiments(known, conditions=10, **size):
    screen = simulation(conditions=conditions, **size)
    return screen.data, {"condition": "condition"} | ({"targets": screen.targets} if known else {})


def panel(groups=50, **size):
    return simulated(groups=groups, **size), {"group": "group"}


def counted(**size):
    frame = simulated(**size)
    counts = 1 + np.random.default_rng(SEED).binomial(1, 0.02, len(frame))
    return frame.assign(count=counts), {"frequencies": "count"}


def survey(**size):
    return simulated(oversampling=5, **size), {"sampling_weights": "weight"}


def seasons(**size):
    frame = simulated(trend=4, period=12, **size)
    return frame.assign(step=np.arange(len(frame))), {"time": "step"}


def lagged(groups=0, **size):
    frame = simulated(lags=2, groups=groups, degree=1, **size)
    return frame, {"lags": "auto"} | ({"series": "group"} if groups else {})


def plain(**size):
    return simulated(**size), {}


def confounded(**size):
    frame = simulated(**size)
    return frame.drop(columns=frame.columns[::10]), {"hidden": True}


def covariance(n, **size):
    return simulated(n=n, **size).cov(), {"sample_size": n}


USUAL = {"d": 50, "n": 5000}
NUMBERS = {"usual": {}, "10x rows": {"n": 50_000}, "10x columns": {"d": 500}}
SIZES = NUMBERS | {
    "3 levels": {"categories": 0.2},
    "26 levels": {"categories": 0.2, "levels": 26},
}
# Each feature makes a table and its options, at each of its sizes.
FEATURES = {
    "plain": (plain, SIZES),
    "condition": (partial(experiments, False), SIZES | {"10x conditions": {"conditions": 100}}),
    "targets": (partial(experiments, True), SIZES | {"10x conditions": {"conditions": 100}}),
    "group": (panel, SIZES | {"10x groups": {"groups": 500}}),
    "frequencies": (counted, SIZES),
    "sampling_weights": (survey, SIZES),
    "time": (seasons, SIZES),
    "lags=auto": (lagged, NUMBERS | {"10 series": {"groups": 10}, "100 series": {"groups": 100}}),
    "hidden": (confounded, SIZES),
    "sample_size": (covariance, NUMBERS),
}


def feature_cases():
    for feature, (make, sizes) in FEATURES.items():
        for name, size in sizes.items():
            yield f"{feature}, {name}", partial(make, **USUAL | size)


def features(arguments):
    """Each feature on 5,000 rows of 50 columns, and at ten times each of its dimensions."""
    for case, make in feature_cases():
        frame, options = make()
        yield interfaces(case, frame, make(d=20, n=1000), **options)


def uses(graph, frame, folder):
    """What a user does with a graph. It asks about the edge whose cause has most causes."""
    links = [edge for edge in graph.links if edge.reason and not edge.lag]
    causes = Counter(edge.target for edge in links)
    cause, outcome = graph.labels(max(links, key=lambda edge: causes[edge.source]))
    value, saved = frame[cause].iloc[0], folder / "graph.json"
    return {
        "effect": partial(graph.effect, cause, outcome),
        "query": partial(graph.query, cause, {outcome: frame[outcome].iloc[0]}),
        "query, do": partial(graph.query, outcome, do={cause: value}),
        "predict": partial(graph.predict, frame, cause),
        "check": graph.check,
        "save": partial(graph.save, saved),
        "load": partial(tearless.load, saved),
        "report": partial(graph.save, folder / "report.html"),
    }


def seconds_of(use):
    try:
        return timed(use)[1]
    except tearless.InputError:
        return "refused"


def questions(arguments):
    """Seconds for each use of the graphs of `features`."""
    for case, make in feature_cases():
        frame, options = make()
        graph, fit = timed(tearless.learn, frame, n_jobs=1, **options)
        with TemporaryDirectory() as folder:
            asked = uses(graph, frame, Path(folder))
            for use in asked.values() if case == "plain, usual" else ():
                use()  # imports what it needs
            yield {"case": case, "fit": fit} | {name: seconds_of(asked[name]) for name in asked}


if __name__ == "__main__":
    main(methods, shapes, features, questions)
