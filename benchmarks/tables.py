"""Real tables, mixed columns, missing cells, and files larger than memory."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import FIRST_SEED, main, seeds, timed  # isort: skip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tearless import compare, learn, load, simulate
from tearless.io.tables.reading import read_table
from tearless.options import ReadOptions

# Each large read gets a process of its own, so that its peak memory is its own.
CHILD = """
import json, sys, time
import pandas, tearless
job = {"tearless": tearless.learn, "pandas": pandas.read_csv}[sys.argv[1]]
job(sys.argv[2])
start = time.perf_counter()
job(sys.argv[3])
seconds = time.perf_counter() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([seconds, int(peak.split()[1]) / 2**10]))
"""


def originals(arguments):
    """each public table as published, beside its cleaned copy (needs --data)"""
    for path in sorted(arguments.data.glob("*/original.*")) if arguments.data else []:
        if path.name.endswith(".graph.txt"):
            continue
        knowledge, truth = path.with_name("knowledge.txt"), path.with_name("truth.csv")
        options = {"knowledge": knowledge} if knowledge.exists() else {}
        graph, clean = learn(path, **options), learn(path.with_name("data.csv"), **options)
        comparable = graph.report.rows == clean.report.rows
        same = comparable and np.allclose(graph.weights, clean.weights)
        named = truth.exists() and set(clean.names) <= set(graph.names)
        yield {
            "table": path.parent.name,
            "rows": graph.report.rows,
            "nodes": len(graph.names),
            "set aside": sum(notice.startswith("Set aside") for notice in graph.report.notices),
            "edges": len(graph.links),
            "errors": compare(graph, load(truth)).cpdag_shd if named else "-",
            "same as data.csv (target: True)": same if comparable else "other rows",
        }


def asia(arguments):
    """links found in eight yes-or-no columns (needs --data)"""
    if arguments.data:
        folder = arguments.data / "asia"
        found = compare(learn(folder / "data.csv"), load(folder / "truth.csv"))
        yield {"true, of 8 (target: 6)": 8 - found.missing, "false (target: 2)": found.extra}


def mixed(arguments):
    """ER2, d = 30, n = 2000, a third of the columns categories"""
    scores = []
    for seed in seeds(arguments.seeds or 20):
        simulation = simulate(30, 2000, degree=2, categories=1 / 3, random_state=seed)
        scores.append(compare(learn(simulation.data), simulation.truth).skeleton_f1)
    yield {"mean skeleton F1 (target: 0.9)": np.mean(scores), "worst": min(scores)}


def missing(arguments):
    """mean errors between CPDAGs at ER2, d = 30, n = 1000"""
    for share in (0.1, 0.3):
        errors = []
        for seed in seeds(arguments.seeds or 20):
            simulation = simulate(30, 1000, degree=2, random_state=seed)
            X = simulation.X
            holed = np.where(np.random.default_rng([seed, 1]).random(X.shape) < share, np.nan, X)
            errors.append([compare(learn(x), simulation.truth).cpdag_shd for x in (X, holed)])
        complete, holed = np.mean(errors, axis=0)
        yield {
            "cells missing": f"{share:.0%}",
            "complete": complete,
            "with blanks": holed,
            "more (target at 10%: 3)": holed - complete,
        }


def levels(arguments):
    """seconds to fit 5000 rows of a number and two categories of 500 levels"""
    rng = np.random.default_rng(FIRST_SEED)
    frame = pd.DataFrame({name: [f"k{k}" for k in rng.integers(500, size=5000)] for name in "ab"})
    frame["y"] = rng.standard_normal(5000)
    for share in (0, 0.05):
        _, seconds = timed(learn, frame.mask(rng.random(frame.shape) < share), repeat=3)
        yield {"cells missing": f"{share:.0%}", "seconds": seconds}


def small(arguments):
    """milliseconds from a 1000 x 20 table in memory to its moments"""
    for noise in ("gaussian", "exponential"):
        X = simulate(20, 1000, noise=noise, random_state=FIRST_SEED).X
        for name, data in {"array": X, "DataFrame": pd.DataFrame(X)}.items():
            row = {"input": name, "noise": noise}
            for mode, published in {"as published": True, "default": False}.items():
                _, seconds = timed(
                    read_table, data, ReadOptions(), as_published=published, repeat=200
                )
                row[mode] = 1000 * seconds
            yield row


def large(arguments):
    """a complete numeric CSV of 50 columns, with every core for both (Linux; 8 GB of disk)"""
    X = simulate(50, 100_000, degree=2, random_state=FIRST_SEED).X
    for digits, values in {"6 decimals": X.round(6), "all digits": X}.items():
        with TemporaryDirectory() as folder:
            warm = _write(folder, values[:60_000], 1)
            before = None
            for repeats in (5, 50):
                path = _write(folder, values, repeats)
                (ours, memory), (theirs, _) = (_run(j, warm, path) for j in ("tearless", "pandas"))
                yield {
                    "numbers": digits,
                    "rows": f"{len(X) * repeats:,}",
                    "fit, s": ours,
                    f"pandas {pd.__version__}, s": theirs,
                    "ratio (target at 5 million: 1.3)": ours / theirs,
                    "MiB (target: 1024)": memory,
                    "time, to a tenth of the rows (target: 10)": ours / before[0] if before else "",
                    "memory, likewise (target: 1)": memory / before[1] if before else "",
                }
                before = ours, memory


def flat(arguments):
    """peak MiB of a whole process that fits a file of 50 columns (Linux)"""
    numbers = simulate(50, 500_000, random_state=FIRST_SEED).data.round(6)
    blanks = np.random.default_rng(FIRST_SEED).random(numbers.shape) < 0.02
    levels = {
        name: pd.qcut(numbers[name], 3, ["low", "mid", "high"]) for name in numbers.columns[:5]
    }
    cases = [
        ("CSV", numbers, "csv"),
        ("gzipped CSV", numbers, "csv.gz"),
        ("CSV, 2% of cells missing", numbers.mask(blanks), "csv"),
        ("CSV, 5 categories", numbers.assign(**levels), "csv"),
        ("Parquet", numbers, "parquet"),
        ("Parquet", pd.concat([numbers] * 10, ignore_index=True), "parquet"),
    ]
    for case, frame, suffix in cases:
        with TemporaryDirectory() as folder:
            sizes = 1000, len(frame) // 10, len(frame)  # The first only loads the code.
            paths = [_saved(frame[:n], Path(folder) / f"{n}.{suffix}") for n in sizes]
            _run("tearless", *paths[:2])  # Compiling takes memory too.
            (short, less), (long, more) = (_run("tearless", paths[0], path) for path in paths[1:])
        yield {
            "file": case,
            "rows": f"{sizes[1]:,}",
            "MiB": less,
            "MiB at ten times the rows": more,
            "memory ratio (target: 1)": more / less,
            "time ratio (target: 10)": long / short,
        }


def _saved(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        with pa.output_stream(path) as file:  # It compresses by the extension.
            pyarrow.csv.write_csv(pa.table(frame), file)
    return path


def _write(folder, X, repeats):
    path, text = Path(folder) / f"{repeats}.csv", pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table({f"v{j}": x for j, x in enumerate(X.T)}), text)
    header, body = text.getvalue().to_pybytes().split(b"\n", 1)
    with path.open("wb") as file:
        file.writelines([header + b"\n", *[body] * repeats])
    return path


def _run(job, warm, path):
    command = [sys.executable, "-c", CHILD, job, warm, path]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


if __name__ == "__main__":
    main(originals, asia, mixed, missing, levels, small, large, flat)
