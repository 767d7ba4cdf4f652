import numpy as np
import pytest

import tearless

torch = pytest.importorskip("torch")
acyclicity = pytest.importorskip("tearless.neural.acyclicity")

KINDS = ["exp", "poly", "logdet"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 2, 7, 12])
def test_a_batch_agrees_with_numpy(kind, d):
    W = np.random.default_rng(d).uniform(-1, 1, (2, 3, d, d)) / d**0.5
    settings = {"s": 1.5} if kind == "logdet" else {}
    leaf = torch.tensor(W, requires_grad=True)
    h = getattr(acyclicity, kind)(leaf, **settings)
    h.sum().backward()
    assert h.shape == (2, 3)
    for k in np.ndindex(2, 3):
        value, gradient = tearless.acyclicity(W[k], kind, **settings)
        assert h[k].item() == pytest.approx(value, rel=1e-9)
        np.testing.assert_allclose(leaf.grad[k], gradient, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_second_derivatives(kind):
    W = torch.tensor(np.random.default_rng(0).uniform(-0.4, 0.4, (3, 3)), requires_grad=True)
    assert torch.autograd.gradgradcheck(getattr(acyclicity, kind), (W,))


@pytest.mark.parametrize("kind", KINDS)
def test_zero_on_a_dag(kind):
    W = torch.tensor(tearless.simulate(8).weights, dtype=torch.float32) / 2
    h = getattr(acyclicity, kind)(W)
    assert h.dtype == torch.float32
    assert h.item() == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(("kind", "expected"), [("exp", 1e-12), ("poly", 0.5e-12)])
def test_a_faint_cycle_survives_float32(kind, expected):
    W = torch.tensor([[0, 1], [1e-6, 0]], dtype=torch.float32)
    assert getattr(acyclicity, kind)(W).item() == pytest.approx(expected, rel=1e-4, abs=0)


def test_logdet_is_infinite_outside_its_domain():
    swap = torch.tensor([[0.0, 1], [1, 0]])
    cycles = torch.block_diag(swap, swap)  # At weight 2 the determinant is positive again.
    W = torch.stack([0.5 * cycles, cycles, 2 * cycles]).requires_grad_()
    h = acyclicity.logdet(W)
    h.sum().backward()
    assert h.isinf().tolist() == [False, True, True]
    assert W.grad.isfinite().all()


@pytest.mark.parametrize("W", [np.eye(2), torch.ones(2, 3), torch.ones(2), torch.eye(2).long()])
def test_refuses_what_is_no_square_tensor(W):
    with pytest.raises(tearless.InputError, match="W must be"):
        acyclicity.exp(W)
