"""A number: T(y) = f(parents) + σ(parents) ε.

Each part is as plain as the evidence allows. T is the identity or a monotone curve. f is a sum of
lines, curves and products, or a surface. σ is constant or follows the parents, and ε is Gaussian or
has a shape of its own. With none of them, the cost is the Gaussian score's.
"""

from math import inf, log
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.dag.record import Shape
from tearless.mechanisms.laws import Number
from tearless.mechanisms.predictors import Warp
from tearless.scores import noise
from tearless.scores.basis import Basis, X, Z
from tearless.scores.design import Design, Layout
from tearless.scores.lanes import padded
from tearless.scores.probes import Probes
from tearless.scores.sample import Sample
from tearless.scores.score import Family, Fitted, Parents
from tearless.scores.surface import Surface, best_surface
from tearless.scores.terms import select

_TRANSFORMS = 6  # of the child's functions
_MOST_TIES = 0.02  # Where one value fills more of a column, its noise has no density.
_SPREAD_STEPS, _SLIGHT = 3, 0.05  # A step in log σ of that variance is the last.
_NOISELESS = 1e-10  # of the variance
_FINEST = 1e-7  # of a standard deviation, as a step between values
_OVERHEAD = 8e5


class _Regression(NamedTuple):
    cost: float
    beta: Floats
    ridge: Floats
    gains: Floats  # of the blocks
    S: Floats


class _Model(NamedTuple):
    cost: float
    theta: Floats  # T, in the child's functions
    location: _Regression
    residual: Floats  # over its spread, if that varies
    surface: Surface | None = None
    spread: _Regression | None = None
    shaped: bool = False
    offset: float = 0.0  # f's mean over the rows


class NumberScore:
    """With `plain`, only f may be more than a line. If given, only the `rows` count."""

    def __init__(
        self,
        sample: Sample,
        j: int,
        probes: Probes,
        *,
        plain: bool = False,
        surfaces: bool = False,
        rows: Ints | None = None,
    ) -> None:
        self.sample, self.probes, self.rows = sample, probes, rows
        self.j, self.plain, self.surfaces = j, plain, surfaces
        y = sample.values[j] if rows is None else sample.values[j, rows]
        levels = sample.levels[j] if rows is None else np.unique(y, return_counts=True)
        self.basis = basis = sample.basis(j) if rows is None else Basis.of(y, levels)
        self.n, self.mean, self.sd = len(y), float(y.mean()), float(y.std()) or 1.0
        # No value fills much of the column, as one does in counts and in censored numbers.
        self.smooth = bool(levels[1].max() <= max(2, _MOST_TIES * len(y)))
        self.step = max(np.diff(levels[0]).min(initial=self.sd) / self.sd, _FINEST)
        size = min(_TRANSFORMS, len(basis.rows)) if basis.bends and not plain else 1
        self.Y, self.units = basis.rows[:size], np.eye(size)
        steps = np.diff(basis.values[:, :size], axis=0)
        self.slopes = steps / np.maximum(steps[:, :1], 1e-300)
        self.rank_stretch = float(2 * basis.counts @ np.log(self.slopes[:, Z])) if size > 1 else 0.0

    def describe(self, parents: Parents) -> Family:
        design = Design(self.sample, parents, self.rows)
        model, work = self._best(design)
        r = model.residual
        size = 1.25 * (sizes := np.abs(r)).sum() / self.n + 1e-300
        R = np.minimum(sizes, [[4 * size], [3 * size]])
        np.copysign(R[0], r, out=R[0])
        if self.rows is not None:
            R, on_rows = np.zeros((2, self.sample.n)), R - R.mean(axis=1, keepdims=True)
            R[:, self.rows] = on_rows
        beta, ends = model.location.beta, zip(design.bases, design.offsets, strict=True)
        ranked = [basis.bends and bool(beta[at + Z]) for basis, at in ends]
        worth, more = self.probes.worth(design, R[:1], R[1 : 2 - self.plain], ranked=ranked)
        needs = design.needs(model.location.gains)
        if model.spread:
            needs += design.needs(model.spread.gains)
        worth[list(parents)] = needs
        log_variance = log(max(float(r @ r) / self.n, 1e-13))
        transformed = bool(model.theta[Z:].any())
        bent = model.spread or model.surface or (parents and transformed)
        straight = not bent and design.is_straight(model.location.gains)
        return Family(
            model.cost,
            worth,
            work + more + _OVERHEAD,
            log_variance,
            bool(straight),
            model.shaped,
            transformed,
        )

    def fit(self, parents: Parents) -> Fitted:
        design = Design(self.sample, parents, self.rows)
        _, theta, location, r, surface, spread, shaped, offset = self._best(design)[0]
        transform, mean, unit = None, self.mean, self.sd
        if theta[Z:].any():
            knots, values = self.basis.knots, self.basis.values[:, : len(theta)] @ theta
            transform, mean, unit = Warp(tuple(knots.tolist()), tuple(values.tolist())), 0.0, 1.0
        terms = design.terms(unit * location.beta[:, None])
        if surface:
            terms.append(surface.term(design, unit))
        gamma = spread.beta[:, None] if spread else np.zeros((len(design.D), 1))
        sd = max(float(r @ r) / self.n, 1e-30) ** 0.5
        law = Number(
            design.predictor(terms, np.array([mean + unit * offset])),
            design.predictor(design.terms(gamma), np.log([unit * sd])),
            transform,
            noise.normalising((r - r.mean()) / sd, self.step / sd) if shaped else None,
        )
        shapes: list[Shape] = []
        for shape, spreads in zip(design.shapes(location.beta), design.shapes(gamma), strict=True):
            if transform and shape == "straight":
                shape = "curve"
            shapes.append(
                "interaction" if surface else shape or ("spread" if spreads else "straight")
            )
        return Fitted(law, tuple(shapes))

    def _best(self, design: Design) -> tuple[_Model, float]:
        n, q = self.n, design.size + len(self.Y)
        G = design.gram(self.j, self.basis)[:q, :q]
        models, work = self._locations(design, G), n * q * (4 + q / 10) + 4 * q**3
        if design.add_products(min(models, key=_cost).residual[None]):
            G = _with_products(G, design.D, self.Y)
            models, work = self._locations(design, G), 2 * work
        if self.surfaces and len(design.parents) > 1:
            models.append(model := self._with_surface(design, min(models, key=_cost)))
            work += model.surface.work if model.surface else 0.0
            models = models[-1:] + [m for m in models[:-1] if m.cost < model.cost + 0.1 * n]
        if not self.plain:
            models = [self._with_noise(design, G, model) for model in models]
        return min(models, key=_cost), work

    def _locations(self, design: Design, G: Floats) -> list[_Model]:
        """The best f for y itself, and for the best transform if that is better."""
        p, n, price = len(design.D), self.n, 2 * self.sample.price

        def regressed(theta: Floats, extra: float) -> _Model:
            cross = G[:, p:] @ theta
            fit = _regress(G, cross, total := float(theta @ cross[p:]), design.layout, n)
            if layout := design.without_ranks(fit.gains):
                fit = min(fit, _regress(G, cross, total, layout, n), key=_cost)
            return _Model(fit.cost + extra, theta, fit, theta @ self.Y - fit.beta @ design.D)

        if len(self.Y) == 1:
            return [regressed(self.units[X], 0.0)]
        # Each transform, with what it costs beside its regression. The normal score is fitted to
        # the column, and gains about 1 a segment by chance.
        counts, own = self.basis.counts, len(self.slopes) + price
        options = [(self.units[X], 0.0), (self.units[Z], own - self.rank_stretch)]
        first = regressed(*options[self.basis.axis])
        R = first.location.S[p:-1, p : len(G)] / n
        theta = self.units[Z] / max(R[Z, Z], _NOISELESS) ** 0.5
        noise.straighten(R, self.slopes, counts / n, theta, padded(len(theta) + 1, len(theta) + 1))
        theta /= np.sqrt(theta @ G[p:, p:] @ theta / n)
        stretch = float(2 * counts @ np.log(self.slopes @ theta))
        options.append((theta, own + (len(theta) - 1) * log(n) / 2 - stretch))

        # The terms that suit one transform show about how well the others would do.
        hopes = [n * log(max(t @ R @ t, _NOISELESS)) + extra for t, extra in options]
        plain = first if self.basis.axis == X else regressed(*options[X])
        best = min(1, 2, key=hopes.__getitem__)
        if hopes[best] > hopes[X] + price:
            return [plain]
        bent = first if best == self.basis.axis else regressed(*options[best])
        return [plain, bent] if bent.cost < plain.cost else [plain]

    def _with_surface(self, design: Design, model: _Model) -> _Model:
        """f as a surface, beside those of its terms that have one parent."""
        fit, y = model.location, model.theta @ self.Y
        used = np.flatnonzero(fit.ridge[: design.size] < inf)
        surface = best_surface(
            design, y, design.D[used], np.where(fit.ridge[used], fit.ridge[used], 1.0)
        )
        beta = np.zeros(len(fit.beta))
        beta[used] = surface.others
        cost = model.cost - fit.cost + surface.cost + self.sample.price
        return _Model(cost, model.theta, fit._replace(beta=beta), y - surface.fitted, surface)

    def _with_noise(self, design: Design, G: Floats, model: _Model) -> _Model:
        """σ and ε, where they pay. Each is judged by the likelihood that it really gives."""
        if model.residual @ model.residual < _NOISELESS * self.n:
            return model
        options = [model]
        if spread := self._with_spread(design, G, model):
            options.append(spread)
        for each in options[: 2 * self.smooth]:
            gain = noise.shape_gain(each.residual, self.step) - 2 * self.sample.price
            options.append(each._replace(cost=each.cost - gain, shaped=True))
        return min(options, key=_cost)

    def _with_spread(self, design: Design, G: Floats, model: _Model) -> _Model | None:
        """By Fisher's scoring on the residuals' capped sizes, in turns with a weighted f."""
        n, p, r = self.n, len(design.D), model.residual
        e, log_scale, found = r, np.zeros(n), list[_Model]()
        for _ in range(_SPREAD_STEPS if p else 0):
            sizes = np.abs(e)
            capped = np.minimum(sizes, cap := 3 * sizes.sum() / n)
            rate = capped @ (sizes < cap) / n  # its derivative in log σ
            target = log_scale + (capped - capped.sum() / n) / max(rate, 1e-3 * cap)
            fit = _regress(G[:p, :p], design.D @ target, target @ target, design.spread_layout, n)
            if not fit.beta.any():
                break
            last, log_scale = log_scale, fit.beta @ design.D
            settled = np.square(log_scale - last).sum() < _SLIGHT * n
            if model.surface or (settled and not found):
                e = r * np.exp(-log_scale)
                new = model._replace(cost=model.cost + n * log((e @ e) / (r @ r)), residual=e)
            else:
                new = self._weighted(design, model, np.exp(-log_scale.clip(-10, 10)))
            e, price = new.residual, fit.cost - n * log(np.square(target - log_scale).sum() / n)
            found.append(new._replace(cost=new.cost + price, spread=fit))
            if settled:
                break
        return min(found, key=_cost, default=None)

    def _weighted(self, design: Design, model: _Model, root: Floats) -> _Model:
        """f anew, where each row counts by the square of its `root`."""
        A = np.vstack([design.D, model.theta @ self.Y])
        means = A @ root**2 / (root @ root)
        A -= means[:, None]
        A *= root
        G = A @ A.T
        fit = _regress(G[:-1, :-1], G[-1, :-1], G[-1, -1], design.layout, self.n)
        cost = model.cost - model.location.cost + fit.cost - 2 * float(np.log(root).sum())
        offset = float(means[-1] - fit.beta @ means[:-1])
        return _Model(cost, model.theta, fit, A[-1] - fit.beta @ A[:-1], offset=offset)


def _with_products(G: Floats, D: Floats, Y: Floats) -> Floats:
    """The Gram matrix of D and Y, from the one that lacks D's last rows."""
    p, q = len(G) - len(Y), len(D) + len(Y)
    wider, old = np.empty((q, q)), np.r_[:p, len(D) : q]
    wider[old[:, None], old] = G
    wider[p : len(D)] = np.hstack([D[p:] @ D.T, D[p:] @ Y.T])
    wider[:, p : len(D)] = wider[p : len(D)].T
    return wider


def _regress(G: Floats, cross: Floats, total: float, layout: Layout, n: int) -> _Regression:
    """Of a target with these products with G's columns, and this sum of squares."""
    (ends, prices, prior, widest), q = layout, len(G)
    S, room, gains = padded(q + 1, q + 1), padded(widest + 5, q + 1), np.empty(len(prices))
    S[:q, :q], S[q, :q], S[:q, q], S[q, q] = G, cross, cross, total
    cost, ridge = select(S, ends, prices, prior, float(n), room, gains), room[-1, : len(prior)]
    return _Regression(cost, S[-1, : len(prior)] * (ridge < inf), ridge, gains, S)


def _cost(model: _Model | _Regression) -> float:
    return model.cost
