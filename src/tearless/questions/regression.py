"""One weighted regression, its mean contrasts, and each row's influence on them."""

import numpy as np

from tearless.arrays import Floats
from tearless.questions.design import Design
from tearless.questions.inference import Spread, spread
from tearless.table.panels import block_rows

_LEVERAGE_WORK = 3e9


class Regression:
    """Its contrasts are means over the rows, by the `target` weights."""

    def __init__(
        self, design: Design, B: Floats, T: Floats, M: Floats, weights: Floats, target: Floats
    ) -> None:
        study, n = design.study, len(weights)
        if study.setting:
            B = study.setting.beside(B, T, design.Y, weights * design.seen)
        self.design, self.M, self.q = design, M, len(B) + 1
        self.F = F = np.vstack([np.ones(n), B, T])
        self.weights = weights = weights * design.seen
        Y, G, step = np.nan_to_num(design.Y), np.zeros((len(F), len(F))), block_rows(len(F))
        for top in range(0, n, step):
            part = F[:, top : top + step] * np.sqrt(weights[top : top + step])
            G += part @ part.T
        # Copies among the features do no harm, and a modifier needs both arms only to be precise.
        ridge = np.full(len(F), 1e-10 * n)
        ridge[len(F) - len(M) * len(design.A) :] = 0.01
        self.inverse = np.linalg.inv(G + np.diag(ridge))
        self.beta = self.inverse @ (F @ (Y * weights).T)
        self.residuals = (Y - self.beta.T @ F) * (weights > 0)
        used = np.count_nonzero(weights)
        mean = min(float((self.inverse * G).sum()) / used, 0.9)
        exact = n * len(F) ** 2 < _LEVERAGE_WORK
        h = weights * np.einsum("ij,ij->j", self.inverse @ F, F) if exact else mean
        # A residual is smaller than its noise, and most so where the row has leverage.
        self.noise = self.residuals * (1 - mean) ** 0.5 / (1 - np.minimum(h, 0.9))
        self.freedom = max(used * (1 - mean), 1)
        self.target = target / target.sum()
        for k, (i, value) in enumerate(study.fixed.items()):
            self.M[k] = (value - design.features.centre[i]) / design.features.unit[i]

    def contrasts(self, centre: Floats, unit: Floats) -> tuple[Spread, Spread, Floats]:
        """In standard deviations. The outcome was standardised by this `centre` and `unit`."""
        design, study, offset, found = self.design, self.design.study, centre / unit, []
        for contrast in study.contrasts or (None,):
            level, reference = contrast or (design.centre[0] + design.unit[0], design.centre[0])
            change = (design.at(level) - design.at(reference)) / (1 if contrast else design.unit)
            value, influence, alpha = self._mean(change, level=False)
            floor = _floor(alpha) / unit**2 if study.risk else 0.0
            reach = np.sqrt(np.vecdot(self.residuals, self.residuals) * (alpha @ alpha))
            difference = self._spread(value, influence, floor)
            ratio = self._ratio(contrast, value, influence, offset) if study.risk else difference
            found.append((difference, ratio, np.abs(value) / (reach + 1e-300)))
        difference_, ratio_, strength = zip(*found, strict=True)
        return Spread(*np.stack(difference_, 1)), Spread(*np.stack(ratio_, 1)), np.array(strength)

    def _mean(self, own: Floats, level: bool) -> tuple[Floats, Floats, Floats]:
        """The mean over the rows of the fit at these values of A and U, or of its change by them.

        Also each row's influence on it, and the weight that it gives each outcome.
        """
        q, a, k = self.q, own[: len(self.design.A)], self.q + len(own)
        slopes = np.tensordot(a, self.beta[k:].reshape(len(a), -1, len(self.noise)), 1)
        each = (own @ self.beta[q:k])[:, None] + slopes.T @ self.M
        c = np.concatenate([np.zeros(q), own, np.outer(a, self.M @ self.target).ravel()])
        if level:
            each, c[:q] = each + self.beta[:q].T @ self.F[:q], self.F[:q] @ self.target
        value, alpha = each @ self.target, self.inverse @ c @ self.F * self.weights
        return value, alpha * self.noise + (each - value[:, None]) * self.target, alpha

    def _ratio(
        self, contrast: tuple[float, float] | None, change: Floats, moved: Floats, offset: Floats
    ) -> Spread:
        """The log of the risk ratio. For a slope it is the slope of the log of the mean risk."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if contrast is None:
                own = np.nan_to_num(self.design.Y) / self.design.seen.sum()
                value = change / offset
                influence = (moved - value[:, None] * own) / offset[:, None]
            else:
                base, own, _ = self._mean(self.design.at(contrast[1]), level=True)
                base, risk = base + offset, base + offset + change
                value = np.where(
                    np.minimum(base, risk) > 1e-6 * offset, np.log(risk / base), np.nan
                )
                influence = (own + moved) / risk[:, None] - own / base[:, None]
            return self._spread(value, influence)

    def _spread(self, value: Floats, influence: Floats, floor: Floats | float = 0.0) -> Spread:
        setting, memory = self.design.study.setting, self.design.study.memory
        if setting is None:
            return spread(value, influence, self.freedom, memory, floor)
        units = setting.summed(influence)
        if units.shape != influence.shape:  # A group's sum holds its rows' correlations.
            return spread(value, units, max(min(self.freedom, units.shape[1] - 1), 1), 0, floor)
        return spread(value, units, self.freedom, memory, floor / setting.repeats)


def _floor(alpha: Floats) -> float:
    """The variance of two events in the smaller group, which may well have had none."""
    return float(
        2 * max(side @ side / side.sum() for side in (alpha.clip(0), (-alpha).clip(0))) ** 2
    )
