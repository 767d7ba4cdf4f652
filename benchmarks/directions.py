"""Directions under non-Gaussian noise, beside FLOP and DirectLiNGAM; and arrows the wrong way."""

from harness import main, seeds

# isort: split
import numpy as np
from scipy.special import expit

import tearless


def non_gaussian(arguments):
    """mean errors against the true DAG, an undecided edge counting one; ER2, d = 50, n = 1000"""
    import flopsearch
    import lingam

    for noise in ("exponential", "gumbel"):
        errors = []
        for seed in seeds(arguments.seeds or 10):
            s = tearless.simulate(
                50, noise=noise, variances="unequal", scaling="standardize", random_state=seed
            )
            graphs = (
                tearless.learn(s.X, n_jobs=1),
                flopsearch.flop(s.X, 2.0, restarts=20),
                lingam.DirectLiNGAM().fit(s.X).adjacency_matrix_.T,
            )
            errors.append([tearless.compare(graph, s).errors for graph in graphs])
        ours, flop, direct = np.mean(errors, axis=0).tolist()
        yield {
            "noise": noise,
            "tearless": ours,
            "FLOP": flop,
            "DirectLiNGAM": direct,
            "target: FLOP / 3": flop / 3,
            "target: DirectLiNGAM / 2": direct / 2,
        }


def nearly_complete(arguments):
    """mean SHD on small dense graphs, n = 1000, beside the optimum of the Gaussian score"""
    for graph in "er", "sf":
        for noise in ("exponential", "gumbel", "uniform"):
            errors = []
            for seed in seeds(arguments.seeds or 10):
                s = tearless.simulate(10, graph=graph, degree=4, noise=noise, random_state=seed)
                graphs = tearless.learn(s.X), tearless.learn(s.X, model="linear")
                errors.append([tearless.compare(each, s).shd for each in graphs])
            default, optimum = np.mean(errors, axis=0).tolist()
            name = f"{graph.upper()}4, d = 10"
            yield {"graph": name, "noise": noise, "default": default, "the optimum": optimum}


EFFECTS = {
    "linear": lambda x, e, rng: x + e,
    "binary": lambda x, e, rng: rng.random(len(x)) < expit(2 * x),
    "count": lambda x, e, rng: rng.poisson(np.exp(0.5 * x)),
    "censored": lambda x, e, rng: np.maximum(x + e, 0),
    "on the log scale": lambda x, e, rng: np.exp(0.5 * (x + e)),
    "exponential curve": lambda x, e, rng: np.exp(0.7 * x) + e,
    "quadratic": lambda x, e, rng: x + 0.5 * x**2 + e,
    "cubic": lambda x, e, rng: x**3 / 3 + e,
    "saturating": lambda x, e, rng: 2 * np.tanh(x) + e,
    "times gamma noise": lambda x, e, rng: rng.gamma(2, np.exp(0.5 * x)),
}


def wrong_way(arguments):
    """arrows from the effect to its Gaussian cause; three strengths; the target is none"""
    runs, sizes = seeds(arguments.seeds or 50), (0.3, 0.7, 1.5)
    for name, effect in EFFECTS.items():
        row = {"effect": name}
        for n in (200, 1000, 5000):
            wrong = 0
            for seed in runs:
                rng = np.random.default_rng(seed)
                for size in sizes:
                    x, e = rng.standard_normal((2, n))
                    graph = tearless.learn(np.column_stack([x, effect(size * x, e, rng)]))
                    wrong += bool(graph.weights[1, 0] and not graph.undecided[1, 0])
            row[f"n = {n}"] = f"{wrong} of {len(runs) * len(sizes)}"
        yield row


if __name__ == "__main__":
    main(non_gaussian, nearly_complete, wrong_way)
