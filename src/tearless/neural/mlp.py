"""One small network per column: the model of Zheng et al. (2020)."""

from typing import NamedTuple

import numpy as np
import torch

from tearless.arrays import Bools, Floats, Ints
from tearless.errors import InputError
from tearless.table.moments import Moments

MAX_ACTIVATIONS, MAX_WEIGHTS, MAX_UNITS = 250_000_000, 2_500_000, 1000
SLOPE = 0.03  # the mean square of a unit's slope that the output layer cannot make up for


class Loss(NamedTuple):
    lambda2: float
    # Which noise variance each predicted column has. None is least squares: all are 1.
    noise: Ints | None = None
    decay_biases: bool = False


class Networks:
    """Each of the q predicted columns is v·sigmoid(Wx + b) + c, from all p columns.

    θ holds W (q x units x p), b, and the logarithms of the noise variances. Given those, v and c
    are a ridge regression, which is solved exactly. That takes them out of the search, and with
    them most of its ill conditioning. For the same reason b is the bias on centred columns.

    A GPU makes the host wait for each result that it sends back, so a call asks for only two.
    """

    def __init__(
        self, rows: Floats, layout: Moments, units: int, loss: Loss, device: torch.device
    ) -> None:
        q, (n, p) = len(layout.targets), rows.shape
        if q * units * n > MAX_ACTIVATIONS or q * units * p > MAX_WEIGHTS or units > MAX_UNITS:
            raise InputError(
                f"hidden_units={units} is too many for {n:,} rows of {p} columns. "
                "Use fewer units, rows or columns."
            )
        self.loss, self.targets = loss, layout.targets
        self.shape = q, units, p
        cells = layout.owner * layout.d + layout.owner[self.targets, None]
        self.cells: Ints = np.broadcast_to(cells[:, None], self.shape).ravel()
        self.mean = rows.mean(0) if loss.decay_biases else np.zeros(p)
        centred = (rows - rows.mean(0)).astype(np.float32)
        self.variance = np.square(centred, dtype=np.float64).mean(0)
        self.X = torch.as_tensor(np.vstack([centred.T, np.ones_like(centred[:, 0])]), device=device)
        # For each predicted column: its hidden units, a row of ones, and the column itself.
        self.Z = self.X.new_ones(units + 2, q, n)
        self.Z[-1] = self.X[self.targets.tolist()]
        # No column is fitted more closely than float32 can tell.
        self.floor = 1e-6 * self.variance[self.targets] + 1e-30

    def initial(self, rng: np.random.Generator, dag: Bools | None = None) -> Floats:
        """A random θ inside the domain of h: faint on all edges, or strong on those of a `dag`.

        W = 0 is a local minimum, and a faint start falls into it where a curve has no trend.
        """
        q, units, p = self.shape
        size = np.full(self.shape, (0.4 / (units * p)) ** 0.5)
        if dag is not None:
            size = dag.ravel()[self.cells].reshape(self.shape).astype(float)
            size /= np.sqrt(size.sum(2, keepdims=True).clip(1))
        W = size * rng.normal(size=self.shape) / np.sqrt(np.maximum(self.variance, 1))
        parts = [W.ravel(), 0.5 * rng.normal(size=q * units)]
        if (noise := self.loss.noise) is not None:
            total = np.bincount(noise, self.variance[self.targets] + self.floor)
            parts.append(np.log(total / np.bincount(noise)))
        return np.concatenate(parts)

    def __call__(self, theta: Floats) -> tuple[float, Floats, Floats]:
        lambda2, noise, decay_biases = self.loss
        q, units, p = self.shape
        W = theta[: q * units * p].reshape(-1, p)
        b, log_variance = theta[W.size : W.size + len(W)], theta[W.size + len(W) :]
        precision = np.ones(q) if noise is None else np.exp(-log_variance.clip(-200, 200))[noise]
        decay = lambda2 * decay_biases

        v, offset, kappa, level = self._output_layer(self._forward(W, b), precision, decay)
        shift = kappa * offset / precision  # the mean residual that the decay of c leaves
        squares, back = self._backward(v, (v * level).sum(1) + shift)
        mse = squares - shift**2 + self.floor
        back *= (v * -precision[:, None]).reshape(-1, 1)

        bias = b - W @ self.mean
        ridge = lambda2 * (np.vdot(W, W) + np.vdot(v, v)) + decay * bias @ bias
        value = (precision @ mse + kappa @ offset**2 + ridge) / 2
        gradient = [
            (back[:, :p] + lambda2 * W - decay * bias[:, None] * self.mean).ravel(),
            back[:, p] + decay * bias,
        ]
        bend = SLOPE * (precision[:, None] * v * v).ravel()
        curvature = [(bend[:, None] * self.variance).ravel() + lambda2 + 1e-4, bend + 1e-2]
        if noise is not None:
            counts = np.bincount(noise)
            misfit = np.bincount(noise, precision * mse + (kappa * offset) ** 2 / precision)
            # At the best variance, each group's loss is then (columns / 2) log(RSS / n).
            value += counts @ (log_variance + np.log(counts) - 1) / 2
            gradient.append((counts - misfit) / 2)
            curvature.append(np.maximum(counts, misfit) / 2)
        return float(value), np.concatenate(gradient), np.concatenate(curvature)

    def _forward(self, W: Floats, b: Floats) -> Floats:
        """Fill in the hidden units, and give each predicted column's second moments of Z."""
        (q, units, p), n = self.shape, self.X.shape[1]
        layer = np.column_stack([W, b]).reshape(q, units, p + 1).swapaxes(0, 1)
        torch.mm(self._tensor(layer).view(-1, p + 1), self.X, out=self.Z[:units].view(-1, n))
        self.Z[:units].sigmoid_()
        Z = self.Z.swapaxes(0, 1)
        return _array(Z.bmm(Z.mT)) / n

    def _output_layer(
        self, moments: Floats, precision: Floats, decay: float
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The best v; the offset left to c, which costs κ·offset²/2; κ; and the units' means."""
        level, mean = moments[:, -2, :-2], self.mean[self.targets]
        kappa = decay / (1 + decay / precision)
        pull = (kappa / precision)[:, None] * level
        gram = moments[:, :-2, :-2] + (pull - level)[:, :, None] * level[:, None]
        gram += (self.loss.lambda2 / precision + 1e-6)[:, None, None] * np.eye(self.shape[1])
        cross = moments[:, -1, :-2] + pull * mean[:, None]
        v = np.linalg.solve(gram, cross[..., None])[..., 0].astype(np.float64)
        return v, mean - (v * level).sum(1), kappa, level

    def _backward(self, v: Floats, shift: Floats) -> tuple[Floats, Floats]:
        """For r = y - v·H + shift: the means of r², and of r·H(1 - H) times each input."""
        (q, units, p), n = self.shape, self.X.shape[1]
        # The residuals are taken row by row, since the moments are too coarse in float32.
        weights = np.column_stack([-v, shift, np.ones(q)])
        R = self._tensor(weights[:, None]).bmm(self.Z.swapaxes(0, 1)).view(q, n)
        H = self.Z[:units]
        H.addcmul_(H, H, value=-1).mul_(R)
        means = _array(torch.cat([R.square().sum(1), (H.view(-1, n) @ self.X.T).view(-1)])) / n
        return means[:q], means[q:].reshape(units, q, p + 1).swapaxes(0, 1).reshape(-1, p + 1)

    def _tensor(self, array: Floats) -> torch.Tensor:
        return torch.as_tensor(array.astype(np.float32, order="C"), device=self.X.device)


def _array(tensor: torch.Tensor) -> Floats:
    return tensor.cpu().numpy().astype(np.float64)
