import pickle

import numpy as np
import pytest
import skopt
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from parsearch import BayesSearchCV, Categorical, Integer, RandomizedSearchCV, Real
from parsearch.runtime.session import Session
from parsearch.spaces.parsing import read_spaces

X, y = load_iris(return_X_y=True)
SVM = {"C": Real(1e-2, 1e3, "log-uniform"), "gamma": Real(1e-4, 10, "log-uniform")}
SQUARE = {"a": (0.0, 1.0), "b": (0.0, 1.0)}


class Bowl(BaseEstimator):
    """Its score is highest at a=0.2, b=0.7, and its fit fails above ``limit``."""

    def __init__(self, a=0.9, b=0.1, limit=2, anything=None):
        self.a, self.b, self.limit, self.anything = a, b, limit, anything

    def fit(self, X, y):
        if self.a > self.limit:
            raise ValueError("too large")
        return self

    def score(self, X, y):
        return X[:, 0].mean() / 1000 - (self.a - 0.2) ** 2 - (self.b - 0.7) ** 2


def bowl(space=SQUARE, estimator=None, **options):
    estimator = Bowl() if estimator is None else estimator
    return BayesSearchCV(estimator, space, **{"random_state": 0, "n_jobs": 1, "cv": 3, **options})


def distance(search):
    return np.hypot(search.best_params_["a"] - 0.2, search.best_params_["b"] - 0.7)


@pytest.mark.parametrize("seed", range(3))
def test_it_homes_in_on_the_best(seed):
    # Thirty random points come this close once in twenty-five searches.
    assert distance(bowl(n_iter=30, random_state=seed).fit(X, y)) < 0.02


def test_it_repeats_and_its_scores_are_scikit_learns(where):
    search = BayesSearchCV(SVC(), SVM, n_iter=16, random_state=0, **where)
    first, second = search.fit(X, y).cv_results_, clone(search).fit(X, y).cv_results_
    assert first["params"] == second["params"] and len(first["params"]) == 16
    np.testing.assert_array_equal(first["mean_test_score"], second["mean_test_score"])
    assert search.work_.raced_out and search.work_.done == search.work_.asked == 80
    assert search.best_score_ == cross_val_score(SVC(**search.best_params_), X, y).mean()
    assert pickle.loads(pickle.dumps(search)).score(X, y) == search.score(X, y)


def test_every_candidate_sees_the_same_folds():
    search = bowl({"anything": list("abcdef")}, cv=ShuffleSplit(3), random_state=None, race=False).fit(X, y)
    assert len(set(search.cv_results_["split2_test_score"])) == 1


def test_a_finite_space_of_awkward_values_is_tried_once_each():
    values = [(1, 2), {"k": 1}, None, SVC(), [3], 1, 1.0, True]
    search = bowl([{"anything": Categorical(values), "b": Integer(0, 2)}] * 2, n_iter=99).fit(X, y)
    tried = [(repr(params["anything"]), params["b"]) for params in search.cv_results_["params"]]
    assert sorted(tried) == sorted((repr(value), b) for value in values for b in range(3))
    assert search.optimizer_results_[0].x[1] == search.best_params_["b"] == 1


@settings(max_examples=40)
@given(st.floats(0, 1))
def test_values_stay_in_bounds_and_find_their_way_back(position):
    bounded = [
        (Real(1e-3, 5, "log-uniform"), 1e-3, 5, float),
        (skopt.space.Integer(1, 40, "log-uniform"), 1, 40, int),
        ((-2, 3), -2, 3, int),
        (stats.randint(2, 9), 2, 8, int),
        (stats.expon(), 0, 7, float),
        (np.array([5, 1, 3]), 1, 5, int),
    ]
    for dimension, low, high, kind in bounded:
        (axis,) = read_spaces({"x": dimension})[0].axes
        value = axis.value(position)
        assert type(value) is kind and low <= value <= high
        assert axis.value(axis.locate(value)) == pytest.approx(value)


def test_two_numbers_in_a_list_are_called_ambiguous(recwarn):
    with pytest.warns(UserWarning, match=r"Write \(0.1, 0.5\) for the range"):
        search = bowl({"a": [0.1, 0.5]}).fit(X, y)
    assert sorted(search.cv_results_["param_a"]) == [0.1, 0.5]
    read_spaces({"a": Categorical([0.1, 0.5]), "b": [1, 2], "c": [True, False], "d": (0.1, 0.5)})
    assert not recwarn


def test_a_random_search_takes_the_same_dimensions():
    space = {**SVM, "degree": Integer(1, 3), "kernel": Categorical(["rbf"])}
    search = RandomizedSearchCV(SVC(), space, n_iter=3, error_score="raise", n_jobs=1).fit(X, y)
    assert all(value in space[name] for name, value in search.best_params_.items())
    assert len(Real(0, 1).rvs(4)) == 4


@pytest.mark.parametrize("seed", range(3))
def test_a_category_that_starts_badly_is_not_written_off(seed):
    def score(model, X, y):
        # One kind is fair everywhere. The other is better, but only near its own best point.
        return {"even": -0.02, "peaked": 4 * model.score(X, y)}[model.anything] - model.b / 1000

    space = {**SQUARE, "anything": ["even", "peaked"]}
    search = bowl(space, n_iter=80, scoring=score, random_state=seed).fit(X, y)
    assert search.best_params_["anything"] == "peaked"


def test_failures_steer_the_search():
    with pytest.warns(FitFailedWarning):
        search = bowl(estimator=Bowl(limit=0.4), n_iter=40).fit(X, y)
    assert distance(search) < 0.05
    assert np.mean(search.cv_results_["param_a"][10:] > 0.4) < 0.3  # At random it would be 0.6.


def test_it_raises_if_everything_fails():
    with pytest.raises(ValueError, match="too large"):
        bowl(estimator=Bowl(limit=-1), n_iter=12).fit(X, y)


def test_the_better_space_gets_the_proposals_and_quotas_are_kept():
    spaces = [{"a": (0.8, 1.0), "b": (0.0, 0.2)}, {**SQUARE, "anything": ["good"]}, ({"a": (3.0, 4.0)}, 2)]
    search = bowl(spaces, Bowl(limit=9), n_iter=24).fit(X, y)
    params = search.cv_results_["params"]
    assert len(params) == search.total_iterations == 26
    assert sum("b" not in each for each in params) == 2
    assert sum("anything" in each for each in params) >= 16


def test_it_chooses_between_model_families():
    spaces = [
        {"model": [SVC()], "model__C": (1e-4, 1e-3), "model__gamma": (1e3, 1e4), "pca__n_components": (1, 3)},
        {"model": [KNeighborsClassifier()], "model__n_neighbors": (1, 30)},
    ]
    search = bowl(spaces, Pipeline([("pca", PCA()), ("model", SVC())]), n_iter=10).fit(X, y)
    assert isinstance(search.best_estimator_[-1], KNeighborsClassifier)


def test_starting_points_come_first_then_the_estimators_own_values():
    search = bowl(n_iter=3, initial_points=[{"a": 0.123, "b": 1}, {"b": 0.3}]).fit(X, y)
    assert search.cv_results_["params"] == [{"a": 0.123, "b": 1}, {"a": 0.9, "b": 0.3}, {"a": 0.9, "b": 0.1}]


def test_one_fit_scores_smaller_ensembles():
    model, space = GradientBoostingRegressor(random_state=0), {"n_estimators": (2, 20), "max_depth": (1, 3)}
    search = bowl(space, model, n_iter=4, early_stopping=False, race=False).fit(X, y)
    results = search.cv_results_
    assert search.work_.run == 12 and len(results["params"]) > 8 and set(results["proposal"]) == {0, 1, 2, 3}
    alone = cross_val_score(clone(model).set_params(**results["params"][2]), X, y, cv=3)
    assert results["mean_test_score"][2] == pytest.approx(alone.mean(), abs=1e-12)
    assert len(search.set_params(share=False).fit(X, y).cv_results_["params"]) == 4
    assert str(search.explain(X, y))


def test_the_refit_metric_steers():
    scoring = {"wrong": lambda model, X, y: model.a, "right": lambda model, X, y: model.score(X, y)}
    search = bowl(n_iter=25, scoring=scoring, refit="right").fit(X, y)
    assert distance(search) < 0.05 and "mean_test_wrong" in search.cv_results_


def test_an_interrupted_unseeded_search_resumes_on_another_width(tmp_path):
    def interrupt(result):
        if result.candidate == 14:
            raise KeyboardInterrupt

    search = bowl(n_iter=25, random_state=None, journal=tmp_path / "journal", n_jobs=2, on_result=interrupt)
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    before, done = search.cv_results_["params"], len(search.history_)
    search.set_params(on_result=None, n_jobs=1).fit(X, y)
    assert search.cv_results_["params"][: len(before)] == before
    assert search.work_.resumed == done


def test_a_time_budget_ends_the_search_with_a_winner():
    search = bowl(n_iter=20_000, time_budget=1.5).fit(X, y)
    assert search.cv_results_["status"][search.best_index_] == "complete"
    assert search.work_.asked < 60_000


@pytest.mark.parametrize("surrogate", ["GP", "RF", "ET"])
def test_scikit_optimize_proposes(surrogate, monkeypatch):
    asked, ask = [], skopt.Optimizer.ask
    monkeypatch.setattr(skopt.Optimizer, "ask", lambda self: asked.append(ask(self)) or asked[-1])
    options = {"base_estimator": surrogate, "n_initial_points": 4, "acq_optimizer_kwargs": {"n_points": 50}}
    search = bowl({**SQUARE, "anything": [(1,), {}]}, n_iter=6, optimizer_kwargs=options).fit(X, y)
    assert len(asked) == 2
    assert search.cv_results_["params"][4]["a"] == pytest.approx(asked[0][0])


def test_scikit_optimizes_callbacks_and_plots():
    from matplotlib import pyplot
    from skopt import plots

    pyplot.switch_backend("agg")
    search = bowl({**SQUARE, "anything": [(1, 2), None]}, n_iter=50)
    search.fit(X, y, callback=lambda result: len(result.x_iters) >= 9)
    (result,) = search.optimizer_results_
    assert len(result.x_iters) == 9 and result.fun == pytest.approx(-search.best_score_)
    assert plots.plot_convergence(result).lines[0].get_ydata()[-1] == result.fun
    plots.plot_evaluations(result)
    plots.plot_objective(result, n_points=3, n_samples=5)
    pyplot.close("all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {}}, "is empty"),
        ({"space": [3]}, "must be a dict"),
        ({"space": {"a": []}}, "a=.*no values"),
        ({"space": {"a": 3}}, "a=3"),
        ({"space": {"a": (2, 1)}}, "low < high"),
        ({"space": {"a": (0, 1, "log-uniform")}}, "above zero"),
        ({"space": {"a": (1, 2, "loguniform")}}, "prior must be"),
        ({"space": {"typo": (0, 1)}}, "Invalid parameter 'typo'"),
        ({"initial_points": [{"a": 7}]}, "because of its a"),
        ({"optimizer_kwargs": {"base_estimator": "XX"}}, "XX"),
        ({"n_iter": 10**6}, "n_iter"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bowl(**options).fit(X, y)


def test_a_repeatable_search_on_many_cores_still_learns(monkeypatch):
    monkeypatch.setattr(Session, "remembered", lambda self, name, value: 16 if "width" in name else value)
    # Fifty random points come this close once in fifteen searches.
    assert all(distance(bowl(n_iter=50, random_state=seed).fit(X, y)) < 0.02 for seed in range(2))
