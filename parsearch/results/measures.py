"""A scorer applied to stored predictions, on many resamples of the rows at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from parsearch._compat.sklearn import MetricScorer, PassthroughScorer
from parsearch.core.records import Array, Estimator
from parsearch.core.specs import last_step
from parsearch.metrics.class_counts import ClassCounts
from parsearch.metrics.default_metric import default_metric
from parsearch.metrics.labels import encode
from parsearch.results.out_of_fold import Predictions

_BY_CLASS = ("precision_score", "recall_score", "f1_score", "jaccard_score")

#: Some figures for each row, and the function that turns their sums, along the last axis, into the metric.
Sums = tuple[Any, Callable[[Array], Array]]
#: From how many times each unit is drawn in each resample, the score of each resample.
Scores = Callable[[Array], Array]


def metric_scorer(scorer: Any, estimator: Estimator) -> Any:
    """The scorer as a function of predictions alone, or None if it may look into the model."""
    if isinstance(scorer, PassthroughScorer):
        name = default_metric(last_step(estimator))
        return name and get_scorer(name)
    return scorer if isinstance(scorer, MetricScorer) else None


class _Replay(BaseEstimator):
    """A model whose X is positions in a stored response."""

    def __init__(self, method: str, response: Array) -> None:
        self.method = method
        self.response = response

        def respond(positions: Array) -> Array:
            return response[positions]

        respond.__name__ = method
        setattr(self, method, respond)


class _ReplayedClassifier(ClassifierMixin, _Replay):
    pass


def all_columns(probabilities: Array) -> Array:
    return np.column_stack([1 - probabilities, probabilities]) if probabilities.ndim == 1 else probabilities


@dataclass
class Measure:
    scorer: Any
    tested: Predictions
    labels: Array | None

    def __post_init__(self) -> None:
        actual, weights = self.tested.actual, self.tested.weights
        self._actual = actual if self.labels is None else encode(actual, self.labels)
        self._weights = np.ones(len(actual)) if weights is None else weights.astype(float)
        function = self.scorer._score_func
        plain = type(self.scorer) is MetricScorer and getattr(function, "__module__", "").startswith(
            "sklearn."
        )
        self._name = getattr(function, "__name__", "") if plain else ""

    def over(self, method: str, response: Array, *groupings: Array) -> tuple[bool, list[Scores]]:
        """Whether scoring is quick, and a scoring function for each way of giving every tested row a unit."""
        sums = self._sums(method, response)
        if sums is None:
            return False, [self._replayed(method, response, units) for units in groupings]
        return True, [self._summed(sums, units) for units in groupings]

    def mean_over_folds(self, method: str, response: Array) -> float:
        _, (scores,) = self.over(method, response, self.tested.fold_of)
        return float(np.mean(scores(sparse.eye_array(len(self.tested.folds), format="csr"))))

    def _summed(self, sums: Sums, units: Array) -> Scores:
        figures, finish = sums
        totals = sparse.csr_array((self._weights, (units, np.arange(len(units))))) @ figures
        totals = totals.toarray() if sparse.issparse(totals) else totals

        def scores(draws: Array) -> Array:
            with np.errstate(invalid="ignore", divide="ignore"):
                return self.scorer._sign * finish(draws @ totals)

        return scores

    def _replayed(self, method: str, response: Array, units: Array) -> Scores:
        model: Any = _Replay(method, response)
        if self.labels is not None:
            as_given = {"predict": self.labels.take, "predict_proba": all_columns}.get(method, np.asarray)
            model = _ReplayedClassifier(method, as_given(response))  # type: ignore[operator]
            model.classes_ = self.labels

        def score(times: Any) -> float:
            times = times.toarray().ravel() if sparse.issparse(times) else times
            rows = np.repeat(np.arange(len(units)), times.astype(int)[units])
            weights = {} if self.tested.weights is None else {"sample_weight": self._weights[rows]}
            try:
                return self.scorer(model, rows, self.tested.actual[rows], **weights)
            except ValueError:  # The resample is empty, or lacks a class that the metric needs.
                return np.nan

        return lambda draws: np.array([score(times) for times in draws])

    def _sums(self, method: str, response: Array) -> Sums | None:
        options = self.scorer._kwargs
        if self.labels is None:
            return None if options or response.ndim > 1 else _of_errors(self._name, self._actual, response)
        if method == "predict":
            return _of_labels(self._name, options, self._actual, response, self.labels)
        if self._name == "roc_auc_score" and response.ndim == 1 and not options:
            return _area(self._actual == 1, response, self._weights, self.tested.fold_of)
        if self._name == "log_loss" and not options:
            given = all_columns(response)[np.arange(len(response)), self._actual]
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
    centred = actual - actual.mean()

    def finish(sums: Array) -> Array:
        squared_errors, squares, total, weight = sums.T
        spread = squares - total**2 / weight
        return 1 - squared_errors / np.where(spread > 1e-12 * squares, spread, np.nan)

    return np.column_stack([errors**2, centred**2, centred, np.ones(len(actual))]).astype(float), finish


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
        tallies, metric = ClassCounts(*np.split(sums, 3, axis=1)), name.removesuffix("_score")
        if not by_class:
            return tallies.balanced_accuracy()
        if average != "binary" and only is None:
            return tallies.averaged(metric, average)
        label = options.get("pos_label", 1) if only is None else only[0]
        return tallies.by_class(metric)[:, labels.tolist().index(label)]

    return sparse.csr_array((values, cells), shape=(len(rows), 3 * size)), finish


def _area(positive: Array, scores: Array, weights: Array, folds: Array) -> Sums:
    """The area under the ROC curve as DeLong wrote it: a mean of each row's standing against the other class.

    It is exact for a whole fold, and right to first order for a resample. Rows are compared within their
    fold only, since each fold's model has its own scale.
    """
    figures = np.zeros((len(scores), 4))
    order = np.argsort(folds, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(folds[order])) + 1):
        ranks, hit = np.unique(scores[rows], return_inverse=True)[1], positive[rows]
        ups, downs = (np.bincount(ranks, weights[rows] * side) for side in (hit, ~hit))
        beats = (downs.cumsum() - downs / 2) / downs.sum()
        beaten = 1 - (ups.cumsum() - ups / 2) / ups.sum()
        area = ups @ beats / ups.sum()
        figures[rows] = np.column_stack([hit * beats[ranks], hit, ~hit * (beaten[ranks] - area), ~hit])
    return figures, lambda sums: sums[:, 0] / sums[:, 1] + sums[:, 2] / sums[:, 3]
