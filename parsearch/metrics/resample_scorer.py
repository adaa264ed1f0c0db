"""A scorer applied to stored predictions, on many resamples of the rows at once."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy import sparse

from parsearch._compat.scorers import MetricScorer, scorer_parts
from parsearch.core.protocols import Estimator, Scorer
from parsearch.core.records import Array
from parsearch.metrics.bootstrap import ScoreResamples
from parsearch.metrics.class_counts import ClassCounts
from parsearch.metrics.labels import encode
from parsearch.metrics.replay import all_columns, replay

_BY_CLASS = ("precision_score", "recall_score", "f1_score", "jaccard_score")

#: Some terms for each row, and the function that turns their sums, along the last axis, into the metric.
Sums = tuple[Array | sparse.csr_array, Callable[[Array], Array]]


class ResampleScorer:
    """Scores a model's stored ``response`` to a ``method``, such as ``"predict"``.

    Common metrics are functions of sums over the rows, so one matrix product scores every resample. For the
    others, the scorer is called on each. A classifier has ``labels``, and its ``predict`` is stored as
    positions among them. ``folds`` says which model predicted each row, if there were several.
    """

    def __init__(
        self,
        scorer: Scorer,
        actual: Array,
        labels: Array | None,
        weights: Array | None = None,
        folds: Array | None = None,
    ) -> None:
        self.scorer, self.labels = scorer, labels
        self._actual, self._folds, self._weighted = actual, folds, weights is not None
        self._weights = np.ones(len(actual)) if weights is None else weights.astype(float)
        #: -1 for a loss, and otherwise 1.
        self.sign, self._name, self._options = 1, "", {}
        if parts := scorer_parts(scorer):
            self.sign, self._options = parts.sign, parts.options
            module = getattr(parts.function, "__module__", "")
            if type(scorer) is MetricScorer and module.startswith("sklearn."):
                self._name = getattr(parts.function, "__name__", "")

    def score(self, method: str, response: Array) -> float:
        """The scorer's own result on all rows, or NaN where it has none, as for ROC AUC on one class."""
        return self._score_rows(replay(method, response, self.labels), np.arange(len(self._actual)))

    def over(self, method: str, response: Array, *groupings: Array) -> tuple[bool, list[ScoreResamples]]:
        """Whether sums are used, and a scoring function for each way of giving every row a unit."""
        sums = self._sums(method, response)
        if sums is None:
            model = replay(method, response, self.labels)
            return False, [self._replayed(model, units) for units in groupings]
        return True, [self._summed(sums, units) for units in groupings]

    def _summed(self, sums: Sums, units: Array) -> ScoreResamples:
        terms, finish = sums
        totals = sparse.csr_array((self._weights, (units, np.arange(len(units))))) @ terms
        totals = totals.toarray() if sparse.issparse(totals) else totals

        def scores(draws: Array) -> Array:
            with np.errstate(invalid="ignore", divide="ignore"):
                return self.sign * finish(draws @ totals)

        return scores

    def _replayed(self, model: Estimator, units: Array) -> ScoreResamples:
        def score(times: Any) -> float:
            times = times.toarray().ravel() if sparse.issparse(times) else times
            return self._score_rows(model, np.repeat(np.arange(len(units)), times.astype(int)[units]))

        return lambda draws: np.array([score(times) for times in draws])

    def _score_rows(self, model: Estimator, rows: Array) -> float:
        weights = {"sample_weight": self._weights[rows]} if self._weighted else {}
        try:
            return float(cast(float, self.scorer(model, rows, self._actual[rows], **weights)))
        except ValueError:  # There are no rows, or they lack a class that the metric needs.
            return np.nan

    @cached_property
    def _codes(self) -> Array | None:
        """The true classes as positions among the labels, unless the model lacks one of them."""
        try:
            return None if self.labels is None else encode(self._actual, self.labels)
        except ValueError:
            return None

    def _sums(self, method: str, response: Array) -> Sums | None:
        name, options, codes = self._name, self._options, self._codes
        if self.labels is None:
            return None if options or response.ndim > 1 else _of_errors(name, self._actual, response)
        if codes is None:
            return None
        if method == "predict":
            return _of_labels(name, options, codes, response, self.labels)
        if name == "roc_auc_score" and response.ndim == 1 and not options and self._folds is not None:
            return _roc_auc(codes == 1, response, self._weights, self._folds)
        if name == "log_loss" and not options:
            given = all_columns(response)[np.arange(len(response)), codes]
            return _mean(-np.log(given.clip(np.finfo(float).eps)))
        return None


def _mean(values: Array, then: Callable[[Array], Array] = np.asarray) -> Sums:
    return np.column_stack([values, np.ones(len(values))]), lambda sums: then(sums[:, 0] / sums[:, 1])


def _of_errors(name: str, actual: Array, predicted: Array) -> Sums | None:
    errors = np.abs(actual.astype(float) - predicted)
    if name == "mean_absolute_error":
        return _mean(errors)
    if name in ("mean_squared_error", "root_mean_squared_error"):
        return _mean(errors**2, np.sqrt if name.startswith("root") else np.asarray)
    if name != "r2_score":
        return None
    centered = actual - actual.mean()

    def finish(sums: Array) -> Array:
        squared_errors, squares, total, weight = sums.T
        spread = squares - total**2 / weight
        return 1 - squared_errors / np.where(spread > 1e-12 * squares, spread, np.nan)

    return np.column_stack([errors**2, centered**2, centered, np.ones(len(actual))]).astype(float), finish


def _of_labels(
    name: str, options: dict[str, Any], actual: Array, predicted: Array, labels: Array
) -> Sums | None:
    if name == "accuracy_score" and not options:
        return _mean(actual == predicted)
    average, only = options.get("average", "binary"), options.get("labels")
    by_class = name in _BY_CLASS and set(options) <= {"average", "pos_label", "labels"}
    if not (by_class and (only is None or len(only) == 1)) and (name != "balanced_accuracy_score" or options):
        return None
    size, rows = len(labels), np.arange(len(actual))
    cells = (np.tile(rows, 3), np.concatenate([actual, size + actual, 2 * size + predicted]))
    values = np.concatenate([actual == predicted, np.ones(2 * len(rows))])

    def finish(sums: Array) -> Array:
        counts, metric = ClassCounts(*np.split(sums, 3, axis=1)), name.removesuffix("_score")
        if not by_class:
            return counts.balanced_accuracy()
        if average != "binary" and only is None:
            return counts.averaged(metric, average)
        label = options.get("pos_label", 1) if only is None else only[0]
        return counts.by_class(metric)[:, labels.tolist().index(label)]

    return sparse.csr_array((values, cells), shape=(len(rows), 3 * size)), finish


def _roc_auc(positive: Array, scores: Array, weights: Array, folds: Array) -> Sums:
    """The area under the ROC curve in DeLong's form: a mean of each row's rank among the other class.

    It is exact for a whole fold, and right to first order for a resample. Rows are compared within their
    fold only, since each fold's model has its own scale.
    """
    terms = np.zeros((len(scores), 4))
    order = np.argsort(folds, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(folds[order])) + 1):
        ranks, hit = np.unique(scores[rows], return_inverse=True)[1], positive[rows]
        positives, negatives = (np.bincount(ranks, weights[rows] * side) for side in (hit, ~hit))
        beats = (negatives.cumsum() - negatives / 2) / negatives.sum()
        beaten = 1 - (positives.cumsum() - positives / 2) / positives.sum()
        area = positives @ beats / positives.sum()
        terms[rows] = np.column_stack([hit * beats[ranks], hit, ~hit * (beaten[ranks] - area), ~hit])
    return terms, lambda sums: sums[:, 0] / sums[:, 1] + sums[:, 2] / sums[:, 3]
