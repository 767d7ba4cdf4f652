"""A damaged, stale or unwritable cache costs a compilation and nothing else."""

import importlib
import subprocess
import sys

import psutil
import pytest
from filelock import FileLock
from numba.core import config
from numba.core.errors import TypingError

import tearless
from tearless.jit import cache
from tearless.jit.ahead import rehearsing
from tearless.pipeline.rehearsal import column_models, order_search
from tearless.scores.terms import select
from tearless.search.moves import advance

MODULES = {
    "top": "from tearless.toy import (\n    middle,\n)\nfrom tearless.jit import kernel\n"
    "@kernel\ndef answer(x): return middle.scaled(x) + 1",
    "middle": "from tearless.toy.bottom import SCALE\nfrom tearless.jit import subroutine\n"
    "@subroutine\ndef scaled(x): return SCALE * x",
    "bottom": "SCALE = 2",
    "unrelated": "",
    "__init__": "",
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """The folder of a package `tearless.toy`, whose kernel depends on three files."""
    folder = tmp_path / "toy"
    folder.mkdir()
    for name, text in MODULES.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.setattr(tearless, "__path__", [*tearless.__path__, str(tmp_path)])
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "jit/cache.py"))
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return folder


def load():
    """The kernel, as a new process would import it."""
    for name in [name for name in sys.modules if name.startswith("tearless.toy")]:
        del sys.modules[name]
    return importlib.import_module("tearless.toy.top").answer


def run():
    """The answer for 10, and whether it took a compilation."""
    answer = load()
    return answer(10), bool(answer.stats.cache_misses)


@pytest.mark.parametrize(
    ("name", "old", "new", "after"),
    [
        ("top", "+ 1", "+ 2", (22, True)),
        ("middle", "SCALE * x", "SCALE + x", (13, True)),
        ("bottom", "2", "3", (31, True)),
        ("unrelated", "", "SCALE = 3", (21, False)),
    ],
)
def test_a_kernel_follows_the_files_that_it_imports_and_no_others(toy, name, old, new, after):
    assert run() == (21, True)
    (toy / f"{name}.py").write_text(MODULES[name].replace(old, new))
    assert run() == after
    assert run() == (after[0], False)


def test_a_process_that_outlives_an_upgrade_does_not_pass_its_kernel_off_as_new(toy):
    old = load()
    (toy / "bottom.py").write_text("SCALE = 3")
    assert old(10) == 21
    assert run() == (31, True)


def test_each_signature_is_kept(toy):
    assert (load()(10), load()(0.25)) == (21, 1.5)
    answer = load()
    assert (answer(0.25), answer(10)) == (1.5, 21)
    assert not answer.stats.cache_misses


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda code: code[:-99], lambda code: code[:900] + bytes(64) + code[964:]],
    ids=["empty", "truncated", "overwritten"],
)
def test_a_damaged_file_is_replaced(toy, damage):
    run()
    (file,) = toy.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [(21, True), (21, False)]


def test_a_file_that_can_be_neither_read_nor_written_is_done_without(toy):
    run()
    (file,) = toy.rglob("*.nbc")
    file.unlink()
    file.mkdir()
    assert [run(), run()] == [(21, True), (21, True)]


def test_of_processes_that_want_a_kernel_at_once_only_one_compiles(toy):
    code = f"""
import tearless
tearless.__path__.append({str(toy.parent)!r})
from tearless.toy.top import answer
input("ready\\n")
print(answer(10), len(answer.stats.cache_misses))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    both = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(2)]
    assert [each.stdout.readline() for each in both] == ["ready\n"] * 2
    for each in both:
        print(file=each.stdin, flush=True)
    assert sorted(each.communicate()[0] for each in both) == ["21 0\n", "21 1\n"]


def test_rehearsals_start_only_once_something_compiles_and_end_with_the_block(toy, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, toy])  # Notebooks often add a `Path`.

    def helpers():
        return [p for p in psutil.Process().children() if "as job" in p.cmdline()[-1]]

    for expected in 1, 0:
        with rehearsing(lambda: [order_search]):
            assert not helpers()
            run()
            assert len(helpers()) == expected
        assert not helpers()


@pytest.mark.parametrize(("job", "kernel"), [(order_search, advance), (column_models, select)])
def test_a_rehearsal_compiles_what_a_fit_uses(job, kernel):
    """Its failure would go unseen, and another signature would be wasted."""
    tearless.learn(tearless.simulate(20, 300, mechanism="mim", categories=0.2).data, restarts=0)
    before = kernel.signatures
    job()
    assert kernel.signatures == before != []


def test_a_compilation_that_fails_keeps_nobody_waiting(toy):
    with pytest.raises(TypingError):
        load()("ten")
    (lock,) = toy.rglob("*.lock")
    with FileLock(lock, timeout=0) as held:
        assert held.is_locked
