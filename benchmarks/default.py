"""The default, `tearless.learn(data)`, beside FLOP, the exact optimum and the true graph."""

import csv
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from harness import main, peak_gib, seeds, timed

# isort: split
import flopsearch
import numpy as np

import tearless
from tearless.dag.metrics import compare
from tearless.io.tables.reading import read_table
from tearless.monitor import Monitor
from tearless.options import ReadOptions
from tearless.scores.gaussian import Gaussian
from tearless.scores.score import Scores
from tearless.search import starts
from tearless.search.effort import Effort
from tearless.search.refine import refine
from tearless.search.search import Search
from tearless.table.constraints import Constraints
from tearless.table.table import standardized

GRAPHS = {"ER2": ("er", 2), "ER4": ("er", 4), "SF4": ("sf", 4)}
# Which default was chosen with a set in view.
USED_IN_CHOOSING = dict.fromkeys(["sachs", "light-tunnel"], "the floor") | dict.fromkeys(
    ["ecoli70", "magic-niab", "netsim-sim3"], "the penalty"
)
MEASURED = ["sachs", "sachs-observational", "light-tunnel", "netsim-sim3"]
NETWORKS = ["ecoli70", "magic-niab"]


def simulated(name, d, seed, **options):
    graph, degree = GRAPHS[name]
    options = {"variances": "unequal", "scaling": "standardize"} | options
    return tearless.simulate(d, 1000, graph=graph, degree=degree, random_state=seed, **options)


def learn(X, **options):
    return tearless.learn(X, n_jobs=1, **options)


def warm_up():
    for d in 8, 30:
        learn(simulated("ER2", d, 0).X)


def errors(estimate, truth):
    return compare(estimate, truth).cpdag_shd


def flop(arguments):
    """Errors between CPDAGs (total) and seconds (mean), beside FLOP with 20 restarts."""
    warm_up()
    for d in 50, 100:
        for name in GRAPHS:
            runs = []
            for seed in seeds(arguments.seeds or 30):
                case = simulated(name, d, seed)
                ours, our_time = timed(learn, case.X)
                theirs, their_time = timed(flopsearch.flop, case.X, 2.0, restarts=20)
                runs.append([errors(ours, case), errors(theirs, case), our_time, their_time])
            total = np.sum(runs, axis=0)
            yield {
                "graph": name,
                "d": d,
                "errors": int(total[0]),
                "FLOP's errors": int(total[1]),
                "seconds": total[2] / len(runs),
                "FLOP's seconds": total[3] / len(runs),
                "speed": f"{total[3] / total[2]:.1f}x",
                "target": "no more errors; 8x (aim 20x)",
            }


def thousand(arguments):
    """ER2 at d = 1000, beside FLOP without restarts. Means of errors and seconds."""
    warm_up()
    runs = []
    for seed in seeds(arguments.seeds or 3):
        case = simulated("ER2", 1000, seed)
        ours, seconds = timed(learn, case.X)
        runs.append([(errors(ours, case), seconds)])
        for penalty in 2.0, ours.report.settings["penalty"]:
            theirs, seconds = timed(flopsearch.flop, case.X, penalty, restarts=0)
            runs[-1].append((errors(theirs, case), seconds))
    means = np.mean(runs, axis=0)
    names = {
        "tearless": "",
        "FLOP, its recommended penalty": "errors 0.5x at most; speed 2x",
        "FLOP, our penalty": "errors 1.1x at most; speed 2x",
    }
    for (name, target), (wrong, seconds) in zip(names.items(), means, strict=True):
        yield {
            "method": name,
            "errors": wrong,
            "seconds": seconds,
            "our errors": f"{means[0, 0] / wrong:.2f}x",
            "our speed": f"{seconds / means[0, 1]:.1f}x",
            "target": target,
        }


def optimum(arguments):
    """Runs that reach the exact optimum. Up to 16 columns the default itself enumerates."""
    for d, count in (12, 40), (20, 10):
        for name in GRAPHS:
            hits = []
            for seed in seeds(arguments.seeds or count):
                X = simulated(name, d, seed).X
                best = learn(X, method="exact").report.score + 1e-3
                hits.append([learn(X, restarts=r).report.score < best for r in (None, 20)])
            default, search = np.mean(hits, axis=0)
            yield {
                "graph": name,
                "d": d,
                "runs": len(hits),
                "default": f"{default:.0%}",
                "order search, restarts=20": f"{search:.0%}",
                "target": "95%" if d == 12 else "",
            }


def equal(arguments):
    """noise="equal" on unscaled data, d = 100."""
    warm_up()
    for name in GRAPHS:
        runs = []
        for seed in seeds(arguments.seeds or 10):
            case = simulated(name, 100, seed, variances="equal", scaling=None)
            graph, seconds = timed(learn, case.X, noise="equal")
            runs.append((compare(graph, case).shd, seconds))
        shd, seconds = np.mean(runs, axis=0)
        yield {"graph": name, "mean SHD": shd, "seconds": seconds, "target": "SHD 2 at most"}


NOISES = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "coins": lambda rng, shape: rng.integers(2, size=shape),
    "rare events": lambda rng, shape: rng.random(shape) < 0.15,
    "counts": lambda rng, shape: rng.poisson(1, shape),
}


def noise(arguments):
    """Mean false edges among 30 independent columns. The target is under one."""
    for name, draw in NOISES.items():
        row = {"noise": name}
        for n in 5, 8, 12, 20, 100:
            generators = map(np.random.default_rng, seeds(arguments.seeds or 30))
            edges = [len(learn(1.0 * draw(rng, (n, 30))).links) for rng in generators]
            row[f"n = {n}"] = np.mean(edges)
        yield row


def _alone(d):
    warm_up()
    learn(simulated("ER2", 300, 0).X)
    case = simulated("ER2", d, seeds(1)[0])
    X, truth = case.X, case.truth
    del case  # Its d x d weights are not the fit's memory.
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
    graph, seconds = timed(learn, X)
    return seconds, peak_gib(), errors(graph, truth)


def _score(X):
    moments = standardized(read_table(X, ReadOptions(), as_published=True)).moments
    return Gaussian.of(moments, Constraints.none(moments.d, moments.d))


def _grown(sizes):
    for d in sizes:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak, wrong = pool.submit(_alone, d).result()
        yield {"d": d, "errors": wrong, "seconds": seconds, "peak GiB": peak}


def growth(arguments):
    """ER2 as d grows, each size in a process of its own. Target: 4000 at 10 times 1000."""
    return _grown([400, 1000, 4000])


def limit(arguments):
    """The most columns that are accepted. Target: under 16 GiB."""
    return _grown([20_000])


def threads(arguments):
    """ER2 on two threads against one: the search alone (target 1.6x), and the whole fit."""
    learn(simulated("ER2", 300, 0).X)
    for d, count in (1000, 5), (4000, 1):
        seconds, same = np.zeros((2, 2)), True
        for seed in seeds(arguments.seeds or count):
            X = simulated("ER2", d, seed).X
            scores, start = Scores(_score(X)), starts.from_weights(learn(X).report.raw_weights)
            graphs = []
            for k in range(2):
                seconds[0, k] += timed(refine, scores, [start], Effort(Monitor(), n_jobs=k + 1))[1]
                graph, whole = timed(tearless.learn, X, n_jobs=k + 1)
                seconds[1, k] += whole
                graphs.append(graph.links)
            same &= graphs[0] == graphs[1]
        search, whole = seconds[:, 0] / seconds[:, 1]
        yield {"d": d, "the search": search, "the whole fit": whole, "the same graph": same}


def _rows(path):
    with path.open() as file:
        return list(csv.reader(file))


def _public(folder):
    """A data set and its true weights. A network's 1000 rows are drawn from its parameters."""
    if folder.name in NETWORKS:
        nodes = _rows(folder / "nodes.csv")[1:]
        names = [node[0] for node in nodes]
    else:
        names, *cells = _rows(folder / "data.csv")
    W = np.zeros((len(names), len(names)))
    for source, target, *weight in _rows(folder / "truth.csv")[1:]:
        W[names.index(source), names.index(target)] = weight[0] if weight else 1
    if folder.name in MEASURED:
        return np.array(cells, float), W
    mean, variance = np.array([node[1:] for node in nodes], float).T
    noise = np.random.default_rng(seeds(1)[0]).normal(mean, variance**0.5, (1000, len(W)))
    return noise @ np.linalg.inv(np.eye(len(W)) - W), W


def real(arguments):
    """Errors between CPDAGs on the public sets. FLOP has 50 restarts. Needs --data."""
    if arguments.data is None:
        return
    totals = dict.fromkeys(["empty graph", "published NOTEARS", "FLOP", "tearless"], 0)
    for name in NETWORKS + MEASURED:
        X, W = _public(arguments.data / name)
        graphs = 0 * W, learn(X, published=True), flopsearch.flop(X, 2.0, restarts=50), learn(X)
        row = {method: errors(graph, W) for method, graph in zip(totals, graphs, strict=True)}
        totals = {method: totals[method] + row[method] for method in totals}
        yield {"data": name, **row} | {
            "target": f"{1.1 * min(row['FLOP'], row['published NOTEARS']):.1f} at most",
            "had a part in the defaults": USED_IN_CHOOSING.get(name, "no"),
        }
    yield {"data": "total", **totals, "target": "fewer than both", "had a part in the defaults": ""}


def _stages(X):
    """Each stage's graph, and its seconds where it stands alone."""
    graph, seconds = timed(learn, X)
    weights, d = graph.report.raw_weights, X.shape[1]
    score = _score(X)

    def descent(start):
        search = Search(Scores(score), 1.0, np.random.default_rng(0), Monitor())
        search.descend(start)
        return search.position.support

    alone, alone_seconds = timed(refine, Scores(score), [], Effort(Monitor()))
    graphs = {
        "empty graph": np.zeros((d, d)),
        "published NOTEARS": learn(X, published=True),
        "one descent from NOTEARS": descent(starts.from_weights(weights)),
        "one descent from the greedy order": descent(starts.greedy(score)[0]),
        "refinement without NOTEARS": alone.parents,
        "default": graph,
    }
    return graphs, {"seconds, refinement alone": alone_seconds, "seconds, default": seconds}


def stages(arguments):
    """What each stage adds: mean errors between CPDAGs at d = 100."""
    warm_up()
    for scaling in "standardize", "internal":
        for name in GRAPHS:
            runs = []
            for seed in seeds(arguments.seeds or 10):
                case = simulated(name, 100, seed, scaling=scaling)
                graphs, seconds = _stages(case.X)
                runs.append({stage: errors(each, case) for stage, each in graphs.items()} | seconds)
            means = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
            yield {"graph": name, "scaling": scaling, **means}


if __name__ == "__main__":
    main(flop, thousand, optimum, equal, noise, growth, limit, threads, real, stages)
