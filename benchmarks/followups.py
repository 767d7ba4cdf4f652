"""The follow-ups that need no PyTorch, as published, against their peers. ER2, n = 1000."""

from harness import main, seeds, timed  # isort: skip

from functools import partial
from statistics import mean, median

import peers

import tearless


def _runs(peer, d, count, **simulated):
    truths = [tearless.simulate(d, random_state=seed, **simulated) for seed in seeds(count)]
    return [(truth, *timed(peer, truth.X)) for truth in truths]


def dagma(arguments):
    """Against dagma."""
    peers.dagma(tearless.simulate(2, degree=0.5).X)
    for d, count in [(50, 8), (100, 4)]:
        runs = _runs(peers.dagma, d, arguments.seeds or count)
        yield {"d": d} | peers.race(runs, "150x", method="dagma")


def golem(arguments):
    """With equal variances, against gCastle's GOLEM."""
    for d, count in [(20, 5), (50, 2)]:
        runs = _runs(partial(peers.gcastle, "GOLEM"), d, arguments.seeds or count)
        yield {"d": d} | peers.race(runs, "100x", method="golem")


def nocurl(arguments):
    """Against our own NOTEARS, at d = 100."""
    notears = partial(tearless.learn, published=True, n_jobs=1)
    notears(tearless.simulate(5).X)
    runs = _runs(notears, 100, arguments.seeds or 10)
    yield {"case": "as published"} | peers.race(runs, "3x", method="nocurl")
    yield {"case": "lambda1=0.1"} | peers.race(runs, "none", method="nocurl", lambda1=0.1)


def sobolev(arguments):
    """Against gCastle's Sobolev model at d = 20, on additive data. The paper has no intercept."""
    for case, bias in [("the paper's", False), ("with intercepts, gCastle's default", True)]:
        peer = partial(peers.gcastle, "NotearsNonlinear", model_type="sob", bias=bias)
        runs = _runs(peer, 20, arguments.seeds or 3, mechanism="additive")
        yield {"model": case} | peers.race(runs, "100x", method="notears-sobolev", intercept=bias)


def lags(arguments):
    """lags=2 at d = 100, against fits without lags: of the same series, and of independent rows."""
    runs = seeds(arguments.seeds or 5)
    series = [tearless.simulate(100, lags=2, random_state=seed) for seed in runs]
    tables = [tearless.simulate(100, random_state=seed) for seed in runs]
    published = {"published": True, "threshold": 0.1}
    cases = {
        "default": {},
        "published": published,
        "published, lambda1=0.02": published | {"lambda1": 0.02},
    }
    for case, options in cases.items():
        fit = partial(tearless.learn, n_jobs=1, **options)
        fit(series[0].X[:, :20], lags=2)
        graphs, times = zip(*(timed(fit, each.X, lags=2) for each in series), strict=True)
        same, other = (median(timed(fit, each.X)[1] for each in kind) for kind in (series, tables))
        yield {
            "case": case,
            "seconds": median(times),
            "cost, against the series (target 3x at most)": median(times) / same,
            "against independent rows": median(times) / other,
            "F1 (target 0.95)": mean(each.f1 for each in map(tearless.compare, graphs, series)),
        }


if __name__ == "__main__":
    main(dagma, golem, nocurl, sobolev, lags)
