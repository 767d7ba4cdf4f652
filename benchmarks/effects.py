"""Effects, queries and checks, against the truth and against DoubleML and pgmpy.

python benchmarks/effects.py [coverage doubleml queries check speed] [--seeds N] [--data FOLDER]
"""

import gzip
import logging
import time
import warnings
from importlib.resources import files

import harness
import numpy as np
import pandas as pd
from scipy.special import expit

import tearless

ROWS = 2000


def cpu(function, *args, **kwargs):
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def cause(drive, binary, rng):
    return 1.0 * (rng.random(len(drive)) < expit(drive)) if binary else drive + noise(drive, rng)


def noise(like, rng):
    return rng.normal(size=len(like))


# Each gives the covariates, how many of the first are confounders, x, y and the true effect.


def weak(rng, binary):
    W = rng.normal(size=(ROWS, 60))
    drive = 0.05 * W.sum(axis=1)
    x = cause(2 * drive if binary else drive, binary, rng)
    return W, 60, x, 0.05 * x + drive + noise(x, rng), 0.05


def curved(rng, binary):
    a, b, c, d, _, _, e, _ = (W := rng.normal(size=(ROWS, 8))).T
    x = cause(0.7 * (np.sin(2 * a) + np.abs(b) - 0.8 + 0.5 * c * d + np.tanh(2 * c)), binary, rng)
    rest = np.sin(2 * a) + 0.5 * b * b + 0.7 * c * d + np.exp(c / 2) + 0.3 * e
    return W, 4, x, 0.5 * x + rest + (0.6 + 0.5 * np.abs(a)) * noise(x, rng), 0.5


def correlated(rng):
    W = rng.normal(size=(ROWS, 10))
    W[:, 1:5] += 0.5 * W[:, :4]
    return W, W[:, :5] @ [0.4, -0.3, 0.3, 0.2, 0.3], W[:, :6] @ [0.5, 0.3, 0.4, -0.3, 0.5, 0.3]


def none(rng, binary):
    W, drive, rest = correlated(rng)
    x = cause(drive, binary, rng)
    return W, 5, x, rest + noise(x, rng), 0.0


def rare(rng, binary):
    def risk(x, rest):
        return expit(-4.2 + 0.5 * x + 0.5 * rest)

    W, drive, rest = correlated(rng)
    x = cause(drive, binary, rng)
    y = 1.0 * (rng.random(ROWS) < risk(x, rest))
    # The truth is the mean over all tables, which a hundred more give to three digits.
    other = np.random.default_rng(0)
    if binary not in _RARE:
        drive, rest = np.hstack([correlated(other)[1:] for _ in range(100)])
        p = risk(cause(drive, False, other), rest)
        _RARE[binary] = np.mean(risk(1, rest) - risk(0, rest) if binary else 0.5 * p * (1 - p))
    return W, 5, x, y, _RARE[binary]


def missing(rng, binary):
    W, drive, rest = correlated(rng)
    x = cause(drive, binary, rng)
    table = np.column_stack([W, x, 0.5 * x + rest + noise(x, rng)])
    table[rng.random(table.shape) < 0.1] = np.nan
    return table[:, :-2], 5, table[:, -2], table[:, -1], 0.5


_RARE = {}
STUDIES = {
    "weak confounders": weak,
    "curved confounders": curved,
    "no effect": none,
    "rare outcome": rare,
    "10% missing": missing,
}


def ours(W, _, x, y):
    """The estimate, its interval, and the seconds of the effect and of the graph."""
    names = [f"w{k}" for k in range(W.shape[1])]
    table = pd.DataFrame(W, columns=names).assign(x=x, y=y)
    knowledge = tearless.Knowledge(tiers=[names, ["x"], ["y"]])
    graph, learning = cpu(tearless.learn, table, knowledge=knowledge)
    effect, seconds = cpu(graph.effect, "x", "y")
    return effect.value, *effect.interval, seconds, learning


def double_ml(W, confounders, x, y):
    """With LightGBM's defaults and five folds. The trees take missing covariates as they are."""
    import doubleml
    from lightgbm import LGBMClassifier, LGBMRegressor

    def trees(target):
        learner = LGBMClassifier if len(np.unique(target)) == 2 else LGBMRegressor
        return learner(verbose=-1, n_jobs=1)

    known = ~np.isnan(x + y)
    W, x, y = W[known, :confounders], x[known], y[known]
    data = doubleml.DoubleMLData.from_arrays(W, y, x, force_all_x_finite="allow-nan")
    np.random.seed(0)  # noqa: NPY002  It draws the folds from NumPy's global state.
    # The partially linear model is right here but for the rare outcome, and is the sharper.
    model = doubleml.DoubleMLPLR(data, LGBMRegressor(verbose=-1, n_jobs=1), trees(x))
    seconds = cpu(model.fit)[1]
    return model.coef[0], *model.confint().iloc[0], seconds, 0.0


def measured(method, study, binary, seeds):
    found = []
    for seed in seeds:
        *table, truth = study(np.random.default_rng(seed), binary)
        found.append(method(*table))
    value, low, high, seconds, learning = np.transpose(found)
    return {
        "coverage, %": 100 * np.mean((low <= truth) & (truth <= high)),
        "bias": np.mean(value - truth),
        "error": np.sqrt(np.mean((value - truth) ** 2)),
        "width": np.mean(high - low),
        "ms": 1000 * np.median(seconds),
        "ms to learn": 1000 * np.median(learning),
    }


CASES = [(name, study, binary) for name, study in STUDIES.items() for binary in (True, False)]


def coverage(arguments):
    """our 95% intervals, on 200 tables of 2000 rows each; the target is 92% to 98%"""
    for name, study, binary in CASES:
        row = measured(ours, study, binary, harness.seeds(arguments.seeds or 200))
        yield {"tables": name, "cause": "binary" if binary else "number"} | row


def doubleml(arguments):
    """ours / DoubleML's, told the true confounders; 100 tables, and 25 of the first kind"""
    warnings.simplefilter("ignore")
    for name, study, binary in CASES:
        seeds = harness.seeds(arguments.seeds or (25 if study is weak else 100))
        we, they = (measured(method, study, binary, seeds) for method in (ours, double_ml))
        row = {key: f"{we[key]:.3g} / {they[key]:.3g}" for key in list(we)[:-1]}
        times = {"times sooner": they["ms"] / we["ms"]}
        yield {"tables": name, "cause": "binary" if binary else "number"} | row | times


NETWORKS = "asia sachs child insurance alarm hailfinder hepar2 win95pts water andes"


def queries(arguments):
    """mean total variation from the true network, over 100 queries with three columns given"""
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator, DiscreteMLE
    from pgmpy.readwrite import BIFReader

    warnings.simplefilter("ignore")
    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    for name in NETWORKS.split():
        text = gzip.decompress(
            files("pgmpy.utils").joinpath(f"example_models/{name}.bif.gz").read_bytes()
        )
        truth = BIFReader(string=text.decode()).get_model()
        table = truth.simulate(5000, seed=harness.FIRST_SEED, show_progress=False).astype(str)
        table = table[sorted(table.columns[table.nunique() > 1])]
        # A prefix keeps each state a word of its own.
        graph = tearless.learn("s" + table).member()
        engines = {}
        for label, estimator in ("pgmpy", DiscreteMLE), ("pgmpy, BDeu", DiscreteBayesianEstimator):
            network = DiscreteBayesianNetwork(graph.to_networkx().edges)
            network.add_nodes_from(graph.names)
            engines[label] = VariableElimination(network.fit(table[graph.names], estimator()))
        exact, rng = VariableElimination(truth), np.random.default_rng(harness.FIRST_SEED)
        errors, times = {label: [] for label in ["ours", *engines]}, {"ours": [], "pgmpy": []}
        for _ in range(arguments.seeds or 100):
            target, *others = rng.choice(graph.names, 4, replace=False).tolist()
            given = table.iloc[rng.integers(len(table))][others].to_dict()
            right = _answer(exact, target, given)
            found, seconds = cpu(graph.query, target, {k: "s" + v for k, v in given.items()})
            answers = {"ours": (found.rename(lambda level: level[1:]), seconds)}
            answers |= {label: cpu(_answer, each, target, given) for label, each in engines.items()}
            for label, (found, seconds) in answers.items():
                errors[label].append(right.sub(found, fill_value=0).abs().sum() / 2)
                times.get(label, []).append(seconds)
        row = {label: f"{np.mean(each):.5f}" for label, each in errors.items()}
        yield {"network": name} | row | {f"ms, {k}": 1000 * np.median(t) for k, t in times.items()}


def _answer(engine, target, given):
    factor = engine.query([target], given, show_progress=False)
    return pd.Series(factor.values, factor.state_names[target])


def drawn(weights):
    names = [f"x{j}" for j in range(len(weights))]
    return tearless.Graph.from_edges(
        [(names[i], names[j]) for i, j in np.argwhere(weights)], names=names
    )


def with_weak_edge(d, rng):
    """A random DAG, and rows with one more edge, of partial correlation 0.15 given the parents."""
    W = np.triu(rng.random((d, d)) < min(3 / (d - 1), 0.4), 1) * rng.uniform(0.3, 0.9, (d, d))
    W *= rng.choice([-1, 1], (d, d))
    free = np.argwhere(np.triu(W == 0, 1))
    i, j = free[rng.integers(len(free))]
    paths = np.linalg.inv(np.eye(d) - W)
    family = np.append(np.flatnonzero(W[:, j]), i)
    precision = np.linalg.inv((paths.T @ paths)[np.ix_(family, family)])[-1, -1]
    full = W.copy()
    full[i, j] = 0.15 / (1 - 0.15**2) ** 0.5 * precision**0.5
    return W, rng.normal(size=(1000, d)) @ np.linalg.inv(np.eye(d) - full), {f"x{i}", f"x{j}"}


TRUE_GRAPHS = {
    "linear": {},
    "Gumbel noise": {"noise": "gumbel"},
    "with categories": {"categories": 0.3},
    "curves": {"mechanism": "additive"},
    "networks of all parents": {"mechanism": "mlp"},
    "binary": {"mechanism": "logistic"},
    "10% missing": {"missing": 0.1},
}


def check(arguments):
    """1000 rows, 200 tables: the targets are 7% at most for a true graph, and 80% for the pair"""
    seeds = harness.seeds(arguments.seeds or 200)
    for kind, options in TRUE_GRAPHS.items():
        tables = (tearless.simulate(10, 1000, random_state=seed, **options) for seed in seeds)
        share = np.mean([drawn(s.weights).check(s.data).contradicted for s in tables])
        yield {"graph": f"true, {kind}", "columns": 10, "rejected, %": 100 * share, "named, %": ""}
    for d in 5, 10, 20, 40:
        rejected, named = [], []
        for seed in seeds:
            W, X, pair = with_weak_edge(d, np.random.default_rng(seed))
            found = drawn(W).check(X)
            rejected.append(found.contradicted)
            named.append(any({each.source, each.target} == pair for each in found.failed))
        shares = {"rejected, %": 100 * np.mean(rejected), "named, %": 100 * np.mean(named)}
        yield {"graph": "one edge left out", "columns": d} | shares


def speed(arguments):
    """seconds on one core, on a linear table's true graph"""
    for n, d in (1000, 20), (100_000, 20), (1000, 500), (100_000, 500):
        s = tearless.simulate(
            d, n, degree=1, scaling="standardize", random_state=harness.FIRST_SEED
        )
        table = pd.DataFrame(s.X, columns=[f"x{j}" for j in range(d)])
        i, j = np.argwhere(s.weights)[0]
        x, y = f"x{i}", f"x{j}"
        graph = drawn(s.weights).refit(table)
        arms = drawn(s.weights).refit(table.assign(**{x: 1 * (table[x] > 0)}))
        questions = {
            "effect": (graph.effect, x, y),
            "binary cause": (arms.effect, x, y),
            "query": (arms.query, x, {y: 1.0}),
            "predict all rows": (graph.predict, table, x),
            "check": (graph.check,),
        }
        times = {name: min(cpu(*call)[1] for _ in range(2)) for name, call in questions.items()}
        yield {"rows": f"{n:,}", "columns": d} | times


if __name__ == "__main__":
    harness.main(coverage, doubleml, queries, check, speed)
