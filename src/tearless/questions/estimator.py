"""An effect from rows: one weighted regression of the outcome on the cause and on features.

Where the cause has levels, the weights are inverse propensities. The regression's mean contrast is
then right if either it or the propensities are (Robins et al., 2007). Every contrast is linear in
the outcome, so each row's influence on it is known, and its variance follows from those alone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.questions.design import Design, Study, Unidentified
from tearless.questions.features import (
    filled,
    scores,
    standardise,
)
from tearless.questions.inference import Spread, pooled
from tearless.questions.propensity import Propensity, logit
from tearless.questions.regression import Regression

POOR_OVERLAP = 0.05  # the share of rows without a like, beyond which the user is told
_FEWEST = 2  # rows of an arm


class Estimate(NamedTuple):
    """Arrays are contrasts x outcomes."""

    difference: Spread
    log_ratio: Spread | None
    strength: Floats  # Cohen's f: the estimate over the bias of the strongest hidden confounder
    thin: Floats  # for each arm, the share of the rows that have next to no like in it
    lines: list[int]  # the rows of Z that were adjusted for
    curved: bool  # whether the effect differs along the cause
    draws: int


def estimate(study: Study) -> Estimate:
    """A short series' own level biases an effect through time by about 1 / its length. Halving the
    series doubles that bias, and so shows it (Dhaene and Jochmans, 2015)."""
    if not (study.setting and study.setting.short):
        return _estimate(study)
    halved = _estimate(replace(study, Z=study.Z.copy(), setting=study.setting.halved()))
    whole = _estimate(study)

    def unbiased(one: Spread, other: Spread) -> Spread:
        variance = np.maximum(one.variance, other.variance)
        return Spread(2 * one.value - other.value, variance, one.freedom)

    ratio = whole.log_ratio and halved.log_ratio and unbiased(whole.log_ratio, halved.log_ratio)
    return whole._replace(difference=unbiased(whole.difference, halved.difference), log_ratio=ratio)


def _estimate(study: Study) -> Estimate:
    study = _of_known_cause(study)
    Y = study.Y.copy()
    centre, unit = standardise(Y)
    unit[np.isinf(unit)] = 1.0
    design, propensity, fits = Design(study, Y), None, list[tuple[Spread, Spread, Floats]]()
    thin, target = np.zeros(study.arms), study.weights
    if study.among is not None:
        target = target * (design.arm == study.among)
    kept = np.ones(len(target), bool)
    for B, T, M in design.completions():
        weights = study.weights
        if study.arms:
            propensity = propensity or Propensity.of(B, design.arm, weights, None)
            balance = propensity.balance(B, design.arm, weights, study.among)
            if not fits:
                thin = balance.thin @ target / target.sum()
                # Between two arms, the rows that only one of them has are left out.
                if study.arms == 2 and thin.sum() > POOR_OVERLAP:
                    kept = ~(balance.thin[0] | balance.thin[1])
                    if np.bincount(design.arm[kept & design.seen], minlength=2).min() < _FEWEST:
                        raise Unidentified
            weights = weights * balance.weights * kept
        fits.append(Regression(design, B, T, M, weights, target * kept).contrasts(centre, unit))
    difference, log_ratio, strength = zip(*fits, strict=True)
    return Estimate(
        pooled(difference).times(unit),
        pooled(log_ratio) if study.risk else None,
        np.mean(strength, axis=0),
        thin,
        design.features.lines,
        design.curved,
        len(fits),
    )


def _of_known_cause(study: Study) -> Study:
    """Without the rows that lack the cause. If the outcome foretells that, the rest make up."""
    known = ~np.isnan(study.x)
    if known.all():
        return study
    clues = np.vstack([study.Y, study.Z[study.first]])
    standardise(clues)
    clues = np.tanh(clues / 2) * 2  # A wild value must not make a wild weight.
    weights, misses = study.weights, known - known.mean()
    if scores(filled(clues), misses[None]).max() > 8 + 2 * np.log(len(clues)):
        beta = logit(clues, 1.0 * known, weights)
        weights = weights * (1 + np.exp(-beta[0] - beta[1:] @ clues)).clip(max=5 / known.mean())
    parts = {name: getattr(study, name).compress(known, axis=-1) for name in ("x", "Y", "Z")}
    setting = study.setting and study.setting.take(np.flatnonzero(known))
    return replace(study, **parts, setting=setting, weights=weights[known] / weights[known].mean())
