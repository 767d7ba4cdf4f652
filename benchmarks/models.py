"""The default on tables that lines do not fit, beside `model="linear"` and the fastest peers."""

from harness import main, seeds, timed

# isort: split
import numpy as np
import pandas as pd
from awkward import KINDS, table

import tearless

TARGETS = dict.fromkeys(KINDS, 8) | {"linear": 5, "any surface": 25, "floored": 40}
NETWORKS = "asia sachs-discrete child insurance alarm hailfinder hepar2 win95pts water".split()  # noqa: SIM905
CURVED = ["gp-p10-e40", "gp-p20-e20", "pnl-gp-p10", "pnl-mult-p10", "syntren"]


def learn(frame, **options):
    return tearless.learn(frame, n_jobs=1, **options)


def warm_up():
    for kind in "mixed", "any surface", "floored":
        learn(table(kind, 20, 300, 0)[0])


def wrong(graph, truth):
    """Extra links, missing links and backward arrows."""
    found = tearless.compare(graph, truth)
    return found.extra + found.missing + found.reversed


def kinds(arguments):
    """wrong edges of 120, in three tables of 20 columns; mean seconds"""
    warm_up()
    for kind in KINDS:
        row = {"table": kind}
        for n in 1000, 10_000:
            runs = []
            for seed in seeds(arguments.seeds or 3):
                frame, truth = table(kind, 20, n, seed)
                graph, seconds = timed(learn, frame)
                lines = wrong(learn(frame, model="linear"), truth) if n == 1000 else 0
                runs.append((lines, wrong(graph, truth), seconds))
            lines, errors, seconds = np.sum(runs, axis=0)
            if n == 1000:
                row['model="linear"'] = int(lines)
            row |= {f"{n:,} rows": int(errors), f"seconds at {n:,}": seconds / len(runs)}
        yield row | {"target": TARGETS[kind]}


def wide(arguments):
    """100 columns and 200 edges, beside FLOP with 20 restarts on a linear table; means"""
    import flopsearch

    warm_up()
    for kind in "gentle curves", "any curves":
        runs = []
        for seed in seeds(arguments.seeds or 3):
            frame, truth = table(kind, 100, 1000, seed)
            graph, seconds = timed(learn, frame)
            linear = np.ascontiguousarray(table("linear", 100, 1000, seed)[0])
            runs.append(
                (wrong(graph, truth), seconds, timed(flopsearch.flop, linear, 2.0, restarts=20)[1])
            )
        errors, ours, theirs = np.mean(runs, axis=0)
        yield {
            "table": kind,
            "wrong": errors,
            "seconds": ours,
            "FLOP's seconds": theirs,
            "target": "16; FLOP's time",
        }


def thousand(arguments):
    """1000 columns and 2000 edges, beside a linear table of that size"""
    warm_up()
    learn(table("gentle curves", 300, 100, 0)[0])
    for seed in seeds(arguments.seeds or 1):
        plain = timed(learn, table("linear", 1000, 1000, seed)[0])[1]
        for kind in "gentle curves", "any curves":
            frame, truth = table(kind, 1000, 1000, seed)
            graph, seconds = timed(learn, frame)
            yield {
                "table": kind,
                "wrong": wrong(graph, truth),
                "seconds": seconds,
                "linear table's seconds": plain,
                "ratio": seconds / plain,
                "target": 20,
            }


def _public(folder, **reading):
    frame = pd.read_csv(next(folder.glob("data.csv*")), **reading)
    edges, names = pd.read_csv(folder / "truth.csv", dtype=str), frame.columns
    truth = pd.DataFrame(False, names, names)
    for source, target in zip(edges.source, edges.target, strict=True):
        truth.loc[source, target] = True
    return frame, truth.to_numpy()


def networks(arguments):
    """errors between CPDAGs on 5000 rows of public networks, beside andrey's GES; needs --data"""
    import andrey

    if arguments.data is None:
        return
    warm_up()
    andrey.ges(np.random.default_rng(0).integers(2, size=(99, 3)), score_func="local_score_BDeu")
    total = np.zeros(4)
    for name in [*NETWORKS, "the nine", "andes"]:
        row = total
        if name != "the nine":
            frame, truth = _public(
                arguments.data / "networks" / name, dtype=str, keep_default_na=False
            )
            graph, ours = timed(learn, ("level " + frame).astype("category"))
            varies = (frame.nunique() > 1).to_numpy()  # andrey refuses a constant column.
            codes = frame.loc[:, varies].apply(lambda x: pd.factorize(x)[0]).to_numpy()
            found, theirs = timed(andrey.ges, codes, score_func="local_score_BDeu")
            marks = np.zeros(truth.shape, bool)
            marks[np.ix_(varies, varies)] = found.structure.to_numpy() == 1  # a tail
            named = pd.DataFrame(truth, frame.columns, frame.columns)
            row = np.array(
                [*(tearless.compare(g, named).cpdag_shd for g in (graph, marks)), ours, theirs]
            )
            total = total + row
        yield {
            "network": name,
            "errors": int(row[0]),
            "andrey's": int(row[1]),
            "seconds": row[2],
            "andrey's seconds": row[3],
        }


def curved(arguments):
    """mean errors against the DAG on public curved tables, undecided edges too; needs --data"""
    if arguments.data is None:
        return
    warm_up()
    for family in CURVED:
        runs = []
        for k in 1, 2, 3:
            frame, truth = _public(arguments.data / "curved" / f"{family}-{k}")
            graph, seconds = timed(learn, frame)
            both = learn(frame, model="linear"), graph
            runs.append([*(tearless.compare(each, truth).errors for each in both), seconds])
        lines, errors, seconds = np.mean(runs, axis=0)
        yield {"family": family, 'model="linear"': lines, "default": errors, "seconds": seconds}


if __name__ == "__main__":
    main(kinds, wide, thousand, networks, curved)
