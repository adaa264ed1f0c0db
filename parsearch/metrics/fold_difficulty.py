"""The one estimate of a candidate's mean over all folds, when it has had only some.

Folds differ in difficulty far more than good candidates differ from each other. So each score is read
against the leaders' scores on the same fold. Tables are by candidate and fold, with NaN for no score.
"""

import numpy as np

from parsearch.core.records import Array

#: How many of the best candidates show how hard each fold is.
LEADERS = 5


def relative(leader_scores: Array, known: Array) -> Array:
    """How far the leaders' score on each ``known`` fold is above their mean. Other folds get 0."""
    return np.where(known, leader_scores - leader_scores[known].mean(), 0)


def fold_effects(scores: Array) -> Array:
    """What each fold adds to a good candidate's score."""
    seen = np.isfinite(scores)
    if not seen.any():
        return np.zeros(scores.shape[1])
    known = seen[seen.sum(axis=1).argmax()]
    most_tested = scores[seen[:, known].all(axis=1)]
    leaders = most_tested[np.argsort(-most_tested[:, known].sum(axis=1), kind="stable")[:LEADERS]]
    effects = relative(leaders.mean(axis=0), known)
    if not known.all():  # Folds that the leaders have not had are judged by whoever has had both kinds.
        means = estimated_means(scores[:, known], effects[known])
        beyond = (scores[:, ~known] - means[:, np.newaxis]).T
        effects[~known] = np.nan_to_num(_mean_of_known(beyond))
    return effects


def estimated_means(scores: Array, effects: Array) -> Array:
    """Each candidate's expected mean. For one that has every fold, it is exactly its mean."""
    whole = np.isfinite(scores).all(axis=1)
    with np.errstate(invalid="ignore"):
        return np.where(whole, scores.mean(axis=1), _mean_of_known(scores - effects))


def _mean_of_known(table: Array) -> Array:
    known = np.isfinite(table)
    with np.errstate(invalid="ignore"):
        return np.where(known, table, 0).sum(axis=1) / known.sum(axis=1)
