import multiprocessing
import os
import signal
import time
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np
import psutil
import pytest
from tables import from_rows

import tearless
from tearless import workers
from tearless.dag.column import Column
from tearless.dag.record import Edge, Record
from tearless.io.tables.reading import read_table
from tearless.monitor import Monitor
from tearless.options import Options
from tearless.pipeline import fit_table
from tearless.resample import Resample, bootstrap, draw_rows, rated
from tearless.table.constraints import Constraints

COLUMNS = (Column("a"), Column("b"))
GRAPH = Record(COLUMNS, (Edge(0, 1, 1.0, "given"),), model="nonlinear")  # It is fitted to rows.


def numbered_rows(n=64, lags=0):
    rows = np.column_stack([np.arange(n), np.random.default_rng(0).random((n, 2 * lags + 1))])
    return from_rows(COLUMNS, rows, lags)


def test_shares_are_counts_over_all_resamples():
    forward, backward = Edge(0, 1, 2.0, "structure"), Edge(1, 0, 0.4, "structure")
    lagged, open_ = Edge(1, 0, 9.0, "time", 1), Edge(0, 1, 3.0, None)
    frequent, rare = Edge(2, 1, 5.0, None), Edge(0, 2, 1.0, None)
    fits = [
        (forward, frequent),
        (forward, frequent),
        (backward, frequent),
        (open_,),
        (lagged, rare),
    ]
    [link, never], [missed] = rated((forward, Edge(0, 3, 1.0, None)), [*map(Resample, fits)])
    assert link.confidence == (0.8, 0.4, 0.2, 0.2, 2.0, 3.0)
    assert never.confidence == (0, 0, 0, 0, None, None)
    assert missed == frequent._replace(confidence=(0.6, 0, 0, 0.6, 5.0, 5.0))


def test_a_resample_without_the_edge_still_counts_for_its_interval():
    edge = Edge(0, 1, 2.0, None)
    [link], _ = rated((edge,), [Resample((edge,), [9.0]), Resample((), [0.5])])
    assert link.confidence == (0.5, 0, 0, 0.5, 0.5, 2.0)


def test_the_interval_of_a_regression_is_the_textbooks():
    a, noise = np.random.default_rng(1).normal(size=(2, 500))
    known = tearless.Knowledge(tiers=[["x0"], ["x1"]])
    graph = tearless.learn(np.column_stack([a, 2 * a + noise]), knowledge=known, bootstrap=300)
    [edge] = graph.links
    expected = edge.weight + np.array([-1.96, 1.96]) * edge.std_error
    assert edge.confidence[4:] == pytest.approx(expected, abs=0.5 * edge.std_error)
    assert edge.confidence[:4] == (1, 1, 0, 0)  # Every resample obeys the knowledge.


def test_supported_links_are_true_and_the_main_fit_is_unchanged():
    simulation = tearless.simulate(12, 300, variances="unequal", min_weight=0.2, max_weight=1)
    graph = tearless.learn(simulation.X, bootstrap=40)
    true = (simulation.weights != 0) | (simulation.weights.T != 0)
    sure = [edge for edge in graph.links if edge.confidence.support > 0.9]
    assert 10 <= len(sure) < len(graph.links)
    assert all(true[edge.source, edge.target] for edge in sure)
    plain = [edge._replace(confidence=None) for edge in graph.links]
    assert plain == list(tearless.learn(simulation.X).links)


def test_resamples_of_noise_gain_fewer_stray_edges_than_at_face_value():
    counts = []

    def refit(table, seed, monitor):
        both = table, replace(table, moments=replace(table.moments, n=1000))
        fits = [fit_table(each, Constraints.none(40, 40), Options(), monitor) for each in both]
        counts.append([len(fit.links) for fit in fits])
        return GRAPH

    noise = np.random.default_rng(0).normal(size=(1000, 40))
    table = from_rows([Column(f"x{j}") for j in range(40)], noise)
    bootstrap(GRAPH, table, refit, Options(bootstrap=20, n_jobs=1), Monitor())
    ours, at_face_value = np.sum(counts, axis=0)
    assert 3 * ours < at_face_value


def test_resamples_keep_a_direction_that_rests_on_the_shape_of_the_noise():
    a, noise = np.random.default_rng(0).uniform(size=(2, 400))
    [edge] = tearless.learn(np.column_stack([a, a + noise]), bootstrap=40).links
    assert (edge.source, edge.reason) == (0, "non-gaussian")
    assert edge.confidence.forward > 0.8


def slow(job):
    """The job, whose trial run takes all the time that it is given, as if it needed processes."""

    def slowed(*arguments):
        monitor = arguments[-1]
        while monitor.deadline < inf and not monitor.expired():
            time.sleep(0.001)
        return job(*arguments)

    return slowed


def test_threads_and_processes_give_the_same_result():
    X = tearless.simulate(8, 200).X
    learn = partial(tearless.learn, X, bootstrap=30)
    alone = learn(n_jobs=1)
    assert learn(n_jobs=3).links == alone.links
    assert learn(n_jobs=1, random_state=1).links != alone.links

    def refit(table, seed, monitor):
        return fit_table(table, Constraints.none(8, 8), Options(random_state=seed), monitor, True)

    rated_on = partial(bootstrap, alone, read_table(X, Options()), slow(refit))
    one, two = (rated_on(Options(bootstrap=20, n_jobs=k), Monitor()) for k in (1, 2))
    assert (one.links, one.report.notices) == (two.links, ())


def places(long=True, nbytes=0):
    """The processes that run some jobs."""
    job = lambda k, _: os.getpid()  # noqa: E731
    run = workers.run(slow(job) if long else job, 40, nbytes, Options(n_jobs=2), Monitor(30))
    results = dict(run)
    assert sorted(results) == list(range(40))
    return set(results.values())


def test_only_long_runs_on_small_tables_start_processes():
    assert places(long=False) == places(nbytes=2**30) == {os.getpid()}
    assert os.getpid() not in places()


@pytest.mark.skipif(os.name != "posix", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("daemon", [False, True])
def test_a_forked_child_and_then_its_parent_can_run_jobs(daemon):
    places()
    child = multiprocessing.get_context("fork").Process(target=places, daemon=daemon)
    child.start()
    child.join(40)
    child.kill()
    assert child.exitcode == 0
    assert places()


def test_a_process_that_is_killed_costs_no_graph_and_no_later_run():
    here, options = os.getpid(), Options(bootstrap=99, n_jobs=2)
    refit = slow(lambda *_: GRAPH if os.getpid() == here else os._exit(1))
    result = bootstrap(GRAPH, numbered_rows(), refit, options, Monitor())
    assert result.links == GRAPH.links
    assert "failed after 0 of 99 resamples. TerminatedWorkerError" in result.report.notices[-1]
    assert places()


def test_the_time_limit_stops_processes():
    monitor, job = Monitor(), slow(lambda k, _: time.sleep(600) if k else os.getpid())
    results = workers.run(job, 99, 0, Options(n_jobs=2), monitor)
    _, worker = next(results)
    monitor.deadline = 0
    assert not list(results)
    assert worker != os.getpid()
    assert not psutil.pid_exists(worker)


def test_ctrl_c_waits_until_the_pool_has_taken_a_job(monkeypatch, request):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    taken = []

    class Interrupted(workers.ThreadPoolExecutor):
        def submit(self, job, k, monitor):
            signal.raise_signal(signal.SIGINT)
            taken.append(k)
            return super().submit(job, k, monitor)

    monkeypatch.setattr(workers, "ThreadPoolExecutor", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        places(long=False)
    assert taken == [0]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_time_series_are_drawn_in_blocks():
    drawn = []
    refit = lambda table, *_: drawn.append(table.rows[:, 0]) or GRAPH  # noqa: E731
    options = Options(bootstrap=5, published=True)  # which is handed the copies of a row too
    result = bootstrap(GRAPH, numbered_rows(lags=1), refit, options, Monitor())
    assert result.report.settings == {"resamples": 5, "block_length": 4}
    assert (np.diff(np.reshape(drawn, (-1, 4))) % 64 == 1).all()


def test_every_row_is_as_likely_in_a_block():
    rng = np.random.default_rng(0)
    counts = np.bincount(np.concatenate([draw_rows(10, 4, rng) for _ in range(4000)]))
    assert counts == pytest.approx(np.full(10, 4000), rel=0.05)


def test_the_time_limit_keeps_finished_resamples_and_stops_the_one_in_flight():
    monitor, calls = Monitor(), []

    def refit(table, seed, its_monitor):
        calls.append(seed)
        if len(calls) <= 3:
            return GRAPH
        while not its_monitor.expired():
            time.sleep(0.01)
        return replace(GRAPH, links=())

    def show(stage, detail):
        if detail.startswith("3 of"):
            monitor.deadline = 0

    monitor = Monitor(show=show)
    result = bootstrap(GRAPH, numbered_rows(), refit, Options(bootstrap=10**9, n_jobs=1), monitor)
    assert result.report.timed_out
    assert "after 3 of 1000000000 resamples" in result.report.notices[-1]
    assert result.links[0].confidence.support == 1


@pytest.mark.parametrize("kind", [tearless.InputError, OSError, MemoryError])
def test_resamples_that_cannot_be_fitted_are_reported_and_not_counted(kind):
    def refit(table, seed, monitor):
        if seed % 2:
            raise kind("An odd one.")
        return GRAPH

    result = bootstrap(GRAPH, numbered_rows(), refit, Options(bootstrap=20), Monitor())
    failed = 20 - result.report.settings["resamples"]
    assert 0 < failed < 20
    assert result.report.notices[-1].startswith(f"{failed} of 20")
    assert result.report.notices[-1].endswith("An odd one.")
    assert result.links[0].confidence.support == 1


def test_an_address_is_no_client():
    with pytest.raises(tearless.InputError, match="Dask client"):
        tearless.learn(np.eye(3), client="an address")
