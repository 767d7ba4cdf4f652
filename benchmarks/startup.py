"""How long the command takes to start, against importing the libraries that it stands on."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import FIRST_SEED, main, timed

BASELINE = [sys.executable, "-c", "import numpy, scipy.linalg, numba, pandas"]
TEARLESS = str(Path(sys.executable).with_name("tearless"))
MIXED = Path(__file__).parents[1] / "examples/greenhouse.csv"
SIMULATED = {
    "1000 x 10 numbers": ["--d=10"],
    "1000 x 20 numbers": ["--d=20"],
    "1000 x 24, mixed": ["--d=24", "--categories=0.2"],
    "1000 x 20, mixed, with blanks": ["--d=20", "--categories=0.2", "--missing=0.05"],
}


def seconds(command, cache):
    # An install has its bytecode, so a checkout may keep its own.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    return timed(subprocess.run, command, env=environment, check=True, capture_output=True)[1]


def startup(arguments):
    """whole commands against `python -c "import numpy, scipy.linalg, numba, pandas"`"""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = {"the mixed example": MIXED}
        for k, (name, flags) in enumerate(SIMULATED.items()):
            files[name] = folder / f"{k}.csv"
            flags = [*flags, f"--random-state={FIRST_SEED}", f"--output={files[name]}"]
            seconds([TEARLESS, "simulate", *flags], folder)

        def row(name, words, cache, target, repeat=arguments.seeds or 7):
            # In turns, so that both meet the same load.
            commands = [TEARLESS, *words], BASELINE
            pairs = [[seconds(each, folder / cache) for each in commands] for _ in range(repeat)]
            ours, baseline = map(median, zip(*pairs, strict=True))
            return {
                "command": name,
                "seconds": ours,
                "imports, seconds": baseline,
                "ratio": ours / baseline,
                "target": f"at most {target}",
            }

        yield row("`--help`", ["--help"], "help", 0.5)
        yield row("`fit --help`", ["fit", "--help"], "help", 0.5)
        for name, file in files.items():
            yield row(f"`fit`, {name}, first run ever", ["fit", file], file.stem, 16, repeat=1)
            yield row(f"`fit`, {name}", ["fit", file], file.stem, 2)


if __name__ == "__main__":
    main(startup)
