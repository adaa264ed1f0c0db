"""The candidates of a fitted search that can be compared with each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

from parsearch.core import specs
from parsearch.core.records import Array, Estimator
from parsearch.metrics.labels import labels_of
from parsearch.results import corrected_score, simplest
from parsearch.results.measures import Measure, metric_scorer
from parsearch.results.out_of_fold import Predictions
from parsearch.results.rounds import all_results, round_of

RESAMPLES = 500


@dataclass(frozen=True)
class RankedCandidates:
    """The candidates that finished, best first, and how they were scored."""

    search: Any
    metric: str
    ranked: Array
    #: By candidate and fold.
    scores: Array
    best: Estimator
    #: None if it needs more than predictions.
    scorer: Any

    @classmethod
    def of(cls, search: Any, metric: str | None) -> "RankedCandidates":
        if not hasattr(search, "cv_results_"):
            raise NotFittedError(f"This {type(search).__name__} has no results yet. Call fit first.")
        results, history = all_results(search), search.history_
        metric = simplest.metric_among(results, metric or _named_metric(search))
        scores = simplest.fold_scores(results, metric)
        # With a numeric error_score, a failure looks like any other score.
        errors = np.array([history.error(row, metric) is not None for row in range(len(history))])
        failed = np.flatnonzero((history.table(errors, *scores.shape) == 1).any(axis=1))
        ranked = simplest.finished(results, metric, failed.tolist())
        best = specs.configure(search.estimator, results["params"][ranked[0]])
        scorer = search.scorer_.get(metric) if isinstance(search.scorer_, dict) else search.scorer_
        return cls(search, metric, ranked, scores, best, metric_scorer(scorer, best))

    def predictions(self, X: Any, y: Any, params: Mapping[str, Any]) -> Predictions:
        return Predictions(self.search, round_of(self.search, self.ranked[0]), X, y, params)

    def labels(self, tested: Predictions) -> Array | None:
        return labels_of(tested.truth.y) if is_classifier(self.best) else None

    def measure(self, X: Any, y: Any, params: Mapping[str, Any]) -> Measure | None:
        """None where only the scores of whole folds can be resampled."""
        if self.scorer is None or (is_classifier(self.best) and not self.search._memory.classified):
            return None
        tested = self.predictions(X, y, params)
        return Measure(self.scorer, tested, self.labels(tested))

    def resampled(self, X: Any, y: Any, params: Mapping[str, Any]) -> Array:
        """Each candidate's score on resamples of the tested rows, for a search with no folds to compare."""
        measure, random = self.measure(X, y, params), np.random.RandomState(0)
        if measure is None:
            raise ValueError("One split and a scorer that needs the model give no standard error.")
        units = corrected_score.units_of(measure, random)
        draws = corrected_score.draw(units.max() + 1, RESAMPLES, random)
        scores = {
            index: each(draws)
            for index, each in corrected_score.by_rows(measure, self.ranked.tolist(), units)
        }
        return np.array([scores[index] for index in self.ranked])


def _named_metric(search: Any) -> str | None:
    named = search.refit if isinstance(search.refit, str) else getattr(search.refit, "metric", None)
    return named if getattr(search, "multimetric_", True) else None
