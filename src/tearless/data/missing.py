"""Moments of rows with missing cells."""

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.data.moments import Moments


def estimate(rows: Floats, starts: Ints, outputs: Ints) -> Moments:
    seen = None
    if np.isnan(rows).any():
        present = 1.0 - np.isnan(rows[:, starts[:-1]])
        seen = present.T @ present / len(rows)
        rows = np.where(np.isnan(rows), np.nanmean(rows, 0), rows)
    mean = rows.mean(0)
    centred = rows - mean
    return Moments(len(rows), mean, centred.T @ centred / len(rows), starts, outputs, seen)


def conditional_means(rows: Floats, moments: Moments) -> Floats:
    return np.where(np.isnan(rows), moments.mean, rows)
