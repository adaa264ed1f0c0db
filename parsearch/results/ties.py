"""Which candidates cannot be told apart from the best."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from parsearch.results.out_of_fold import FitInputs
from parsearch.results.ranked_candidates import RESAMPLES, RankedCandidates

if TYPE_CHECKING:
    import pandas as pd


def compare_with_best(candidates: RankedCandidates, alpha: float, inputs: FitInputs | None) -> "pd.DataFrame":
    """Nadeau and Bengio's paired t-test, or after a single split a paired bootstrap of the tested rows."""
    import pandas as pd

    result, ranked = candidates.result, candidates.ranked
    scores = candidates.scores[ranked]
    differences, folds = scores[0] - scores, result.n_splits
    if folds > 1:
        overlap = result.require_details().predictions.test_to_train[result.rounds[ranked[0]]]
        errors, freedom = differences.std(axis=1, ddof=1) * np.sqrt(1 / folds + overlap), folds - 1
    else:
        resampled = candidates.resampled(inputs)
        errors, freedom = np.nanstd(resampled[0] - resampled, axis=1), RESAMPLES
    behind = differences.mean(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = np.where(behind > 0, 2 * stats.t.sf(behind / errors, freedom), 1.0)
    columns = {
        "params": [result.params[index] for index in ranked],
        "mean": scores.mean(axis=1),
        "behind": behind,
        "standard_error": errors,
        "p_value": p_values,
        "tied": p_values >= alpha,
    }
    return pd.DataFrame(columns, index=pd.Index(ranked - result.first_row, name="candidate"))
