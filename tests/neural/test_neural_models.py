"""The models and their solvers, against the plain formulas and finite differences."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Lasso

torch = pytest.importorskip("torch")

from tables import from_rows  # noqa: E402

from tearless.dag.column import Column  # noqa: E402
from tearless.monitor import Monitor  # noqa: E402
from tearless.neural.autoencoder import Autoencoder, relu_network  # noqa: E402
from tearless.neural.descent import Local, descend  # noqa: E402
from tearless.neural.mlp import Loss, Networks  # noqa: E402
from tearless.neural.training import Problem  # noqa: E402
from tearless.solvers.acyclicity import chosen  # noqa: E402
from tearless.table.constraints import Constraints  # noqa: E402

CPU = torch.device("cpu")
N, D, UNITS = 80, 3, 4
X = np.random.default_rng(0).normal(1, 1, (N, D)) @ np.triu(np.ones((D, D)))
LAYOUT = from_rows([Column(name) for name in "abc"], X).moments
LOSSES = {
    "notears": Loss(0.01),
    "dagma": Loss(0.05, np.zeros(D, dtype=int), decay_biases=True),
    "per node": Loss(0.01, np.arange(D)),
}


def differences(function, x, step):
    return [(function(x + e) - function(x - e)) / (2 * step) for e in step * np.eye(len(x))]


def networks(loss):
    rng = np.random.default_rng(1)
    model = Networks(X, LAYOUT, UNITS, loss, CPU)
    theta = model.initial(rng)
    return model, theta + 0.2 * rng.normal(size=len(theta))


def plain_loss(theta, loss):
    """The papers' loss, with the output layer found by least squares on the rows."""
    W, b, log_variance = np.split(theta, [D * UNITS * D, D * UNITS * (D + 1)])
    W, b = W.reshape(D, UNITS, D), b.reshape(D, UNITS)
    b = b - W @ X.mean(0)
    variance = np.ones(D) if loss.noise is None else np.exp(log_variance)[loss.noise]
    ridge = np.diag(np.sqrt(loss.lambda2 * np.append(np.ones(UNITS), loss.decay_biases)))
    total = loss.lambda2 * (np.sum(W**2) + loss.decay_biases * np.sum(b**2)) / 2
    for j, scale in enumerate(np.sqrt(N * variance)):
        H = np.column_stack([expit(X @ W[j].T + b[j]), np.ones(N)])
        design, y = np.vstack([H / scale, ridge]), np.pad(X[:, j] / scale, (0, UNITS + 1))
        total += np.linalg.lstsq(design, y)[1][0] / 2
    if loss.noise is not None:
        total += np.sum(np.log(variance * np.bincount(loss.noise)[loss.noise]) - 1) / 2
    return total


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_the_networks_give_the_plain_loss_and_its_gradient(loss):
    model, theta = networks(loss)
    value, gradient, curvature = model(theta)
    assert value == pytest.approx(plain_loss(theta, loss), abs=1e-4)
    expected = differences(lambda theta: plain_loss(theta, loss), theta, 1e-5)
    np.testing.assert_allclose(gradient, expected, rtol=2e-3, atol=2e-4)
    assert (curvature > 0).all()


@pytest.mark.parametrize("kind", ["exp", "poly", "logdet"])
@pytest.mark.parametrize("per_node", [False, True])
def test_the_gradient_of_a_subproblem(kind, per_node):
    rng = np.random.default_rng(2)
    model = Autoencoder(X, LAYOUT, 6, per_node, CPU, rng)
    problem = Problem(model, chosen(kind), 0.0, Constraints.none(D, D), Monitor())
    theta = problem.start(0.4 * rng.normal(size=D * D)).theta
    model.train(theta, 5, Monitor())
    expected = differences(lambda theta: problem.smooth(theta, 3, 2).value, theta, 1e-6)
    gradient = problem.smooth(theta, 3, 2).gradient
    np.testing.assert_allclose(gradient, problem.allowed * expected, rtol=1e-5, atol=1e-7)


def plain_relu_network(parameters, x):
    w, b, v = parameters[:-1].view(3, -1)
    return torch.relu(x[..., None] * w + b) @ v + parameters[-1]


def test_the_autoencoder_gives_the_papers_loss():
    rng = np.random.default_rng(3)
    model, A = Autoencoder(X, LAYOUT, 7, False, CPU, rng), 0.3 * rng.normal(size=(D, D))
    before = model(A.ravel())[0]
    model.train(A.ravel(), 8, Monitor())
    (f, g), b = torch.tensor(model.networks[:-1]).view(2, -1), model.networks[-1]
    x, R, scale = torch.tensor(X), torch.tensor(np.eye(D) - A), model.gain**0.5
    z = scale * (plain_relu_network(f, x) + b) @ R - scale * b
    back = plain_relu_network(g, ((z + scale * b) @ R.inverse() - scale * b) / scale)
    expected = ((x - back).square().sum() + z.square().sum()).item() / (2 * N)
    assert model(A.ravel())[0] == pytest.approx(expected, rel=1e-4)
    assert expected < before * model.gain


def test_the_lookup_is_the_relu_network():
    rng = np.random.default_rng(4)
    parameters = rng.normal(size=3 * 9 + 1)
    parameters[:2] = 0  # units without a kink, one off and one on
    parameters[9:11] = -1, 1
    parameters, x = (torch.tensor(a, requires_grad=True) for a in (parameters, X - 2))
    ours, plain = relu_network(parameters, x), plain_relu_network(parameters, x)
    assert torch.allclose(ours, plain)
    gradients = [torch.autograd.grad(y.sin().sum(), (parameters, x)) for y in (ours, plain)]
    assert all(map(torch.allclose, *gradients))


def test_descent_solves_a_lasso():
    rng = np.random.default_rng(5)
    A = rng.normal(size=(50, 20)) + rng.normal(size=(50, 1))
    y = A[:, :4].sum(1) + rng.normal(size=50)

    def smooth(w):
        r = A @ w - y
        return Local(r @ r / 100, r @ A / 50, (A * A).mean(0), np.zeros(20))

    w = descend(smooth, np.zeros(20), np.full(20, 0.1), 500, 1e-14, Monitor())
    expected = Lasso(0.1, fit_intercept=False, tol=1e-12).fit(A, y).coef_
    np.testing.assert_allclose(w, expected, atol=1e-5)
    assert ((w == 0) == (expected == 0)).all()
