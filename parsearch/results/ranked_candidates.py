"""A fitted search's finished candidates on one metric, with the means to score their predictions again."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import is_classifier

from parsearch.core import specs
from parsearch.core.keys import Describer
from parsearch.core.protocols import Estimator, Scorer
from parsearch.core.records import Array
from parsearch.metrics.bootstrap import draw_resamples
from parsearch.metrics.deciding_metric import named_metric
from parsearch.results import corrected_score
from parsearch.results.out_of_fold import FitInputs, Predictions
from parsearch.results.out_of_fold_scorer import OutOfFoldScorer, metric_scorer
from parsearch.results.ranking import require_any
from parsearch.results.search_result import SearchResult
from parsearch.results.simplest import metric_among

RESAMPLES = 500


@dataclass(frozen=True)
class RankedCandidates:
    """The candidates that finished, best first, and how they were scored."""

    result: SearchResult
    metric: str
    ranked: Array
    #: By candidate and fold.
    scores: Array
    best: Estimator
    #: None if it needs more than predictions.
    scorer: Scorer | None

    @classmethod
    def of(cls, result: SearchResult, metric: str | None) -> Self:
        """With several metrics, ``metric`` is required unless ``refit`` names one."""
        if metric is None and named_metric(result.refit) is not None:
            metric = result.metric
        metric, details = metric_among(result.history.metrics, metric), result.require_details()
        ranked = require_any(result.ranked(metric), metric)
        best = specs.configure(details.estimator, result.params[ranked[0]])
        return cls(
            result, metric, ranked, result.scores(metric), best, metric_scorer(details.scorers[metric], best)
        )

    def dropped(self) -> list[int]:
        """Those that lost on part of the data, in a race or in an earlier round of halving."""
        result, describe = self.result, Describer()
        resource, last = result.require_details().resource, result.rounds[self.ranked[0]]
        sound = (np.isfinite(self.scores) == result.ran).all(axis=1)
        dropped = [each for each in sorted(result.raced_out) if sound[each]]
        if last:
            keys = [describe({k: v for k, v in params.items() if k != resource}) for params in result.params]
            latest = {keys[each]: int(each) for each in np.flatnonzero(result.rounds <= last)}
            dropped += [each for each in latest.values() if result.rounds[each] < last and sound[each]]
        return dropped

    def predictions(self, inputs: FitInputs | None) -> Predictions:
        return Predictions(self.result, self.result.rounds[self.ranked[0]], inputs)

    def measure(self, inputs: FitInputs | None) -> OutOfFoldScorer | None:
        """None where only the scores of whole folds can be resampled."""
        store = self.result.require_details().predictions
        if self.scorer is None or (is_classifier(self.best) and not store.classified):
            return None
        tested = self.predictions(inputs)
        return OutOfFoldScorer(self.scorer, tested, tested.labels(self.best))

    def resampled(self, inputs: FitInputs | None) -> Array:
        """Each candidate's score on resamples of the tested rows, for a search with no folds to compare."""
        measure, random = self.measure(inputs), np.random.RandomState(0)
        if measure is None:
            raise ValueError("One split and a scorer that needs the model give no standard error.")
        units = measure.units(random)
        draws = draw_resamples(units.max() + 1, RESAMPLES, random)
        scores = {
            index: each(draws)
            for index, each in corrected_score.by_rows(measure, self.ranked.tolist(), units)
        }
        return np.array([scores[index] for index in self.ranked])
