"""The bootstrap on a real scheduler and worker processes, on the loopback interface."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import tearless
from tearless import learning
from tearless.cli import main
from tearless.io.graphs import edge_csv
from tearless.io.tables.reading import read_table
from tearless.monitor import Monitor
from tearless.options import Options
from tearless.resample import bootstrap

distributed = pytest.importorskip("distributed")

EXAMPLE = Path(__file__).parents[2] / "examples/greenhouse.csv"
RESAMPLES = 30


@pytest.fixture(scope="module")
def expected():
    return tearless.learn(EXAMPLE, bootstrap=RESAMPLES, n_jobs=1)


@pytest.fixture
def dask(tmp_path, expected):
    """Starts `dask scheduler` or `dask worker`, after the kernels are in the cache."""
    processes = []

    def start(*words, **environment):
        local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *words, *local, "--scheduler-file=scheduler.json"]
        processes.append(
            subprocess.Popen(
                command, cwd=tmp_path, stderr=subprocess.DEVNULL, env=os.environ | environment
            )
        )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def when_resampled(monkeypatch, actions):
    """Have `learn` call `actions[k]` once k resamples are in."""

    def show(stage, detail):
        if stage == "Resampling" and (action := actions.pop(int(detail.split()[0]), None)):
            action()

    monitored = contextmanager(lambda options: (yield Monitor(show=show)))
    monkeypatch.setattr(learning, "monitored", monitored)


def test_a_cluster_gives_the_local_result_even_if_workers_die(
    dask, expected, tmp_path, monkeypatch, capsys
):
    scheduler = dask("scheduler", "--port=0")
    first, second = (dask("worker", "--no-nanny", "--nthreads=1") for _ in range(2))
    with distributed.Client(scheduler_file=tmp_path / "scheduler.json", timeout=60) as client:
        client.wait_for_workers(2, timeout=120)

        with pytest.raises(SystemExit):
            main(
                [
                    "fit",
                    str(EXAMPLE),
                    f"--bootstrap={RESAMPLES}",
                    "--scheduler",
                    client.scheduler.address,
                ]
            )
        assert capsys.readouterr().out == edge_csv.write(expected, isolated=False)

        def replace_the_last():  # For a while there is no worker, and no copy of the table.
            second.kill()
            dask("worker", "--no-nanny", "--nthreads=2")

        actions = {4: first.kill, 10: replace_the_last}
        when_resampled(monkeypatch, actions)
        graph = tearless.learn(EXAMPLE, bootstrap=RESAMPLES, client=client)
        assert not actions
        assert (graph.links, graph.missed_links) == (expected.links, expected.missed_links)
        assert graph.report.settings["resamples"] == RESAMPLES

        when_resampled(monkeypatch, {3: scheduler.terminate})
        graph = tearless.learn(EXAMPLE, bootstrap=500, client=client)
        assert "The workers failed after" in graph.report.notices[-1]
        assert (graph.weights == expected.weights).all()


def test_workers_that_cannot_do_the_work(dask, expected, tmp_path):
    """First one without tearless, then one with another version, then one that a job kills."""
    (tmp_path / "other").mkdir()
    (tmp_path / "other/tearless.py").write_text("raise ImportError")
    dask("scheduler", "--port=0", DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES="0")
    dask("worker", "--no-nanny", "--nthreads=1", PYTHONPATH=str(tmp_path / "other"))
    with distributed.Client(scheduler_file=tmp_path / "scheduler.json", timeout=60) as client:
        client.wait_for_workers(1, timeout=120)
        with pytest.raises(tearless.InputError, match=r"but tcp://\S+ has none"):
            tearless.learn("absent.csv", bootstrap=5, client=client)

        (tmp_path / "other/tearless.py").write_text("__version__ = '0.0.1'")
        with pytest.raises(tearless.InputError, match=r"has 0\.0\.1"):
            tearless.learn("absent.csv", bootstrap=5, client=client)

        client.retire_workers(list(client.nthreads()), close_workers=True)
        dask("worker", "--no-nanny", "--nthreads=1")
        options = Options(bootstrap=5, client=client)
        table = read_table(EXAMPLE, options)
        graph = bootstrap(expected, table, lambda *_: os._exit(1), options, Monitor())
        assert "KilledWorker" in graph.report.notices[-1]
        assert (graph.weights == expected.weights).all()
