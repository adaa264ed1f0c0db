"""Common metrics without scikit-learn's input checks, which cost more than a small fit.

Each does scikit-learn's arithmetic in the same order, and returns None for any case that would need a
warning or a convention. `parsearch.worker.scoring` checks each against scikit-learn, on every kind of
fold that it meets.
"""

from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.integrate import trapezoid
from scipy.special import xlogy

from parsearch._compat.sklearn import VERSION
from parsearch.core.records import Array
from parsearch.metrics.class_counts import ClassCounts, confusion_matrix
from parsearch.metrics.replay import all_columns

_MAX_LABELS = 1000
_EPSILON = np.finfo(np.float64).eps


class Target:
    """The true values of one part of one fold, with what every candidate's metrics need of them."""

    def __init__(self, y: Any) -> None:
        self.y = np.asarray(y)
        self._counted: tuple[Any, ClassCounts | None] = (None, None)

    @cached_property
    def encoded(self) -> tuple[Array, Array]:
        return np.unique(self.y, return_inverse=True)

    def kind(self, quick: "Quick") -> Hashable:
        """What decides whether scikit-learn has an error or a warning to give for these values."""
        return self.y.shape, self._finite if quick in _OF_ERRORS.values() else self._labels

    @cached_property
    def _finite(self) -> bool:
        return self.y.dtype.kind in "if" and bool(np.isfinite(self.y).all())

    @cached_property
    def _labels(self) -> tuple[Any, ...]:
        return tuple(self.encoded[0].tolist())

    def class_counts(self, predicted: Any) -> ClassCounts | None:
        """Counts over the labels of these rows, unless some other label was predicted."""
        if self._counted[0] is not predicted:
            self._counted = (predicted, self._count(predicted))
        return self._counted[1]

    def _count(self, predicted: Any) -> ClassCounts | None:
        if not self.matches(predicted):
            return None
        labels, true = self.encoded
        if len(labels) > _MAX_LABELS or (labels.dtype.kind in "OUS") != (predicted.dtype.kind in "OUS"):
            return None
        codes = np.searchsorted(labels, predicted).clip(max=len(labels) - 1)
        if not np.array_equal(labels[codes], predicted):
            return None
        return ClassCounts.of_matrix(confusion_matrix(true, codes, None, len(labels)))

    def matches(self, response: Any) -> bool:
        return isinstance(response, np.ndarray) and self.y.ndim == 1 and response.shape == self.y.shape

    def errors(self, predicted: Any) -> Array | None:
        if not self.matches(predicted) or predicted.dtype != np.float64 or not np.isfinite(predicted).all():
            return None
        # scikit-learn's arithmetic on narrower types has changed between releases.
        return self.y - predicted if self.y.dtype in (np.float64, np.int64) else None


Quick = Callable[[Target, Any], float | None]


def _accuracy(target: Target, predicted: Any) -> float | None:
    if target.matches(predicted) and target.y.dtype.kind == predicted.dtype.kind in "biU":
        return np.count_nonzero(target.y == predicted) / len(predicted)
    counts = target.class_counts(predicted)
    return None if counts is None else float(counts.accuracy())


def _balanced_accuracy(target: Target, predicted: Any) -> float | None:
    counts = target.class_counts(predicted)
    return None if counts is None or len(counts.actual) < 2 else float(counts.balanced_accuracy())


def _per_class(
    metric: str, target: Target, predicted: Any, average: str = "binary", pos_label: Any = 1
) -> float | None:
    counts = target.class_counts(predicted)
    if counts is None:
        return None
    if average == "binary":
        labels = target.encoded[0].tolist()
        if len(labels) != 2 or pos_label not in labels:
            return None
        position = labels.index(pos_label)
        return counts.by_class(metric)[position] if counts.denominator(metric)[position] else None
    defined = average == "micro" or counts.denominator(metric).all()
    return float(counts.averaged(metric, average)) if defined else None


def _ranked(target: Target, scores: Any, positive: int) -> tuple[Array, Array] | None:
    """The true and the false positives at each distinct score, from the highest down."""
    if not target.matches(scores) or len(target.encoded[0]) != 2 or not np.isfinite(scores).all():
        return None
    order = np.argsort(scores, kind="stable")[::-1]
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    tp = np.cumsum(target.encoded[1][order] == positive, dtype=np.float64)[ends]
    return tp, 1 + ends - tp


def _roc_auc(target: Target, scores: Any) -> float | None:
    if (ranked := _ranked(target, scores, positive=1)) is None:
        return None
    tp, fp = ranked
    if len(tp) > 2:
        corners = np.concatenate([[True], (np.diff(fp, 2) != 0) | (np.diff(tp, 2) != 0), [True]])
        tp, fp = tp[corners], fp[corners]
    return trapezoid(np.append(0, tp) / tp[-1], np.append(0, fp) / fp[-1])


def _average_precision(target: Target, scores: Any, pos_label: Any = 1) -> float | None:
    labels = target.encoded[0].tolist()
    if pos_label not in labels or (ranked := _ranked(target, scores, labels.index(pos_label))) is None:
        return None
    tp, fp = ranked
    return -np.sum(np.diff(np.append(tp[::-1] / tp[-1], 0.0)) * (tp / (tp + fp))[::-1])


def _probabilities(target: Target, given: Any) -> Array | None:
    """A column for each label of these rows, if the values are beyond doubt probabilities."""
    if not isinstance(given, np.ndarray) or given.dtype != np.float64 or target.y.ndim != 1:
        return None
    given = all_columns(given)
    if given.shape != (len(target.y), len(target.encoded[0])) or given.shape[1] < 2:
        return None
    proper = given.min() >= 0 and given.max() <= 1 and np.abs(given.sum(axis=1) - 1).max() < 1e-9
    return given if proper else None


def _log_loss(target: Target, given: Any) -> float | None:
    if (probabilities := _probabilities(target, given)) is None:
        return None
    of_truth = probabilities[np.arange(len(probabilities)), target.encoded[1]].clip(_EPSILON, 1 - _EPSILON)
    # The two logarithms may differ in the last digit.
    return np.mean(-(np.log(of_truth) if VERSION >= (1, 8) else xlogy(1, of_truth)))


def _brier(target: Target, given: Any) -> float | None:
    # Among other pairs of labels, scikit-learn may not take the second as the positive one.
    plain = np.ndim(given) == 2 or target.encoded[0].tolist() in ([0, 1], [-1, 1])
    if not plain or (probabilities := _probabilities(target, given)) is None:
        return None
    truth = target.encoded[1][:, np.newaxis] == np.arange(probabilities.shape[1])
    return np.mean(((truth - probabilities) ** 2).sum(axis=1)) * (0.5 if truth.shape[1] == 2 else 1)


def _of_errors(reduce: Callable[[Array], float], target: Target, predicted: Any) -> float | None:
    errors = target.errors(predicted)
    return None if errors is None else reduce(errors)


def _r2(target: Target, predicted: Any) -> float | None:
    errors = target.errors(predicted)
    if errors is None:
        return None
    spread = ((target.y - target.y.mean()) ** 2).sum()
    return 1 - (errors**2).sum() / spread if spread > 0 else None


_OF_ERRORS: dict[str, Quick] = {
    "r2_score": _r2,
    "mean_squared_error": partial(_of_errors, lambda errors: (errors**2).mean()),
    "root_mean_squared_error": partial(_of_errors, lambda errors: np.sqrt((errors**2).mean())),
    "mean_absolute_error": partial(_of_errors, lambda errors: np.abs(errors).mean()),
}
_PLAIN: dict[str, Quick] = {
    "accuracy_score": _accuracy,
    "balanced_accuracy_score": _balanced_accuracy,
    "roc_auc_score": _roc_auc,
    "log_loss": _log_loss,
    "brier_score_loss": _brier,
    **_OF_ERRORS,
}


def quick_version(function: Any, options: dict[str, Any]) -> Quick | None:
    """The quick form of a scikit-learn metric with these options, if there is one."""
    if not getattr(function, "__module__", "").startswith("sklearn.metrics."):
        return None
    name = getattr(function, "__name__", "")
    if name in ("precision_score", "recall_score", "f1_score") and set(options) <= {"average", "pos_label"}:
        return partial(_per_class, name.removesuffix("_score"), **options)
    if name == "average_precision_score" and set(options) <= {"pos_label"}:
        return partial(_average_precision, **options)
    return None if options else _PLAIN.get(name)
