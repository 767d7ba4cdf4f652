"""Every method and feature through every interface, to show which is slowest. One core."""

from harness import main, seeds, timed  # isort: skip

import subprocess
import sys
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


def simulated(d, n=1000, **options):
    return tearless.simulate(d, n, random_state=SEED, **options).data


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


def interfaces(case, frame, **options):
    """Seconds through the function, the estimator, and the command line with its start-up."""
    options["n_jobs"] = 1
    tearless.learn(frame.iloc[:200, :18], **options)  # compiles, or loads the kernels
    graph, function = timed(tearless.learn, frame, **options)
    rest = {name.replace("transform", "column_transform"): value for name, value in options.items()}
    _, estimator = timed(ESTIMATORS[rest.pop("method", "notears")](**rest).fit, frame)
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]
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


if __name__ == "__main__":
    main(methods, shapes)
