import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

import tearless
from tearless import InputError, Knowledge

torch = pytest.importorskip("torch")

METHODS = ["notears-mlp", "dagma-mlp", "dag-gnn"]
each_method = pytest.mark.parametrize("method", METHODS)
each_mode = pytest.mark.parametrize("published", [False, True])


def learn(data, method="dagma-mlp", **options):
    return tearless.learn(data, method=method, **{"device": "cpu", "n_jobs": 1} | options)


def edges(graph):
    return {(graph.names[e.source], graph.names[e.target]) for e in graph.links if not e.lag}


def curves(n=400):
    rng = np.random.default_rng(0)
    a, b, c, d = rng.normal(size=(4, n))
    b += 3 * np.sin(1.5 * a)
    c += 3 * np.tanh(b)
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d})


@each_method
def test_the_default_recovers_a_graph_in_any_units_order_and_signs(method):
    frame = curves()
    graph = learn(frame, method)
    assert edges(graph) == {("a", "b"), ("b", "c")}
    assert not graph.undecided.any()
    units = np.array([-1e3, 1e-4, -7, 2])
    other = learn((frame * units + 5).iloc[:, ::-1], method)
    rescaled = graph.weights * units / units[:, None]
    np.testing.assert_allclose(other.weights[::-1, ::-1], rescaled, rtol=1e-3)


@each_method
def test_the_published_method_recovers_a_graph(method):
    mechanism = "linear" if method == "dag-gnn" else "mim"
    truth = tearless.simulate(5, 500, degree=1, mechanism=mechanism, random_state=1)
    graph = learn(truth.X, method, published=True)
    assert ((graph.weights != 0) == (truth.weights != 0)).all()
    assert graph.report.converged


@pytest.mark.parametrize(
    ("method", "published"),
    [*((method, False) for method in METHODS), ("notears-mlp", True), ("dagma-mlp", True)],
)
def test_finds_a_dependence_without_correlation(method, published):
    rng = np.random.default_rng(1)
    x, noise, z = rng.normal(size=(3, 200))
    x, noise, z = np.append(x, -x), np.tile(noise, 2), np.tile(z, 2)
    frame = pd.DataFrame({"x": x, "y": 4 * np.cos(1.5 * x) + noise, "z": rng.permutation(z)})
    assert frame.x.corr(frame.y) == pytest.approx(0, abs=1e-12)
    assert edges(learn(frame, method, published=published)) == {("x", "y")}


@each_method
def test_finds_a_pure_interaction(method):
    X = np.random.default_rng(2).normal(size=(500, 6))
    X[:, 2] = X[:, 0] * X[:, 1] + 0.5 * X[:, 2]
    assert edges(learn(X, method)) == {("x0", "x2"), ("x1", "x2")}


@pytest.mark.parametrize("n", [12, 300])
def test_finds_nothing_in_noise(n):
    assert not learn(np.random.default_rng(3).normal(size=(n, 8))).links


def test_a_straight_edge_is_undecided_unless_the_noise_is_equal():
    x, noise = np.random.default_rng(4).normal(size=(2, 500))
    frame = pd.DataFrame({"x": x, "y": x + noise})
    graph = learn(frame)
    assert graph.undecided[0, 1]
    assert graph.links[0].standardized == pytest.approx(frame.x.corr(frame.y))
    graph = learn(frame, noise="equal")
    assert edges(graph) == {("x", "y")}
    assert not graph.undecided.any()


@each_method
@each_mode
def test_knowledge_is_a_hard_constraint(method, published):
    knowledge = Knowledge(forbidden=[("a", "b")], required=[("c", "b"), ("d", "a")])
    graph = learn(curves(150), method, published=published, knowledge=knowledge)
    assert {("c", "b"), ("d", "a")} <= edges(graph)
    assert graph.report.raw_weights[0, 1] == 0
    assert not graph.report.dropped


@each_method
def test_categories_and_missing_cells(method):
    rng = np.random.default_rng(5)
    level, (x, y, z) = rng.integers(3, size=400), rng.normal(size=(3, 400))
    y += (level - 1) * 2 * x
    z[::10] = np.nan
    frame = pd.DataFrame({"kind": np.array(list("pqr"))[level], "x": x, "y": y, "z": z})
    assert edges(learn(frame, method)) == {("kind", "y"), ("x", "y")}


@each_method
def test_lags(method):
    X = np.random.default_rng(6).normal(size=(400, 3))
    X[1:, 1] += 3 * np.cos(2 * X[:-1, 0])
    assert [(e.source, e.target, e.lag) for e in learn(X, method, lags=1).links] == [(0, 1, 1)]


def test_a_constant_column_is_no_intercept():
    graph = learn(curves(100).assign(d=1.0).to_numpy() + 3, "dag-gnn", published=True)
    assert not graph.report.raw_weights[3].any()


def test_a_threshold_cuts_the_default_too():
    graph = learn(curves())
    cut = learn(curves(), threshold=max(edge.strength for edge in graph.links))
    assert len(cut.links) == 1 < len(graph.links)


@each_method
def test_a_seed_fixes_the_result_and_pytorch_is_left_as_found(method):
    def state():
        rng = torch.get_rng_state().tolist()
        return rng, torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled()

    frame = curves(100)[["a", "b"]]
    first = learn(frame, method, published=True)
    # A stray tensor would land on the meta device, and fail.
    with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
        before = state()
        second = learn(frame, method, published=True)
        assert state() == before
    assert (first.report.raw_weights == second.report.raw_weights).all()


def test_fits_that_overlap_leave_the_thread_counts_as_found():
    from tearless.neural.runtime import computing

    def counts():
        with ThreadPoolExecutor(1) as new:
            inherited = new.submit(torch.get_num_threads).result()
        return inherited, [pool["num_threads"] for pool in threadpool_info()]

    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:
        before = counts()
        fits = [(thread, computing(torch.device("cpu"), 1)) for thread in (a, b)]
        for thread, fit in fits:
            thread.submit(fit.__enter__).result()
        for thread, fit in fits:
            thread.submit(fit.__exit__, None, None, None).result()
        after = counts()
    torch.set_num_threads(threads)
    assert after == before


def test_only_a_large_table_looks_for_a_gpu(monkeypatch):
    asked = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: asked.append(True))
    for n, expected in [(100, False), (30_000, True)]:
        graph = learn(curves(n), device=None, published=True, time_limit=1e-9)
        assert (graph.report.settings["device"], bool(asked)) == ("cpu", expected)


def test_a_full_device_is_refused_by_name(monkeypatch):
    def full(*_, **__):
        raise torch.cuda.OutOfMemoryError

    monkeypatch.setattr(torch, "mm", full)
    with pytest.raises(InputError, match="device='cpu' has too little free memory"):
        learn(curves())


def test_a_noiseless_effect_keeps_its_parents_alone():
    a, b, c = np.random.default_rng(7).normal(size=(3, 3000))
    graph = learn(pd.DataFrame({"a": a, "b": b, "c": c, "y": np.tanh(2 * a) + b * b}))
    assert edges(graph) == {("a", "y"), ("b", "y")}


def test_scikit_learns_checks_on_the_default():
    # The three methods share all that the checks can see. These make some sixty fits.
    results = check_estimator(tearless.DAGMAMLP(), on_fail=None, on_skip=None)
    assert not [each for each in results if each["status"] == "failed"]


@each_method
@each_mode
def test_a_spent_time_limit_still_gives_a_graph(method, published):
    graph = learn(curves(), method, published=published, time_limit=1e-9)
    assert graph.report.timed_out
    assert tearless.acyclicity(graph.weights)[0] == 0


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (curves(), {"device": "abacus"}, "device='abacus'"),
        (curves(), {"device": "cuda:99"}, "device='cuda:99'"),
        (curves(), {"hidden_units": 10**9}, "hidden_units"),
        (curves(), {"method": "dag-gnn", "hidden_units": 10**9}, "hidden_units"),
        (curves(), {"method": "dag-gnn", "lambda2": 0.1}, "lambda2"),
        (curves(), {"solver": "pqn"}, "solver"),
        (curves() * 1e20, {"published": True}, "largest value"),
        (np.random.default_rng(0).normal(size=(20, 501)), {}, "at most 500 columns"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(InputError, match=message):
        learn(data, **options)


@each_method
def test_says_how_to_get_pytorch(method, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r'pip install "\.\[torch\]"'):
        learn(curves(), method)
