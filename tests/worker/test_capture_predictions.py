"""Predictions are kept without predicting again, and without changing the model."""

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.linear_model import PoissonRegressor, Ridge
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


class ScoredByItself(Ridge):
    def predict(self, X):
        X *= 2  # The next prediction must not see this.
        return super().predict(X)

    def score(self, X, y):
        return -np.abs(self.predict(X) - y).max()


@pytest.mark.parametrize("share", [True, False])
@pytest.mark.parametrize(
    "model", [PoissonRegressor(), ScoredByItself(), make_pipeline(StandardScaler(), PoissonRegressor())]
)
def test_a_model_with_its_own_score_keeps_its_predictions(model, share):
    name = next(name for name in model.get_params() if name.endswith("alpha"))
    search = parsearch.GridSearchCV(model, {name: [0.1, 1.0]}, cv=3, n_jobs=1, share=share).fit(X, y + 1.0)
    expected = model_selection.cross_val_predict(search.best_estimator_, X, y + 1.0, cv=3)
    np.testing.assert_array_equal(search.out_of_fold_.predicted, expected)
