"""A stand-in for a fitted model, so that any scorer can be applied to stored predictions."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from parsearch.core.protocols import Estimator
from parsearch.core.records import Array


def all_columns(probabilities: Array) -> Array:
    """Of two classes, only the second one's probability is stored."""
    return np.column_stack([1 - probabilities, probabilities]) if probabilities.ndim == 1 else probabilities


def replay(method: str, response: Array, labels: Array | None) -> Estimator:
    """A model with this one method, whose X is positions in ``response``.

    A classifier has ``labels``, and the ``response`` of its ``predict`` holds positions among them.
    """
    if labels is None:
        return _Replay(method, response)
    if method == "predict":
        response = labels.take(response)
    elif method == "predict_proba":
        response = all_columns(response)
    return _ClassifierReplay(method, response, labels)


class _Replay(BaseEstimator):
    def __init__(self, method: str, response: Array) -> None:
        self.method = method
        self.response = response

    @available_if(lambda self: self.method == "predict")
    def predict(self, rows: Array) -> Array:
        return self.response[rows]

    @available_if(lambda self: self.method == "predict_proba")
    def predict_proba(self, rows: Array) -> Array:
        return self.response[rows]

    @available_if(lambda self: self.method == "predict_log_proba")
    def predict_log_proba(self, rows: Array) -> Array:
        return self.response[rows]

    @available_if(lambda self: self.method == "decision_function")
    def decision_function(self, rows: Array) -> Array:
        return self.response[rows]


class _ClassifierReplay(ClassifierMixin, _Replay):
    def __init__(self, method: str, response: Array, labels: Array) -> None:
        super().__init__(method, response)
        self.labels = labels

    @property
    def classes_(self) -> Array:
        return self.labels
