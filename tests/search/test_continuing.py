"""A Bayesian search goes on from its last fit, or from its journal."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from parsearch import BayesSearchCV, GridSearchCV, Real
from tests.strategies.test_bayes import SQUARE, Bowl, bowl, distance

X, y = load_iris(return_X_y=True)


@pytest.fixture(params=["warm_start", "pickle", "journal"])
def again(request, tmp_path):
    """Fits a search, with some parameters changed, in a way that goes on from its earlier fits."""

    def fit(search, X=X, **changes):
        if request.param == "journal":
            return clone(search).set_params(journal=tmp_path / "journal", **changes).fit(X, y)
        search = pickle.loads(pickle.dumps(search)) if request.param == "pickle" else search
        return search.set_params(warm_start=hasattr(search, "cv_results_"), **changes).fit(X, y)

    return fit


def params_of(search):
    return list(search.cv_results_["params"])


def assert_true_scores(search):
    results = search.cv_results_
    for row in np.flatnonzero(results["status"] == "complete"):
        model = clone(search.estimator).set_params(**clone(results["params"][row], safe=False))
        assert results["mean_test_score"][row] == pytest.approx(cross_val_score(model, X, y, cv=3).mean())


def test_more_proposals_and_a_wider_range(again):
    search = again(bowl({"a": (0.5, 1.0), "b": (0.0, 1.0)}, n_iter=10))
    before, fits = params_of(search), len(search.history_)
    search = again(search, n_iter=26, search_spaces=SQUARE)
    assert params_of(search)[:10] == before and len(params_of(search)) == 26
    assert search.work_.resumed == fits and search.work_.done == search.work_.asked == 78
    assert distance(search) < 0.05
    assert_true_scores(search)
    assert again(search).work_.run == 0


def test_a_narrower_range_drops_candidates_but_keeps_their_results(again):
    search = again(bowl(n_iter=14))
    before = params_of(search)
    inside = [params for params in before if params["a"] >= 0.5]
    search = again(search, search_spaces={"a": (0.5, 1.0), "b": (0.0, 1.0)})
    assert 0 < len(inside) < 14 and params_of(search)[: len(inside)] == inside
    assert len(params_of(search)) == 14 and min(params["a"] for params in params_of(search)) >= 0.5
    assert search.best_params_ == pytest.approx({"a": 0.5, "b": 0.7}, abs=0.05)
    search = again(search, search_spaces=SQUARE, n_iter=15)
    assert params_of(search)[:14] == before and distance(search) < 0.15


def test_results_outside_the_space_guide_the_proposals(again):
    # The earlier results show where b is best, though none of them is a candidate any more.
    search = again(bowl({"a": (0.0, 0.5), "b": (0.0, 1.0)}, n_iter=20))
    search = again(search, search_spaces={"a": (0.51, 1.0), "b": (0.0, 1.0)}, n_iter=3)
    assert search.work_.resumed == 0
    assert search.best_params_ == pytest.approx({"a": 0.51, "b": 0.7}, abs=0.1)


def test_an_added_parameter_had_the_estimators_own_value(again):
    search = again(bowl({"a": (0.0, 1.0)}, n_iter=6))
    before, fits = params_of(search), len(search.history_)
    search = again(search, search_spaces=SQUARE, n_iter=12)
    assert params_of(search)[:6] == [{**params, "b": Bowl().b} for params in before]
    assert search.work_.resumed == fits and len(params_of(search)) == 12
    assert_true_scores(search)
    search = again(search, search_spaces={"a": (0.0, 1.0)}, n_iter=6)
    assert params_of(search) == before


def test_a_further_model_and_free_candidates(again):
    neighbours = {"model": [KNeighborsClassifier()], "model__n_neighbors": (1, 60), "model__p": [1, 2]}
    svm = {"model": [SVC()], "model__C": Real(0.01, 100, log=True)}
    search = again(bowl([neighbours], Pipeline([("model", SVC())]), n_iter=4))
    before, fits = list(search.cv_results_["proposal"]), len(search.history_)
    search = again(search, search_spaces=[svm, neighbours], n_iter=8)
    proposals = list(search.cv_results_["proposal"])
    assert len(before) > 4 and proposals[: len(before)] == before and proposals[-1] == 7
    assert search.work_.resumed == fits and any("model__C" in params for params in params_of(search))
    assert_true_scores(search)


def test_candidates_get_the_folds_that_they_lack_once_racing_is_off(again):
    search = again(bowl(n_iter=10))
    skipped = search.work_.raced_out
    search = again(search, race=False)
    assert search.work_.run == skipped > 0 and not np.isnan(search.cv_results_["mean_test_score"]).any()


@pytest.mark.filterwarnings("ignore:The search starts afresh")
@pytest.mark.parametrize(
    "changes",
    [
        {"X": X * 2},
        {"cv": KFold(3, shuffle=True, random_state=0)},
        {"estimator__limit": 3},
        {"error_score": 0},
    ],
)
def test_other_data_or_settings_start_afresh(again, changes):
    search = again(again(bowl(n_iter=3)), n_iter=4, **changes)
    assert search.work_.resumed == 0 and len(params_of(search)) == 4


def test_a_warm_start_says_why_it_starts_afresh():
    search = bowl(n_iter=3, warm_start=True).fit(X, y)
    with pytest.warns(UserWarning, match="its data cannot be shown to be the same"):
        search.fit(X[::-1], y[::-1])


def test_without_warm_start_a_fit_forgets_the_last():
    assert bowl(n_iter=3).fit(X, y).fit(X, y).work_.resumed == 0


def test_every_call_on_a_journal_replays_even_after_later_ones(tmp_path):
    def interrupt(result):
        if result.candidate == 11:
            raise KeyboardInterrupt

    def calls(journal, **second):
        return [
            bowl({"a": (0.5, 1.0)}, n_iter=6, journal=tmp_path / journal).fit(X, y),
            bowl(n_iter=14, journal=tmp_path / journal, **second).fit(X, y),
        ]

    with pytest.raises(KeyboardInterrupt):
        calls("interrupted", on_result=interrupt)
    for expected, *others in zip(calls("whole"), calls("whole"), calls("interrupted"), strict=True):
        assert others[0].work_.run == 0
        for other in others:
            assert params_of(other) == params_of(expected)
            np.testing.assert_array_equal(
                other.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"]
            )


def test_it_goes_on_from_a_grid_in_the_same_journal(tmp_path):
    options = {"journal": tmp_path / "journal", "n_jobs": 1, "cv": 3}
    GridSearchCV(Bowl(), {"a": np.linspace(0, 1, 3), "b": [0.25, 0.75]}, **options).fit(X, y)
    search = BayesSearchCV(Bowl(), SQUARE, n_iter=8, **options).fit(X, y)
    assert search.work_.resumed == 18 and len(params_of(search)) == 8


def test_a_callable_refit_turns_racing_off_unless_it_is_asked_for():
    assert bowl(n_iter=10, refit=lambda results: 0).fit(X, y).work_.raced_out == 0
    assert bowl(n_iter=10, refit=lambda results: 0, race=True).fit(X, y).work_.raced_out > 0
