"""Hidden factors, false alarms, and partial ancestral graphs beside andrey's GFCI."""

from harness import main, seeds

# isort: split
import time

import numpy as np
import pandas as pd
from awkward import KINDS, standard, table

import tearless
from tearless.dag.equivalence import pairs, topological_order

MARKS = {"-": 1, "<": 2, ">": 2, "o": 3}  # andrey's code


def learn(frame, **options):
    return tearless.learn(frame, n_jobs=1, **options)


def timed(function, *args, **kwargs):
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def confounded(d, seed, loadings, degree=2, sizes=(0.5, 1.5), n=1000):
    """Standardised columns over a random DAG, with hidden causes. Also the true weights."""
    rng = np.random.default_rng(seed)
    edges = tearless.simulate(d, 10, degree=degree, random_state=seed).weights != 0
    W = edges * rng.uniform(*sizes, (d, d)) * rng.choice([-1, 1], (d, d))
    G = loadings(rng)
    X = rng.normal(size=(n, len(G))) @ G + rng.normal(size=(n, d)) * rng.uniform(0.5, 1.2, d)
    for j in topological_order(d, pairs(edges)):
        X[:, j] += X @ W[:, j]
        W[:, j] /= X[:, j].std()
        X[:, j] = standard(X[:, j])
    return pd.DataFrame(X).add_prefix("x"), W


def with_factors(d, seed):
    return confounded(d, seed, lambda rng: 0.6 * rng.normal(size=(3, d)))


def wrong(graph, truth):
    found = tearless.compare(graph, truth)
    return found.extra + found.missing + found.reversed


def factors(arguments):
    """three factors of all columns, 2 d edges, 1000 rows: extra, missing and backward edges"""
    forms = {
        "numbers": lambda F: F,
        "five-point ratings": lambda F: F.apply(np.digitize, bins=[-1.2, -0.4, 0.4, 1.2]) + 1,
        "a tenth missing": lambda F: F.mask(np.random.default_rng(0).random(F.shape) < 0.1),
    }
    learn(with_factors(30, 0)[0])
    cases = [(20, "numbers", 10), (30, "numbers", 5), (50, "numbers", 5), (100, "numbers", 3)]
    for d, form, count in cases + [(50, form, 3) for form in list(forms)[1:]]:
        runs = []
        for seed in seeds(arguments.seeds or count):
            frame, W = with_factors(d, seed)
            graph, seconds = timed(learn, forms[form](frame))
            runs.append([wrong(graph, W), graph.factors.shape[1], seconds])
        errors, ranks, seconds = np.transpose(runs)
        yield {"columns": d, "cells": form, "tables": len(runs), "wrong": errors.mean()} | {
            "factors found": " ".join(f"{rank:.0f}" for rank in ranks),
            "seconds": seconds.mean(),
        }


def wide(arguments):
    """1000 columns with three factors, against the same graph without them"""
    learn(with_factors(300, 0)[0])
    for seed in seeds(arguments.seeds or 3):
        frame, W = with_factors(1000, seed)
        graph, seconds = timed(learn, frame)
        plain = timed(learn, confounded(1000, seed, lambda _: np.zeros((0, 1000)))[0])[1]
        found = {"factors found": graph.factors.shape[1], "wrong": wrong(graph, W)}
        yield found | {"seconds": seconds, "without": plain, "ratio (target 6)": seconds / plain}


def effects(arguments):
    """50 columns and three factors: how often the 95% interval holds the true total effect"""
    held = []
    for seed in seeds(arguments.seeds or 5):
        frame, W = with_factors(50, seed)
        graph, total = learn(frame), np.linalg.inv(np.eye(50) - W)
        for i, j in np.argwhere(W)[::3]:
            low, high = graph.effect(f"x{i}", f"x{j}").interval
            held.append(low <= total[i, j] <= high)
    yield {"effects": len(held), "coverage": float(np.mean(held))}


def false_alarms(arguments):
    """tables without hidden causes: how many get a factor, and how many a hidden link"""

    def hub(seed, effect):
        X = np.random.default_rng(seed).normal(size=(1000, 20))
        X[:, 2:] += np.outer(effect(X[:, 0], X[:, 1]), np.linspace(0.5, 1.5, 18))
        return X

    def lines(d, degree, sizes=(0.5, 1.5)):
        return lambda seed: confounded(d, seed, lambda _: np.zeros((0, d)), degree, sizes)[0]

    makers = {
        "lines, 6 columns": (lines(6, 1), 100),
        "lines, 20 columns": (lines(20, 2), 100),
        "weak lines, 30 columns": (lines(30, 2, (0.1, 0.6)), 30),
        "dense: 10 columns, 30 edges": (lines(10, 3), 20),
        "dense: 20 columns, 80 edges": (lines(20, 4), 10),
        "a measured hub": (lambda seed: hub(seed, lambda a, _: a), 20),
        "a curved hub": (lambda seed: hub(seed, lambda a, _: np.tanh(2 * a)), 5),
    }
    for kind in KINDS[1:]:
        makers[kind] = (lambda seed, kind=kind: table(kind, 20, 1000, seed)[0], 5)
    for name, (make, count) in makers.items():
        graphs = [learn(make(seed)) for seed in seeds(arguments.seeds or count)]
        yield {"table": name, "tables": len(graphs)} | {
            "a factor": sum(not graph.factors.empty for graph in graphs),
            "a hidden link": sum(bool(graph.hidden_links) for graph in graphs),
        }


def ancestral(arguments):
    """30 columns, six hidden causes of two each, 1000 rows: claims that one causes another"""
    import andrey

    def pairs(rng):
        G = np.zeros((6, 30))
        for row in G:
            row[rng.choice(30, 2, replace=False)] = rng.uniform(0.5, 1.5, 2) * rng.choice(
                [-1, 1], 2
            )
        return G

    def ours(frame):
        M = np.zeros((30, 30), int)
        for edge in learn(frame, hidden=True).all_links:
            M[edge[:2]], M[edge[1::-1]] = MARKS[edge.marks[0]], MARKS[edge.marks[2]]
        return M

    def gfci(frame):
        return andrey.gfci(frame, alpha=0.01).structure.to_numpy()

    for degree, sizes in (2, (0.5, 1.5)), (1, (0.5, 1.5)), (2, (0.2, 0.8)):
        tables = [confounded(30, s, pairs, degree, sizes) for s in seeds(arguments.seeds or 30)]
        for method in ours, gfci:
            method(tables[0][0])
            runs = []
            for frame, W in tables:
                M, seconds = timed(method, frame)
                claims, causes = (M == 1) & (M.T == 2), np.linalg.inv(np.eye(30) - (W != 0)) > 0.5
                runs.append([(claims & causes).sum(), (claims & ~causes).sum(), seconds])
            means = dict(zip(["true", "false", "seconds"], np.mean(runs, 0).tolist(), strict=True))
            yield {"edges": 30 * degree, "weights": sizes, "method": method.__name__, **means}


def real(arguments):
    """public tables that have factors; needs --data"""
    if arguments.data is None:
        return
    for name, options in ("finance", {"lags": 1}), ("sachs", {}), ("sachs", {"independent": True}):
        folder = arguments.data / name
        data, truth = pd.read_csv(next(folder.glob("data.csv*"))), pd.read_csv(folder / "truth.csv")
        graph, seconds = timed(learn, data, **options)
        if name == "finance":
            lagged = graph.edges.query("lag > 0")
            both = len(lagged.merge(truth, on=["source", "target", "lag"]))
            measure, value = "F1 of lagged edges", 2 * both / (len(lagged) + len(truth))
        else:
            measure, value = "SHD between CPDAGs", tearless.compare(graph, truth).cpdag_shd
        yield {
            "data": name,
            "options": options,
            "factors": graph.factors.shape[1],
            "measure": measure,
        } | {
            "value": value,
            "seconds": seconds,
        }


if __name__ == "__main__":
    main(factors, wide, effects, false_alarms, ancestral, real)
