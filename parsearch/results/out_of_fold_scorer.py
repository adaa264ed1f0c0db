"""A search's scorer, applied to its out-of-fold predictions."""

import numpy as np
from scipy import sparse
from sklearn.metrics import get_scorer

from parsearch._compat.scorers import PassthroughScorer, scorer_parts
from parsearch.core.protocols import Estimator, Scorer
from parsearch.core.records import Array
from parsearch.core.specs import last_step
from parsearch.metrics.bootstrap import number_units
from parsearch.metrics.default_metric import default_metric
from parsearch.metrics.resample_scorer import ResampleScorer
from parsearch.results.out_of_fold import Predictions


def metric_scorer(scorer: Scorer, estimator: Estimator) -> Scorer | None:
    """The scorer as a function of predictions alone, or None if it may look into the model."""
    if isinstance(scorer, PassthroughScorer):
        name = default_metric(last_step(estimator))
        if name is None:
            return None
        scorer = get_scorer(name)
    return scorer if scorer_parts(scorer) else None


class OutOfFoldScorer(ResampleScorer):
    def __init__(self, scorer: Scorer, tested: Predictions, labels: Array | None) -> None:
        super().__init__(scorer, tested.actual, labels, tested.weights, tested.fold_of)
        self.tested = tested

    def units(self, random: np.random.RandomState) -> Array:
        """What a bootstrap draws. Repeated tests of a row, and the rows of a group, are drawn together."""
        rows, groups = self.tested.rows, self.tested.truth.groups
        return number_units(rows if groups is None else groups[rows], random)

    def mean_over_folds(self, method: str, response: Array) -> float:
        _, (scores,) = self.over(method, response, self.tested.fold_of)
        return float(np.mean(scores(sparse.eye_array(len(self.tested.folds), format="csr"))))
