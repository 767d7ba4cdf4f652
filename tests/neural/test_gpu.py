"""What only a CUDA GPU can show. The CPU is the independent answer."""

import subprocess
import sys

import numpy as np
import pytest

import tearless

torch = pytest.importorskip("torch")
acyclicity = pytest.importorskip("tearless.neural.acyclicity")

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
each_method = pytest.mark.parametrize("method", ["notears-mlp", "dagma-mlp", "dag-gnn"])


def case(method="dagma-mlp", n=500):
    mechanism = "linear" if method == "dag-gnn" else "mim"
    return tearless.simulate(5, n, degree=1, mechanism=mechanism, random_state=1)


def learn(X, method="dagma-mlp", **options):
    return tearless.learn(X, method=method, **{"device": "cuda", "published": True} | options)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


@each_method
@pytest.mark.parametrize("published", [False, True])
def test_the_gpu_finds_the_graph_that_the_cpu_finds(method, published):
    X = case(method).X
    gpu, cpu = (learn(X, method, published=published, device=name) for name in ("cuda", "cpu"))
    assert gpu.report.settings["device"] == "cuda"
    assert ((gpu.weights != 0) == (cpu.weights != 0)).all()
    np.testing.assert_allclose(gpu.weights, cpu.weights, rtol=0.25)


@each_method
def test_a_large_table_goes_to_the_gpu_where_a_seed_fixes_the_result(method):
    def state():
        seeds = torch.get_rng_state().tolist(), torch.cuda.get_rng_state().tolist()
        return seeds, torch.get_float32_matmul_precision(), torch.is_autocast_enabled("cuda")

    X = case(method, 50_000).X
    first = learn(X, method, device=None)
    with torch.autocast("cuda"):
        before = state(), torch.cuda.memory_allocated()
        second = learn(X, method, device=None)
        assert (state(), torch.cuda.memory_allocated()) == before
    assert first.report.settings["device"] == "cuda"
    assert (first.report.raw_weights == second.report.raw_weights).all()


def test_a_small_table_does_not_start_the_gpu():
    fit = "tearless.learn(tearless.simulate(3, 100, degree=1).X, method='dagma-mlp')"
    code = f"import tearless, torch; {fit}; print(torch.cuda.is_initialized())"
    assert python("-c", code).stdout.strip() == "False"


def test_the_estimator_and_the_command_line(tmp_path):
    truth, table, saved = case(), tmp_path / "table.csv", tmp_path / "graph.json"
    truth.data.to_csv(table, index=False)
    fitted = tearless.DAGMAMLP(device="cuda:0", published=True).fit(table)
    assert ((fitted.adjacency_matrix_ != 0) == (truth.weights != 0)).all()
    flags = ["--method", "dagma-mlp", "--published", "--device", "cuda:0"]
    python("-m", "tearless", "fit", table, *flags, "-o", saved)
    assert tearless.load(saved).report.settings["device"] == "cuda:0"
    assert (tearless.load(saved).weights == fitted.graph_.weights).all()


def test_the_bootstraps_workers_share_the_gpu():
    X = case(n=200).X[:, :3]
    alone, shared = (learn(X, bootstrap=12, n_jobs=count) for count in (1, 3))
    assert shared.report.settings["resamples"] == 12
    assert shared.links == alone.links


def test_a_gpu_that_is_not_there_is_refused_and_the_others_still_work():
    with pytest.raises(tearless.InputError, match="cannot be used"):
        learn(case().X, device=f"cuda:{torch.cuda.device_count()}")
    assert learn(case().X).report.converged


def test_a_full_gpu_is_refused_by_name():
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 2**27
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(tearless.InputError, match="too little free memory"):
            learn(case(n=50_000).X, hidden_units=900)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("kind", ["exp", "poly", "logdet"])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-9), (torch.float32, 1e-4)])
def test_h_and_its_gradient_agree_with_numpy(kind, dtype, error):
    W = np.random.default_rng(0).uniform(-1, 1, (3, 12, 12)) / 12**0.5
    leaf = torch.tensor(W, dtype=dtype, device="cuda", requires_grad=True)
    h = getattr(acyclicity, kind)(leaf)
    h.sum().backward()
    assert (h.device, h.dtype) == (leaf.device, dtype)
    values, gradients = zip(*(tearless.acyclicity(each, kind) for each in W), strict=True)
    np.testing.assert_allclose(h.detach().cpu(), values, rtol=error)
    np.testing.assert_allclose(leaf.grad.cpu(), gradients, rtol=error)


def test_logdet_is_infinite_outside_its_domain():
    W = torch.tensor([[0.0, 1], [1, 0]], device="cuda")
    h = acyclicity.logdet(torch.stack([W / 2, W, 2 * W]))
    assert h.isinf().tolist() == [False, True, True]
