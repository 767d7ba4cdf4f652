"""The graph autoencoder of Yu et al. (2019), with the loss that their program minimises."""

import numpy as np
import torch
from torch import Tensor

from tearless.arrays import Floats, Ints
from tearless.errors import InputError
from tearless.monitor import Monitor
from tearless.neural.descent import Local, descend
from tearless.table.moments import Moments

MAX_UNITS = 100_000
SHRINK = 0.5  # of the gain per round, which ends near that of the authors' program


class Autoencoder:
    """z = (I - Aᵀ)(f(x) + b) - b and x̂ = g((I - Aᵀ)⁻¹(z + b) - b), under ½|x - x̂|² + ½|z|².

    z is not sampled, so the decoder undoes I - Aᵀ exactly: x̂ = g(f(x)), with no inverse to take.
    And given the networks f and g, which act on each cell alone, the loss in A needs only second
    moments. So θ is just A (p x q), and `train` moves f, g and b between the solves for it.

    Scaling f down and g's input up lowers the loss without end, and changes nothing else. Gradient
    steps creep along that valley. Here the square of the scale is a factor of its own, `gain`.
    """

    def __init__(
        self,
        rows: Floats,
        layout: Moments,
        units: int,
        per_node: bool,
        device: torch.device,
        rng: np.random.Generator,
    ) -> None:
        if not 2 <= units <= MAX_UNITS:
            raise InputError(f"dag-gnn takes 2 to {MAX_UNITS:,} hidden_units, not {units}.")
        self.per_node, self.q = per_node, len(layout.targets)
        self.cells: Ints = (layout.owner[:, None] * layout.d + layout.owner[layout.targets]).ravel()
        self.X = torch.tensor(rows, dtype=torch.float32, device=device)
        spread = float(np.square(rows).mean()) ** 0.5
        self.stiffness = rows.shape[1] * spread**2 + 1  # about the curvature in a network weight
        f, g = _identity(spread, units, rng), _identity(spread, units, rng)
        self.gain = 1.0
        self._settle(np.concatenate([f, g, [0]]))

    def __call__(self, theta: Floats) -> tuple[float, Floats, Floats]:
        A = theta.reshape(-1, self.q)
        slope = self.gram @ A - self.cross
        variance = np.maximum(self.square + (A * (slope - self.cross)).sum(0), 0) + self.floor
        # With a noise variance per node, the likelihood depends on their geometric mean.
        spread = np.exp(np.log(variance).mean()) if self.per_node else variance.mean()
        weight = self.gain * (spread / variance if self.per_node else np.ones(self.q))
        curvature = np.outer(self.gram.diagonal() + self.floor, weight)
        loss = self.q * (self.misfit + self.gain * spread) / 2
        return loss, (slope * weight).ravel(), curvature.ravel()

    def train(self, theta: Floats, steps: int, monitor: Monitor) -> None:
        """Improve the networks for this A."""
        self.gain *= SHRINK
        A = self._tensor(theta).view(-1, self.q)
        stiffness, none = np.full_like(self.networks, self.stiffness), np.zeros_like(self.networks)

        def smooth(networks: Floats) -> Local:
            leaf = self._tensor(networks).requires_grad_()
            code, b, misfit = self._encode(leaf)
            variance = (code[:, : self.q] - (code + b) @ A).square().mean(0) + self.floor
            spread = variance.log().mean().exp() if self.per_node else variance.mean()
            loss = self.q * (misfit + self.gain * spread) / 2
            (gradient,) = torch.autograd.grad(loss, leaf)
            return Local(loss.item(), gradient.cpu().double().numpy(), stiffness, none)

        self._settle(descend(smooth, self.networks, none, steps, 0, monitor))

    def _settle(self, networks: Floats) -> None:
        """Take these networks, and the moments of their code."""
        code, b, misfit = self._encode(self._tensor(networks))
        if code.is_mps:  # Apple's GPUs have no float64.
            code, b = code.cpu(), b.cpu()
        causes, effects = code.double() + b, code[:, : self.q].double()
        self.networks, self.misfit = networks, misfit.item()
        self.gram: Floats = (causes.T @ causes).cpu().numpy() / len(code)
        self.cross: Floats = (causes.T @ effects).cpu().numpy() / len(code)
        self.square: Floats = effects.square().mean(0).cpu().numpy()
        self.floor = 1e-10 * float(self.square.mean()) + 1e-30

    def _encode(self, networks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """f(x), b, and the mean square of x - x̂."""
        f, g = networks[:-1].view(2, -1)
        code = relu_network(f, self.X)
        error = relu_network(g, code[:, : self.q]) - self.X[:, : self.q]
        return code, networks[-1], error.square().mean()

    def _tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, dtype=self.X.dtype, device=self.X.device)


def relu_network(parameters: Tensor, x: Tensor) -> Tensor:
    """Σ v·relu(wx + b) + c for each cell of x, from `parameters` (w, b, v, c).

    The function is linear between its kinks. So each cell looks up its piece, and never meets
    the units one by one.
    """
    w, b, v = parameters[:-1].view(3, -1)
    kinks, order = (-b / w).detach().nan_to_num(0.0).sort()
    # Left of all kinks the units with w < 0 are on. Each kink then switches its own unit.
    lines = (v * torch.stack([w, b]))[:, order]
    falls = w.signbit()[order]
    first = (lines * falls).sum(1, keepdim=True)
    slope, intercept = torch.cat([first, torch.where(falls, -lines, lines)], 1).cumsum(1)
    piece = torch.bucketize(x.detach().contiguous(), kinks).ravel()
    line = _looked_up(slope, piece) * x.ravel() + _looked_up(intercept, piece)
    return line.view_as(x) + parameters[-1]


def _looked_up(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, in the form whose gradient this device sums quickly and in a fixed order."""
    if not table.is_cuda:
        return table.index_select(0, index)
    # A GPU sums the uses of one entry in turn, so they are shared among copies of the table.
    copies = max(1, 2**16 // len(table))
    copy = torch.arange(len(index), device=index.device) % copies
    return table.expand(copies, -1)[copy, index]


def _identity(spread: float, units: int, rng: np.random.Generator) -> Floats:
    """A network that starts as x -> x, with kinks ready about as far out as `spread`.

    Its units come in pairs, since relu(t) - relu(-t) = t. An odd one out starts silent.
    """
    pairs = units // 2
    w = np.full(pairs, pairs**-0.5)
    b = w * spread * rng.normal(size=pairs)
    odd = np.zeros(units - 2 * pairs)
    return np.concatenate([w, -w, odd + w[0], b, -b, odd, w, -w, odd, [-w @ b]])
