"""What the rules promise beyond equal scores."""

import copy

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn import model_selection
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import AdaBoostClassifier, RandomForestRegressor
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from parsearch import GridSearchCV, sharing_rule
from parsearch.core.records import Candidate, Request
from parsearch.executors import inline
from parsearch.planning.job import Job
from parsearch.planning.planner import Planner
from parsearch.sharing import registry
from parsearch.sharing.rules import stumps, svm
from tests.sharing.data import make_data

pytestmark = pytest.mark.filterwarnings("ignore")


def test_cut_forests_have_the_distribution_of_separate_ones():
    X, y = make_friedman1(300, 5, random_state=0)
    grid = [{"max_depth": [1, 3, None]}, {"min_samples_split": [20]}]
    # The same split many times over: each repeat draws a new forest.
    options = {"cv": [(np.arange(200), np.arange(200, 300))] * 120, "refit": False}

    def scores(search):
        np.random.seed(0)
        results = search.fit(X, y).cv_results_
        return np.array([results[f"split{fold}_test_score"] for fold in range(120)]).T

    forest = RandomForestRegressor(2, max_features=3)
    search = GridSearchCV(forest, grid, n_jobs=1, **options)
    ours, theirs = scores(search), scores(model_selection.GridSearchCV(forest, grid, **options))
    assert search.work_.run == 120
    assert min(ks_2samp(mine, other).pvalue for mine, other in zip(ours, theirs, strict=True)) > 0.01
    assert ks_2samp(ours[0], theirs[2]).pvalue < 0.01  # The test can tell depths apart.


def test_a_cut_tree_is_the_grown_tree_where_nothing_is_random():
    X, y = make_friedman1(200, random_state=0)
    grid = {"max_depth": [1, 2, 5, None], "min_samples_split": [2, 13, 0.3]}
    tree = DecisionTreeRegressor()
    ours = GridSearchCV(tree, grid, n_jobs=1).fit(X[:, :1], y)
    theirs = model_selection.GridSearchCV(tree, grid).fit(X[:, :1], y)
    assert ours.work_.run == 5
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize(("form", "classes"), [("dense", 2), ("ties", 2), ("ties", 3), ("float32", 4)])
def test_sorted_stumps_give_adaboost_its_very_scores(form, classes, monkeypatch):
    X, y = make_data({form}, 300, classes, seed=0)
    X = np.c_[X, np.exp(X[:, 0])]  # It splits the training rows as the first column does, and others not.
    grid = {"n_estimators": [5, 40], "learning_rate": [0.05, 1.5]}
    options = {"scoring": "neg_log_loss", "cv": 2, "refit": False}
    model = AdaBoostClassifier(random_state=0)
    theirs = model_selection.GridSearchCV(model, grid, **options).fit(X, y)
    real, fit_real = [], stumps.Stump._fit_real
    monkeypatch.setattr(stumps.Stump, "_fit_real", lambda stump: (real.append(stump), fit_real(stump)))
    ours = GridSearchCV(model, grid, n_jobs=1, **options).fit(X, y)
    np.testing.assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert len(real) < 80


@pytest.mark.parametrize(("model", "name"), [(LogisticRegression(), "C"), (Lasso(), "alpha")])
def test_warm_paths_are_close_and_only_on_request(model, name):
    X, y = make_classification(200, random_state=0)
    grid = {name: [0.03, 0.001, 0.01, 0.1]}
    exact = GridSearchCV(model, grid, n_jobs=1)
    warm = GridSearchCV(model, grid, n_jobs=1, share="approximate")
    assert "WarmPath" in warm.explain(X, y).rules and "WarmPath" not in exact.explain(X, y).rules
    np.testing.assert_allclose(
        *(each.fit(X, y).cv_results_["mean_test_score"] for each in (warm, exact)), atol=0.011
    )


def test_a_kernel_too_large_for_the_worker_is_not_built(monkeypatch):
    X, y = make_classification(400, random_state=0)
    built, kernel = [], svm._fill
    monkeypatch.setattr(svm, "_fill", lambda *arguments: (built.append(1), kernel(*arguments))[1])
    roomy = GridSearchCV(SVC(), {"C": [1, 2]}, n_jobs=1).fit(X, y)
    assert len(built) == 2 * 5 + 2  # And two for the check.
    monkeypatch.setattr(inline, "memory_bytes", lambda: 8 * 400**2)
    tight = GridSearchCV(SVC(), {"C": [1, 2]}, n_jobs=1).fit(X, y)
    assert len(built) == 2 * 5 + 2
    np.testing.assert_allclose(tight.cv_results_["mean_test_score"], roomy.cv_results_["mean_test_score"])


def test_rules_step_aside_on_an_unknown_scikit_learn(monkeypatch):
    assert registry.find_rule(SVC()) is not None
    monkeypatch.setattr(registry, "VERSION", (9, 0))
    assert registry.find_rule(SVC()) is None


@pytest.mark.parametrize(("slots", "groups"), [(2, 1), (64, 6)])
def test_a_wide_cluster_gets_more_groups(slots, groups):
    candidates = [Candidate(index, {"C": 1.0 + index}) for index in range(6)]
    planner = Planner(Job(SVC(), np.zeros((9, 2)), np.zeros(9)), share=True)
    assert len(planner.plan(Request(candidates, range(5)), slots)) == groups


def test_shared_time_is_what_a_fit_of_its_own_would_take():
    X, y = make_friedman1(200, random_state=0)
    search = GridSearchCV(AdaBoostClassifier(random_state=0), {"n_estimators": [5, 20]}, n_jobs=1)
    short, long = search.fit(X, y > 14).cv_results_["mean_fit_time"]
    assert short == pytest.approx(long / 4)


class Shrunk(RegressorMixin, BaseEstimator):
    def __init__(self, factor=1.0, broken=False):
        self.factor = factor
        self.broken = broken

    def fit(self, X, y):
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.factor * self.mean_)


@pytest.mark.parametrize(("broken", "run"), [(False, 5), (True, 15)])
def test_a_third_partys_rule_travels_and_may_fail(where, broken, run, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})

    @sharing_rule(Shrunk)
    class LateFactor:
        parameters = ("factor",)

        def cover(self, variants):
            return variants[0]

        def derive(self, fitted, variants):
            assert not fitted.broken
            return [copy.copy(fitted).set_params(factor=variant.factor) for variant in variants]

    X, y = make_friedman1(50, random_state=0)
    grid = {"factor": [0.5, 1.0, 2.0]}
    ours = GridSearchCV(Shrunk(broken=broken), grid, **where).fit(X, y)
    theirs = model_selection.GridSearchCV(Shrunk(), grid).fit(X, y)
    np.testing.assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert ours.work_.run == run
