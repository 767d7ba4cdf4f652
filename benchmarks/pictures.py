"""How long the pictures, the files and a graph's other operations take."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from harness import main, seeds, timed

import tearless

# A new process each time, so that importing Matplotlib is part of the cost.
SAVE = """
import sys, time, tearless
graph = tearless.load(sys.argv[1])
start = time.perf_counter()
graph.save(*sys.argv[2:])
print(time.perf_counter() - start)
"""
OUTPUTS = {
    "drawing, PNG": ["graph.png"],
    "drawing, SVG": ["graph.svg"],
    "heat map, PNG": ["graph.png", "heatmap"],
    "HTML report": ["graph.html"],
}


def python(*words, folder):
    command = [sys.executable, *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def pictures(arguments):
    """ER2 at d = 200 with long names. Start-up is the whole of `tearless fit` on a small CSV."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tearless.simulate(d=5, n=200).data.to_csv(folder / "small.csv", index=False)
        fit = "-m", "tearless", "fit", "small.csv"
        python(*fit, folder=folder)  # Compiles.
        _, start_up = timed(python, *fit, folder=folder, repeat=3)

        files = []
        for seed in seeds(arguments.seeds or 3):
            data = tearless.simulate(d=200, degree=2, random_state=seed).data
            files.append(f"{seed}.json")
            tearless.learn(data.add_prefix("monthly reading of sensor ")).save(folder / files[-1])

        for output, words in OUTPUTS.items():
            seconds = median(float(python("-c", SAVE, f, *words, folder=folder)) for f in files)
            yield {
                "output": output,
                "seconds": seconds,
                "start-up, seconds": start_up,
                "ratio": seconds / start_up,
                "target": "under 3",
            }


def operations(arguments):
    """Seconds on the true ER2 graph, refitted on 1000 rows."""
    with tempfile.TemporaryDirectory() as folder:
        _, *sizes = (_operations(d, Path(folder)) for d in (500, 400, 4000))  # The first imports.
    for name in sizes[0]:
        yield {"operation": name, "d = 400": sizes[0][name], "d = 4000": sizes[1][name]}


def _operations(d, folder):
    simulation, drawing = timed(tearless.simulate, d, random_state=seeds(1)[0])
    graph, refit = timed(tearless.Graph.of(simulation.truth).refit, simulation.data)
    cause, effect = graph.labels(graph.links[0])
    jobs = {
        "edges": lambda: graph.edges,
        "compare": lambda: tearless.compare(graph, simulation),
        "effect": lambda: graph.effect(cause, effect),
        "remove an edge": lambda: graph.remove_edge(cause, effect),
        "draw 1000 rows": graph.simulate,
    }
    for suffix in ("json", "csv", "dagitty", "txt", "dot", "graphml", "html", "png"):
        jobs[f"save {suffix}"] = partial(graph.save, folder / f"graph.{suffix}")
    for suffix in ("json", "csv", "dagitty", "txt"):
        jobs[f"load {suffix}"] = partial(tearless.load, folder / f"graph.{suffix}")
    return {"simulate": drawing, "refit": refit} | {name: timed(jobs[name])[1] for name in jobs}


if __name__ == "__main__":
    main(pictures, operations)
