"""Experiments with known and unknown targets, beside gies, andrey, gnies and permscore."""

from harness import main, seeds

# isort: split
import resource
import time

import numpy as np
import pandas as pd

import tearless

ROWS = 200  # of each simulated condition


def cpu(function, *args, **kwargs):
    """The function's result, and its CPU seconds."""
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def ours(data, **options):
    return cpu(tearless.learn, data, condition="condition", n_jobs=1, **options)


def screen(d, seed, intervention, rows=ROWS):
    """ER2, standardised, with a control and a condition for each of half of the columns."""
    options = {"variances": "unequal", "scaling": "standardize", "random_state": seed}
    return tearless.simulate(
        d, rows * (d // 2 + 1), conditions=d // 2, intervention=intervention, **options
    )


def samples(s):
    return [s.X[s.condition == label] for label in s.targets]


def hits(graph):
    return {(change.condition, change.target) for change in graph.changes}


def errors(graph, s):
    """Against the class that the true interventions leave."""
    return tearless.compare(graph, s).cpdag_shd


def warm_up():
    for options in {}, {"categories": 0.3, "mechanism": "additive"}:
        ours(tearless.simulate(20, 2000, conditions=3, **options).data)


def real(arguments):
    """errors against the published DAG, where an undecided edge counts as one; needs --data"""
    warm_up()
    for name in ("sachs-conditions", "light-tunnel-conditions") * bool(arguments.data):
        folder = arguments.data / name
        data, truth = pd.read_csv(folder / "data.csv.gz"), pd.read_csv(folder / "truth.csv")
        truth = tearless.Graph.from_edges(truth, names=data.columns.drop("condition"))
        aims = dict(pd.read_csv(folder / "targets.csv")[["condition", "target"]].to_numpy())
        for targets in aims, None:
            graph, seconds = ours(data, targets=targets)
            found = tearless.compare(graph, truth)._asdict()
            counts = {k: found[k] for k in ("errors", "extra", "missing", "reversed", "undecided")}
            yield {"table": name, "targets": bool(targets), **counts, "seconds": seconds}


def known(arguments):
    """hard interventions with known targets: mean errors, and mean CPU seconds"""
    import andrey
    import gies

    warm_up()
    for d, count in (20, 10), (100, 3):
        rows = []
        for seed in seeds(arguments.seeds or count):
            s = screen(d, seed, "hard")
            aimed = [[s.names.index(name) for name in names] for names in s.targets.values()]
            mask = np.zeros(s.X.shape, bool)
            for label, columns in zip(s.targets, aimed, strict=True):
                mask[np.ix_(s.condition == label, columns)] = True
            graph, seconds = ours(s.data, targets=s.targets)
            fast, fast_seconds = cpu(andrey.gies, s.X, mask)
            tails = fast.structure.to_numpy() == 1
            row = {"tearless": errors(graph, s), "seconds": seconds}
            row |= {"andrey": errors(tails, s), "andrey, seconds": fast_seconds}
            row |= {"gies": np.nan, "gies, seconds": np.nan}
            if d <= 20:  # It already takes seconds there.
                (pattern, _), slow_seconds = cpu(gies.fit_bic, samples(s), aimed)
                row |= {"gies": errors(pattern, s), "gies, seconds": slow_seconds}
            rows.append(row)
        yield {"columns": d, "tables": len(rows), **pd.DataFrame(rows).mean().to_dict()}


def unknown(arguments):
    """unknown targets: mean errors, mean CPU seconds, and the share of the targets found"""
    import gnies
    import permscore

    warm_up()
    for d, count in (20, 3), (100, 1):
        for intervention in "hard", "mixed":
            rows = []
            for seed in seeds(arguments.seeds or count):
                s = screen(d, seed, intervention)
                graph, seconds = ours(s.data)
                row = {"tearless": errors(graph, s), "seconds": seconds}
                row["found"] = len(hits(graph) & hits(s)) / len(hits(s))
                row["false targets"] = len(hits(graph) - hits(s))
                fit, its_seconds = cpu(permscore.fit, samples(s))
                row |= {"permscore": errors(fit.graph, s), "permscore, seconds": its_seconds}
                row |= {"gnies": np.nan, "gnies, seconds": np.nan}
                if d <= 20:  # It already takes a minute there.
                    (_, pattern, _), its_seconds = cpu(gnies.fit, samples(s), approach="rank")
                    row |= {"gnies": errors(pattern, s), "gnies, seconds": its_seconds}
                rows.append(row)
            means = pd.DataFrame(rows).mean().to_dict()
            yield {"columns": d, "intervention": intervention, "tables": len(rows), **means}


def large(arguments):
    """1000 columns, and 500 conditions of 100 rows beside a control; run it alone for its memory"""
    warm_up()
    for seed in seeds(arguments.seeds or 1):
        s = screen(1000, seed, "hard", rows=100)
        graph, seconds = ours(s.data)
        row = {"errors": errors(graph, s), "found": len(hits(graph) & hits(s)) / len(hits(s))}
        row |= {"false targets": len(hits(graph) - hits(s)), "seconds": seconds}
        row["peak GiB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        del graph
        # Pooled conditions look like curves, so the default would only be slower than this.
        graph, seconds = cpu(tearless.learn, s.X, model="linear", n_jobs=1)
        yield row | {"pooled, errors": errors(graph, s), "pooled, seconds": seconds}


if __name__ == "__main__":
    main(real, known, unknown, large)
