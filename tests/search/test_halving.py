import time

import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn import model_selection
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.svm import SVC

import parsearch
from tests.search.parity.compare import assert_same_results
from tests.search.parity.installed_suite import run_installed_suite

X, y = load_breast_cancer(return_X_y=True)
GRID = {"C": [0.1, 1, 10], "gamma": [1e-5, 1e-4, 1e-3]}

# The name of each of scikit-learn's tests that fails on purpose, with the difference that it meets.
DELIBERATE_DIFFERENCES = {
    "test_base_estimator_inputs": "Fits run in other processes, so they cannot append to the test's lists.",
}


def test_scikit_learns_own_tests():
    names = [f"sklearn.model_selection.Halving{kind}SearchCV" for kind in ("Grid", "Random")]
    # That test's scorer draws from one generator, of which each process has a copy. Scores may then repeat.
    steady = ("-k", "not test_cv_results")
    result = run_installed_suite("sklearn.model_selection.tests.test_successive_halving", names, *steady)
    result.assert_only_fails(DELIBERATE_DIFFERENCES)


@pytest.mark.parametrize(
    ("name", "estimator", "space", "options"),
    [
        ("HalvingGridSearchCV", SVC(), GRID, {}),
        ("HalvingRandomSearchCV", SVC(), {"C": loguniform(0.1, 100)}, {"factor": 4}),
        (
            "HalvingGridSearchCV",
            RandomForestClassifier(random_state=0),
            {"max_depth": [1, 2, 3, 4]},
            {"resource": "n_estimators", "max_resources": 4, "factor": 2, "cv": 2},
        ),
    ],
)
def test_results_equal_scikit_learns(name, estimator, space, options):
    ours, theirs = (
        getattr(library, name)(estimator, space, random_state=0, **options).fit(X, y)
        for library in (parsearch, model_selection)
    )
    assert_same_results(ours, theirs, tolerance=1e-9)
    assert (ours.n_resources_, ours.n_candidates_) == (theirs.n_resources_, theirs.n_candidates_)


def test_the_refit_metric_decides_who_goes_on():
    options = {"random_state": 0, "scoring": ["accuracy", "recall"], "refit": "recall", "n_jobs": 1}
    ours = parsearch.HalvingGridSearchCV(SVC(), GRID, **options).fit(X, y)
    theirs = model_selection.HalvingGridSearchCV(SVC(), GRID, random_state=0, scoring="recall").fit(X, y)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert (ours.best_index_, ours.best_score_) == (theirs.best_index_, theirs.best_score_)
    assert "mean_test_accuracy" in ours.cv_results_


def test_rounds_share_fits():
    forest, grid = RandomForestClassifier(random_state=0), {"n_estimators": [1, 2, 3, 4]}
    search = parsearch.HalvingGridSearchCV(forest, grid, cv=2, random_state=0, n_jobs=1).fit(X, y)
    assert search.work_.run == 2 * search.n_iterations_ < search.work_.asked


class SlowOnManyRows(SVC):
    def fit(self, X, y):
        time.sleep(60 * (len(X) > 100))
        return super().fit(X, y)


def test_out_of_time_the_last_scored_round_gives_the_winner():
    search = parsearch.HalvingGridSearchCV(SlowOnManyRows(), GRID, cv=2, refit=False, time_budget=5).fit(X, y)
    results = search.cv_results_
    assert results["iter"][search.best_index_] == 1
    assert search.best_score_ == np.max(results["mean_test_score"][results["iter"] == 1])


def test_a_journal_resumes_an_unseeded_search(tmp_path):
    search = parsearch.HalvingRandomSearchCV(SVC(), {"C": loguniform(0.1, 100)}, journal=tmp_path / "j")
    first = search.set_params(n_jobs=1, factor=4).fit(X, y).cv_results_
    assert search.fit(X, y).cv_results_["params"] == first["params"]
    assert search.work_.resumed == search.work_.asked
