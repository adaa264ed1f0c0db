"""Accuracy, precision, recall, F1 and Jaccard, from three counts for each class.

The classes lie along the last axis, so one call can score many resamples. The arithmetic gives scikit-learn's
results to the last bit, which `parsearch.metrics.fast` relies on.
"""

from typing import NamedTuple

import numpy as np

from parsearch.core.records import Array


def confusion_matrix(actual: Array, predicted: Array, weights: Array | None, n_labels: int) -> Array:
    """From encoded labels: a row for each true class, and a column for each predicted one."""
    return np.bincount(actual * n_labels + predicted, weights, n_labels**2).reshape(n_labels, n_labels)


class ClassCounts(NamedTuple):
    """The weight of the rows that were rightly given each class, that have it, and that were given it."""

    correct: Array
    actual: Array
    predicted: Array

    @classmethod
    def of(cls, actual: Array, predicted: Array, weights: Array | None, n_labels: int) -> "ClassCounts":
        """From encoded labels."""
        right = actual == predicted
        return cls(
            np.bincount(actual, right if weights is None else right * weights, n_labels),
            np.bincount(actual, weights, n_labels),
            np.bincount(predicted, weights, n_labels),
        )

    @classmethod
    def of_matrix(cls, confusion: Array) -> "ClassCounts":
        """It is quicker than `of` where there are few classes."""
        return cls(confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0))

    def accuracy(self) -> Array:
        return self.correct.sum(axis=-1) / self.actual.sum(axis=-1)

    def balanced_accuracy(self) -> Array:
        return self.by_class("recall").sum(axis=-1) / (self.actual > 0).sum(axis=-1)

    def denominator(self, metric: str) -> Array:
        """What each class's correct predictions are divided by. Where it is 0, the metric is undefined."""
        if metric == "precision":
            return self.predicted
        if metric == "recall":
            return self.actual
        both = self.actual + self.predicted
        return both / 2 if metric == "f1" else both - self.correct

    def by_class(self, metric: str) -> Array:
        """Precision, recall, F1 or Jaccard. As in scikit-learn, an undefined ratio is 0."""
        total = self.denominator(metric)
        return self.correct / (total + (total == 0))

    def averaged(self, metric: str, average: str) -> Array:
        """The micro, macro or weighted average, over the classes that occur or are predicted."""
        if average == "micro":
            return ClassCounts(*(part.sum(axis=-1) for part in self)).by_class(metric)
        weights = self.actual if average == "weighted" else self.actual + self.predicted > 0
        return (self.by_class(metric) * weights).sum(axis=-1) / weights.sum(axis=-1)
