"""Metrics of classification from three counts for each class, along the last axis."""

from typing import NamedTuple

import numpy as np

from parsearch.core.records import Array


class ClassCounts(NamedTuple):
    """The weight of the rows that were rightly given each class, that have it, and that were given it."""

    hits: Array
    actual: Array
    called: Array

    @classmethod
    def of(cls, actual: Array, predicted: Array, weights: Array | None, n_labels: int) -> "ClassCounts":
        right = (actual == predicted) * (1.0 if weights is None else weights)
        counts = ((actual, right), (actual, weights), (predicted, weights))
        return cls(*(np.bincount(codes, each, n_labels) for codes, each in counts))

    def accuracy(self) -> Array:
        return self.hits.sum(axis=-1) / self.actual.sum(axis=-1)

    def balanced_accuracy(self) -> Array:
        return self.by_class("recall").sum(axis=-1) / (self.actual > 0).sum(axis=-1)

    def by_class(self, metric: str) -> Array:
        """As in scikit-learn, a ratio with nothing to count is 0."""
        both = self.actual + self.called
        total = {"precision": self.called, "recall": self.actual, "f1": both / 2, "jaccard": both - self.hits}
        return self.hits / np.where(total[metric] > 0, total[metric], 1)

    def averaged(self, metric: str, average: str) -> Array:
        if average == "micro":
            return ClassCounts(*(part.sum(axis=-1) for part in self)).by_class(metric)
        weights = self.actual if average == "weighted" else self.actual + self.called > 0
        return (self.by_class(metric) * weights).sum(axis=-1) / weights.sum(axis=-1)
