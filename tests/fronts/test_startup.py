"""What a new process loads and compiles."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import tearless

EXAMPLE = Path(__file__).parents[2] / "examples/greenhouse.csv"
HEAVY = {"torch", "dask", "distributed", "sklearn", "matplotlib", "networkx", "scipy.stats"}


def python(code, **environment):
    """Run `code` in a new process. Return its standard error, and the modules that it loaded."""
    report = "import atexit, json, sys; atexit.register(lambda: print(json.dumps([*sys.modules])))"
    done = subprocess.run(
        [sys.executable, "-c", f"{report}\n{code}"],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stderr, set(json.loads(done.stdout.splitlines()[-1]))


def test_the_help_loads_no_numerical_library():
    _, loaded = python("from tearless.cli import main; main(['fit', '--help'])")
    assert not loaded & (HEAVY | {"numpy", "numba", "pandas"})


def test_a_second_process_compiles_nothing_and_loads_no_extra():
    tearless.learn(EXAMPLE)
    messages, loaded = python(f"from tearless.cli import main; main(['fit', {str(EXAMPLE)!r}])")
    assert "Compiling" not in messages
    assert not loaded & HEAVY


def test_a_read_only_install_works_and_says_that_it_compiles(tmp_path):
    # Root may write anywhere, so files stand where the cache folders would go.
    package = tmp_path / "tearless"
    shutil.copytree(tearless.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    # Every kernel of a fit is declared. Compiling them takes long, so a small one stands in.
    (package / "small.py").write_text("def twice(x): return 2 * x")
    code = f"""
import tearless.learning, tearless.papers.notears, tearless.small
from tearless.display import Options, monitored
assert tearless.__path__ == [{str(package)!r}]
with monitored(Options(progress=True)):
    assert tearless.jit.kernel(tearless.small.twice)(2) == 4
"""
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    messages, _ = python(code, PYTHONPATH=str(tmp_path), **folders)
    assert messages.count("Compiling") == 1
    assert not list(tmp_path.rglob("*.nbc"))
