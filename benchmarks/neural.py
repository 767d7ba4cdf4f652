"""The neural methods beside gCastle and dagma. Nearly all of the time goes to the peers.

Edges are counted as each program returns them, so a peer's cycle costs it nothing extra.
"""

import logging
import os
from functools import partial
from math import isnan, nan

from harness import FIRST_SEED, main, seeds, timed

os.environ["TQDM_DISABLE"] = "1"

import numpy as np
import torch

import tearless

NEURAL = ("notears-mlp", "dagma-mlp", "dag-gnn")
NONLINEAR = ("notears-sobolev", *NEURAL)
MECHANISMS = ("mlp", "mim", "gp", "additive")
GPU_CASES = [(True, 10, 1000), (True, 20, 20_000), (False, 10, 1000), (False, 100, 2000)]


def castle(learner, **options):
    def run(X):
        from castle import algorithms

        torch.manual_seed(0)
        model = getattr(algorithms, learner)(**options)
        model.learn(X.copy())
        return np.asarray(model.causal_matrix), nan

    return run


def castle_mlp(X):
    """The steps of its `learn`, taken here to keep the network and so to know its score."""
    from castle.algorithms import NotearsNonlinear

    torch.manual_seed(0)
    learner, rows = NotearsNonlinear(), torch.tensor(X)
    network = learner.get_model(X.shape[1])
    W = learner.notears_nonlinear(network, X.copy())
    F = (network(rows) - rows).square().sum() / (2 * len(X))
    F += learner.lambda1 * network.fc1_l1_reg() + learner.lambda2 * network.l2_reg() / 2
    return learner.w_threshold < W, F.item()


def dagma(X):
    from dagma.nonlinear import DagmaMLP, DagmaNonlinear

    torch.manual_seed(0)
    return DagmaNonlinear(DagmaMLP([X.shape[1], 10, 1])).fit(X.copy()), nan


# Each gives its edges, and its score F where that is the one that we report too.
PEERS = {
    "notears-mlp": ("gCastle NotearsNonlinear", castle_mlp),
    "notears-sobolev": ("gCastle Sobolev", castle("NotearsNonlinear", model_type="sob")),
    "dagma-mlp": ("dagma 1.1.1", dagma),
    "dag-gnn": ("gCastle DAG_GNN", castle("DAG_GNN")),
}


def ours(X, method, **options):
    device = {} if method == "notears-sobolev" else {"device": "cpu"}
    return tearless.learn(X, method=method, n_jobs=1, **device, **options)


def warm(method, **options):
    """Load and compile what the method needs."""
    ours(tearless.simulate(3, 100, degree=1).X, method, **options)


def shd(estimate, truth):
    """The pairs of columns that are joined otherwise than in the truth."""
    wrong = (estimate != 0) != (truth != 0)
    return int(np.triu(wrong | wrong.T, 1).sum())


def race(method, d, mechanism, count, target):
    """A row per seed, then their sums."""
    name, peer = PEERS[method]
    warm(method, published=True)

    def row(seed, peer_seconds, seconds, peer_shd, our_shd, peer_F, our_F):
        scores = {} if isnan(peer_F) else {"peer's F": f"{peer_F:.3f}", "our F": f"{our_F:.3f}"}
        return {
            "seed": seed,
            f"{name}, s": float(peer_seconds),
            "ours, s": float(seconds),
            f"speed-up (target {target})": float(peer_seconds / seconds),
            "peer's SHD": int(peer_shd),
            "our SHD (target: at most 1.1x in all)": int(our_shd),
        } | scores

    results = []
    for seed in seeds(count):
        case = tearless.simulate(d, mechanism=mechanism, random_state=seed)
        (theirs, F), peer_seconds = timed(peer, case.X)
        graph, seconds = timed(ours, case.X, method, published=True)
        errors = shd(theirs, case.weights), shd(graph.weights, case.weights)
        results.append((peer_seconds, seconds, *errors, F, graph.report.score))
        yield row(seed, *results[-1])
    yield row("all", *np.sum(results, axis=0))


def notears_mlp_10(arguments):
    """published notears-mlp; ER2, d = 10, n = 1000, MLP mechanisms"""
    yield from race("notears-mlp", 10, "mlp", arguments.seeds or 6, 20)


def notears_mlp_20(arguments):
    """published notears-mlp; ER2, d = 20, n = 1000, MLP mechanisms"""
    yield from race("notears-mlp", 20, "mlp", arguments.seeds or 1, 20)


def dagma_mlp(arguments):
    """published dagma-mlp; ER2, d = 20, n = 1000, MLP mechanisms"""
    yield from race("dagma-mlp", 20, "mlp", arguments.seeds or 1, 10)


def dag_gnn(arguments):
    """published dag-gnn; ER2, d = 10, n = 1000, linear mechanisms"""
    yield from race("dag-gnn", 10, "linear", arguments.seeds or 2, 10)


def standardised_case(mechanism, seed):
    return tearless.simulate(20, mechanism=mechanism, scaling="standardize", random_state=seed)


def standardised(arguments):
    """SHD on standardised data; ER2 (40 edges), d = 20, n = 1000; the mechanisms take turns"""
    cases = [
        standardised_case(MECHANISMS[k % len(MECHANISMS)], seed)
        for k, seed in enumerate(seeds(arguments.seeds or 1))
    ]
    errors = []
    for name, peer in PEERS.values():
        errors.append(sum(shd(peer(case.X)[0], case.weights) for case in cases))
        yield {"program": name, "total SHD": errors[-1], "target": ""}
    for method in NONLINEAR:
        total = sum(shd(ours(case.X, method).weights, case.weights) for case in cases)
        target = f"our best: at most {min(errors) / 2:g}"
        yield {"program": f"our default {method}", "total SHD": total, "target": target}


def defaults(arguments):
    """Mean SHD of our defaults on standardised data; ER2 (40 edges), d = 20, n = 1000"""
    for method in NONLINEAR:
        warm(method)
        row, times = {"method": method}, []
        for mechanism in MECHANISMS:
            errors = []
            for seed in seeds(arguments.seeds or 2):
                case = standardised_case(mechanism, seed)
                graph, seconds = timed(ours, case.X, method)
                errors.append(shd(graph.weights, case.weights))
                times.append(seconds)
            row[mechanism] = float(np.mean(errors))
        yield row | {"seconds a fit": float(np.mean(times))}


def gpu(arguments):
    """Seconds on a CUDA GPU and on the same machine's CPU; ER2, MLP mechanisms"""
    if not torch.cuda.is_available():
        yield {"GPU": "none"}
        return
    cores = os.cpu_count()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {cores} cores\n")
    torch.set_num_threads(cores)
    for method in NEURAL:
        for published, d, n in GPU_CASES:
            X = tearless.simulate(d, n, mechanism="mlp", random_state=FIRST_SEED).X
            fit = partial(tearless.learn, method=method, published=published)
            row = {"method": method + ", published" * published, "d": d, "n": n}
            for device in ("cpu", "cuda"):
                fit(X[:100, :3], device=device)  # loads and compiles
                row[f"{device}, s"] = timed(fit, X, device=device)[1]
            default = fit(X, time_limit=1e-9).report.settings["device"]
            yield row | {"gain": row["cpu, s"] / row["cuda, s"], "default device": default}
    torch.set_num_threads(1)


if __name__ == "__main__":
    logging.disable(logging.INFO)
    main(notears_mlp_10, notears_mlp_20, dagma_mlp, dag_gnn, standardised, defaults, gpu)
