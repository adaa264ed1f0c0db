"""The usual metrics, which `evaluate` and the command report whatever the scorer is."""

from sklearn import metrics

from parsearch.core.records import Array
from parsearch.metrics.class_counts import ClassCounts

BY_CLASS = ("precision", "recall", "f1")
_OF_REGRESSION = {
    "r2": metrics.r2_score,
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
}


def regression_summary(actual: Array, predicted: Array, weights: Array | None = None) -> dict[str, float]:
    return {
        name: float(metric(actual, predicted, sample_weight=weights))
        for name, metric in _OF_REGRESSION.items()
    }


def class_summary(counts: ClassCounts, position: int) -> dict[str, float]:
    """Precision, recall and F1 of the class at this position among the labels."""
    return {name: float(counts.by_class(name)[position]) for name in BY_CLASS}


def averaged_summary(counts: ClassCounts, average: str, suffix: str) -> dict[str, float]:
    return {name + suffix: float(counts.averaged(name, average)) for name in BY_CLASS}
