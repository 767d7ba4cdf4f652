"""Published NOTEARS against gCastle, the authors' stored answers and a dense prototype."""

from harness import main, seeds, timed  # isort: skip

import csv
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from statistics import median

import numpy as np
from peers import gcastle, race

import tearless


@cache
def theirs(d, seed, loss="l2", lambda1=0.1):
    truth = tearless.simulate(d, mechanism="linear" if loss == "l2" else loss, random_state=seed)
    return truth, *timed(gcastle, "Notears", truth.X, lambda1=lambda1, loss_type=loss)


def speed(arguments):
    """ER2, n = 1000, λ = 0.1, against gCastle's Notears."""
    for d, count in [(20, 5), (50, 3), (100, 1)]:
        runs = [theirs(d, seed) for seed in seeds(arguments.seeds or count)]
        yield {"case": f"d = {d}"} | race(runs, "10,000x")
        if d == 50:
            yield {"case": "d = 50, pqn"} | race(runs, "20x", solver="pqn")
    runs = [theirs(50, seed, "logistic") for seed in seeds(arguments.seeds or 3)]
    yield {"case": "d = 50, logistic"} | race(runs, "100x", loss="logistic")


def reference(arguments):
    """Against the authors' stored answers (--reference)."""
    if not arguments.reference:
        return
    excess, ours, authors = [], 0, 0
    for row in csv.DictReader((arguments.reference / "index.csv").read_text().splitlines()):
        case = np.load(arguments.reference / f"{row['case']}.npz")
        options = {"lambda1": float(row["lambda1"]), "loss": row["loss"]}
        graph = tearless.learn(case["X"], published=True, **options)
        excess.append(100 * (graph.report.score / float(row["score"]) - 1))
        ours += tearless.compare(graph.weights, case["W_true"]).shd
        authors += int(row["shd"])
    yield {
        "cases": len(excess),
        "F above theirs, %: median (target 0.5)": median(excess),
        "best": min(excess),
        "worst": max(excess),
        "total SHD": ours,
        "theirs": authors,
        "ratio (target 1.1)": ours / authors,
    }


def _large(seed, n_jobs):
    X = tearless.simulate(1000, scaling="standardize", random_state=seed).X
    tearless.learn(X[:, :5], published=True)
    graph, seconds = timed(tearless.learn, X, published=True, n_jobs=n_jobs)
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return seconds, graph.report.score, peak / 2**20


def large(arguments):
    """d = 1000, standardised, on one thread and on two."""
    for seed in seeds(arguments.seeds or 1):
        # A process of its own shows the fit's memory and nothing else's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            one, F, memory = pool.submit(_large, seed, 1).result()
            two, *_ = pool.submit(_large, seed, 2).result()
        row = {"seconds": one, "F": F, "GiB (target 1)": memory}
        row["two threads (target 1.6x)"] = one / two
        yield row


def threading(arguments):
    """Default threading against one thread. It must never be slower."""
    for d in (10, 20, 50, 100, 200):
        X = tearless.simulate(d, random_state=seeds(1)[0]).X
        times = {None: [], 1: []}
        for n_jobs in [None, 1] * max(5, 600 // d):
            times[n_jobs].append(timed(tearless.learn, X, published=True, n_jobs=n_jobs)[1])
        default, one = (1000 * median(each) for each in times.values())
        yield {"d": d, "one thread, ms": one, "default, ms": default, "ratio": one / default}


if __name__ == "__main__":
    main(speed, reference, large, threading)
