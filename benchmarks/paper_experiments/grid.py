"""The paper's grid of simulations: running one method over it, and reading back the scores."""

from harness import seeds  # isort: skip

import json
import signal
import time
import warnings
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import tearless
from paper_experiments.contestants import CONTESTANTS

GRAPHS = {"ER1": ("er", 1), "ER2": ("er", 2), "ER4": ("er", 4), "SF4": ("sf", 4)}
NOISES = ("gaussian", "exponential", "gumbel")
ROWS = (1000, 20)
SCALINGS = ("raw", "standardised")
TIME_LIMIT = 20.0  # CPU seconds of one run, so that a busy machine changes no result


class Cell(NamedTuple):
    graph: str
    d: int
    n: int
    scaling: str = "raw"

    def simulate(self, noise, seed):
        graph, degree = GRAPHS[self.graph]
        scaling = None if self.scaling == "raw" else "standardize"
        kind = {"graph": graph, "degree": degree, "noise": noise, "scaling": scaling}
        return tearless.simulate(self.d, self.n, random_state=seed, **kind)


class _OutOfTime(BaseException):
    """Not an Exception, which a peer might catch."""


def _interrupt(*_):
    raise _OutOfTime


def attempt(fit, X, truth):
    """The scores of one run, or the "problem" that it ended in; and its CPU "seconds"."""
    signal.signal(signal.SIGPROF, _interrupt)
    start = time.process_time()
    try:
        signal.setitimer(signal.ITIMER_PROF, TIME_LIMIT)
        with warnings.catch_warnings(action="ignore"):
            graph = fit(X)
    except _OutOfTime:
        outcome = {"problem": "timed out"}
    except Exception as error:
        outcome = {"problem": "failed", "message": f"{type(error).__name__}: {error}"}
    else:
        outcome = tearless.compare(graph, truth)._asdict()
        if isinstance(graph, tearless.Graph):
            outcome["iterations"] = graph.report.outer_iterations
            outcome["converged"] = graph.report.converged
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return outcome | {"seconds": time.process_time() - start}


class Grid:
    """Every run is a line in its method's file under `folder`, and is never made twice."""

    def __init__(self, folder: Path, sizes, seed_count):
        self.folder, self.sizes, self.seeds = folder, sizes, seeds(seed_count)
        self._runs = {}
        folder.mkdir(parents=True, exist_ok=True)
        for path in folder.glob("*.jsonl"):
            for cell, noise, seed, outcome in map(json.loads, path.read_text().splitlines()):
                self._runs[path.stem, Cell(*cell), noise, seed] = outcome

    def cells(self, scalings=SCALINGS):
        for n, scaling, graph, d in product(ROWS, scalings, GRAPHS, self.sizes):
            yield Cell(graph, d, n, scaling)

    def fill(self, method, budget):
        """Give each cell one seed after another, while it has used under `budget` CPU seconds."""
        contestant = CONTESTANTS[method]
        for noise in NOISES:  # Imports and compilation must not count against the limit.
            contestant.fit(Cell("ER2", 20, 1000).simulate(noise, 0).X)
        for cell in self.cells(SCALINGS[:1] if contestant.scale_free else SCALINGS):
            for seed in self.seeds:
                if sum(run["seconds"] for run in self.runs(method, cell, before=seed)) >= budget:
                    break
                for noise in NOISES:
                    if (method, cell, noise, seed) in self._runs or self._too_slow(method, cell):
                        continue
                    truth = cell.simulate(noise, seed)
                    self._keep(method, cell, noise, seed, attempt(contestant.fit, truth.X, truth))

    def runs(self, method, cell, noises=NOISES, before=None):
        if CONTESTANTS[method].scale_free:
            cell = cell._replace(scaling="raw")
        keys = product([method], [cell], noises, range(self.seeds.start, before or self.seeds.stop))
        return [self._runs[key] for key in keys if key in self._runs]

    def mean(self, method, cell, metric, noises=NOISES):
        """A number only if no run went wrong, for the others would flatter. Else why not."""
        if self._too_slow(method, cell):
            return "timed out"
        runs = self.runs(method, cell, noises)
        if failures := sum("problem" in run for run in runs):
            return "failed" if failures == len(runs) else f"failed {failures} of {len(runs)}"
        return fmean(run[metric] for run in runs) if runs else "not run"

    def _too_slow(self, method, cell):
        """Whether a run timed out on this cell, or on the same with fewer columns."""
        smaller = (cell._replace(d=d) for d in self.sizes if d <= cell.d)
        runs = (run for each in smaller for run in self.runs(method, each))
        return any(run.get("problem") == "timed out" for run in runs)

    def _keep(self, method, cell, noise, seed, outcome):
        self._runs[method, cell, noise, seed] = outcome
        with (self.folder / f"{method}.jsonl").open("a") as file:
            print(json.dumps([cell, noise, seed, outcome]), file=file)
