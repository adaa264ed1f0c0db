"""Resampling with replacement. What is drawn is a unit: a row, a group of rows, or a fold."""

from collections.abc import Callable

import numpy as np

from parsearch.core.records import Array

#: From how many times each resample holds each unit, the score of each resample.
ScoreResamples = Callable[[Array], Array]

# Units past this number are merged at random, which leaves the variance of a mean as it is.
_MAX_UNITS = 1000


def number_units(keys: Array, random: np.random.RandomState) -> Array:
    """Each row's unit, counted from 0. Rows with the same key are drawn together."""
    units = np.unique(keys, return_inverse=True)[1]
    return random.permutation(units.max() + 1)[units] % _MAX_UNITS


def draw_resamples(n_units: int, n_resamples: int, random: np.random.RandomState) -> Array:
    """How many times each resample holds each unit."""
    if n_units < 2:
        raise ValueError("A bootstrap needs at least two rows, groups or folds to draw from.")
    return random.multinomial(n_units, np.full(n_units, 1 / n_units), n_resamples).astype(float)


def percentile_interval(scores: Array, confidence: float) -> Array:
    """The two bounds between which this share of the resamples' scores lie."""
    return np.quantile(scores, [(1 - confidence) / 2, (1 + confidence) / 2])
