"""What every benchmark shares. Import it first: it holds the numerical libraries to one thread."""

import os

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ[variable] = "1"

import argparse  # noqa: E402
import time  # noqa: E402
from pathlib import Path  # noqa: E402
from statistics import median  # noqa: E402

# Nothing was tuned on seeds from here up.
FIRST_SEED = 9000


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count)


def timed(function, *args, repeat=1, **kwargs):
    """The function's result, and the median seconds of `repeat` calls."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        result = function(*args, **kwargs)
        times.append(time.perf_counter() - start)
    return result, median(times)


def peak_gib():
    """The most memory that this process has held, as Linux reports it."""
    status = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 2**20


def show(rows):
    """Print dicts as a Markdown table, each row as soon as it is ready."""
    for count, row in enumerate(rows):
        if count == 0:
            print("| " + " | ".join(row) + " |\n|" + " --- |" * len(row))
        print("| " + " | ".join(map(_cell, row.values())) + " |", flush=True)
    print()


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)


def main(*sections):
    """Run the sections named on the command line, or all. Each yields the rows of one table."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser()
    parser.add_argument("sections", nargs="*", metavar="section", help=", ".join(by_name))
    parser.add_argument("--seeds", type=int, help="how many seeds, instead of each section's own")
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--reference", type=Path, help="the folder of the authors' stored answers")
    arguments = parser.parse_args()
    for name in arguments.sections or by_name:
        print(f"### {name}: {by_name[name].__doc__}\n", flush=True)
        show(by_name[name](arguments))
