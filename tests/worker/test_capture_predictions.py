"""Predictions are kept without predicting again, and without changing the model."""

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import parsearch

X, y = make_classification(60, 5, random_state=0)
ATTRIBUTES_SEEN = []


class Threshold(ClassifierMixin, BaseEstimator):
    def __init__(self, at=0.0):
        self.at = at

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        ATTRIBUTES_SEEN.append(set(vars(self)))
        return (X[:, 0] > self.at).astype(int)


@pytest.mark.parametrize("scoring", [None, "f1", "matthews_corrcoef", ["accuracy", "f1"]])
@pytest.mark.parametrize("layout", ["plain", "weighted", "pipeline"])
def test_each_fit_predicts_once(scoring, layout):
    model, grid = Threshold(), {"at": [0.0, 0.5]}
    if layout == "pipeline":
        model, grid = make_pipeline(StandardScaler(), model), {"threshold__at": grid["at"]}
    params = {"sample_weight": np.linspace(0.1, 2, len(y))} if layout == "weighted" else {}
    options = {"cv": 3, "scoring": scoring, "refit": "f1" if isinstance(scoring, list) else True}
    expected = model_selection.GridSearchCV(model, grid, **options).fit(X, y, **params)
    ATTRIBUTES_SEEN.clear()
    search = parsearch.GridSearchCV(model, grid, n_jobs=1, **options).fit(X, y, **params)
    assert search.best_score_ == expected.best_score_
    assert np.asarray(search.confusion_matrix()).sum() == len(y)
    assert [{"at", "classes_"}] * 6 == ATTRIBUTES_SEEN


def test_an_error_names_the_model():
    search = parsearch.GridSearchCV(
        LinearSVC(), {"C": [1]}, scoring="neg_log_loss", error_score="raise", n_jobs=1
    )
    with pytest.raises(AttributeError, match="LinearSVC has none of the following attributes"):
        search.fit(X, y)
