"""Importances of scores that are known functions of the parameters."""

import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from parsearch import GridSearchCV
from parsearch.results.importances import edges
from parsearch.results.search_result import result_of

X, y = load_iris(return_X_y=True)


class Formula(BaseEstimator):
    def __init__(self, a=0, b=0, c=0):
        self.a, self.b, self.c = a, b, c

    def fit(self, X, y):
        return self


def searched(formula, grid):
    return GridSearchCV(Formula(), grid, scoring=lambda m, X, y: formula(m), cv=2, n_jobs=1).fit(X, y)


def test_shares_follow_the_variance_that_each_parameter_adds():
    search = searched(lambda m: 2 * m.a + m.b, {"a": range(4), "b": range(4), "c": [None, "x", (1, 2)]})
    shares = search.importances()
    assert list(shares.index) == ["a", "b", "c"]
    assert shares.to_numpy() == pytest.approx([0.8, 0.2, 0], abs=0.04)
    assert shares.sum() == pytest.approx(1)


def test_an_interaction_counts_for_both():
    shares = searched(lambda m: m.a * m.b, {"a": [-1, 1], "b": [-1, 1], "c": [1, 2]}).importances()
    assert shares[["a", "b", "c"]].to_numpy() == pytest.approx([0.5, 0.5, 0], abs=0.06)


def test_a_parameter_counts_only_where_it_has_an_effect():
    pipeline = Pipeline([("model", SVC())])
    grid = {"model__kernel": ["linear", "rbf"], "model__degree": [2, 3], "model__C": [0.01, 1]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=1).fit(X, y)
    assert set(pickle.loads(pickle.dumps(search)).importances().index) == {"model__kernel", "model__C"}


def test_a_missing_parameter_is_not_taken_for_the_model():
    grid = [
        {"model": [SVC()], "model__C": [1, 2, 3]},
        {"model": [KNeighborsClassifier()], "model__n_neighbors": [1, 2, 3]},
    ]
    scoring = lambda model, X, y: float(hasattr(model[-1], "C"))  # noqa: E731
    search = GridSearchCV(Pipeline([("model", SVC())]), grid, scoring=scoring, cv=2, n_jobs=1).fit(X, y)
    assert search.importances()["model"] > 0.99


def test_equal_scores_one_candidate_and_an_unknown_metric():
    search = searched(lambda m: 1.0, {"a": [1, 2], "b": [1, 2], "c": [5]})
    assert search.importances().to_dict() == {"a": 0.5, "b": 0.5}
    assert searched(lambda m: 1.0, {"a": [1]}).importances().empty
    with pytest.raises(ValueError, match="metric must be one of"):
        search.importances(metric="f1")


@pytest.mark.parametrize(
    ("formula", "values", "expected"),
    [
        (lambda m: m.a, [2, 3, 4], {"a": "high"}),
        (lambda m: -m.a, np.logspace(-4, 1, 6), {"a": "low"}),
        (lambda m: -abs(m.a - 1e-3), np.logspace(-4, 1, 6), {}),
        (lambda m: -m.a, [1, 3, 9], {}),
        (lambda m: -max(m.a, 3), [2, 3, 4], {}),
    ],
)
def test_the_edge_of_a_range(formula, values, expected):
    assert edges(result_of(searched(formula, {"a": values}))) == expected
