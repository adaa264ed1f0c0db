import math
import os
import time

import numpy as np
import pandas as pd
import pytest
from scipy.stats import loguniform
from sklearn import model_selection
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from parsearch import Categorical, compare_searches
from parsearch.compare.searches import SEARCHES, Contenders
from parsearch.results.search_result import result_of

X, y = load_wine(return_X_y=True)
MODEL = Pipeline([("scale", StandardScaler()), ("model", SVC())])
SPACE = {"model__C": loguniform(0.01, 100), "model__gamma": (1e-4, 1.0, "log-uniform")}
TINY = {"n_iter": 4, "seeds": 1, "cv": 2, "n_jobs": 1}


def rows():
    parts = model_selection.train_test_split(np.arange(len(y)), random_state=0, stratify=y)
    return map(np.sort, parts)


@pytest.fixture(scope="module")
def comparison():
    return compare_searches(MODEL, SPACE, X, y, n_iter=9, seeds=2, cv=3, n_jobs=1)


def test_every_leader_has_scikit_learns_scores_on_the_same_folds_and_holdout(comparison):
    train, held_out = rows()
    leaders = comparison.to_frame()
    assert set(zip(leaders.search, leaders.seed, strict=True)) == {(s, n) for s in SEARCHES for n in (0, 1)}
    for leader in leaders.itertuples():
        model = clone(MODEL).set_params(**leader.params)
        assert leader.cv_score == pytest.approx(
            model_selection.cross_val_score(model, X[train], y[train], cv=3).mean()
        )
        assert leader.held_out_score == model.fit(X[train], y[train]).score(X[held_out], y[held_out])


@pytest.mark.parametrize("name", ["grid", "random", "raced", "halving", "bayes"])
def test_the_last_leader_is_the_searchs_own_winner(comparison, name):
    train, _ = rows()
    search = Contenders(MODEL, SPACE, 9).make(name, 1).set_params(cv=3, n_jobs=1).fit(X[train], y[train])
    run = comparison.by_search[name][1]
    assert run.leaders[-1].params == search.best_params_
    assert run.fits == search.work_.run


def test_costs_rise_to_the_runs_totals(comparison):
    for run in comparison.runs:
        for cost in ("seconds", "cpu_seconds", "fits"):
            spent = [getattr(each, cost) for each in (*run.leaders, run)]
            assert spent[0] > 0 and spent == sorted(spent)


def test_a_random_search_has_a_leader_long_before_its_last_fold():
    space = {"level": list(range(6))}
    (run,) = compare_searches(Burner(), space, X, y, searches=["random"], **TINY).runs
    assert run.fits == 8 and run.leaders[0].fits < 5  # Fold by fold, it would take five.


class Burner(ClassifierMixin, BaseEstimator):
    """Uses a fixed amount of CPU time in each fit."""

    def __init__(self, level=0):
        self.level = level

    def fit(self, X, y):
        end = time.process_time() + 0.1
        while time.process_time() < end:
            pass
        self.classes_ = np.unique(y)
        return self

    def score(self, X, y):
        return self.level


def test_cpu_time_counts_each_fit_once_wherever_it_runs(where):
    result = compare_searches(Burner(), {"level": [1, 2, 3]}, X, y, searches=["grid"], seeds=1, cv=2, **where)
    (run,) = result.runs
    assert run.fits == 6
    # Only fits in the caller could be counted twice. Elsewhere, its own share grows on a busy machine.
    assert 0.6 <= run.cpu_seconds < (1.2 if where.get("n_jobs") == 1 else math.inf)
    assert run.leaders[-1].params == {"level": 3}


@pytest.mark.parametrize("in_space", [False, True])
def test_no_search_inherits_fitted_steps(tmp_path, where, in_space):
    log = tmp_path / "fits"

    def note(X):
        with open(log, "a") as file:
            file.write(f"{len(X)}\n")
        return X

    steps = [("note", FunctionTransformer(note)), ("model", SVC())]
    cached = Pipeline(steps, memory=str(tmp_path / "cache"))
    model, space = cached, {"model__C": [1.0]}
    if in_space:
        model, space = Pipeline([("inner", SVC())]), {"inner": Categorical([cached])}
    compare_searches(model, space, X, y, searches=["grid", "random"], seeds=2, cv=3, **where)
    training_folds = [size for size in map(int, log.read_text().split()) if size in (88, 89)]
    assert len(training_folds) == 3 * (1 + 4)  # The warm-up, and each run.
    assert not os.path.exists(tmp_path / "cache")


@pytest.mark.parametrize("cv", [3, model_selection.GroupKFold(3)])
def test_groups_stay_on_one_side_of_every_split(cv):
    groups = np.arange(len(y)) % 12

    class Remembers(Burner):
        def fit(self, X, y):
            self.classes_, self.seen_ = np.unique(y), set(X["group"])
            return self

        def score(self, X, y):
            return float(self.seen_.isdisjoint(X["group"]))

    options = TINY | {"cv": cv, "groups": groups, "searches": ["random"]}
    result = compare_searches(Remembers(), {"level": [0]}, pd.DataFrame({"group": groups}), y, **options)
    assert result.table().loc["random", ["cv_score", "held_out_score"]].tolist() == [1, 1]


def test_a_precomputed_kernel_gives_the_scores_of_the_kernel_itself():
    scaled, space = StandardScaler().fit_transform(X), {"C": [0.001, 0.01]}
    given = compare_searches(
        SVC(kernel="precomputed"), space, scaled @ scaled.T, y, searches=["grid"], **TINY
    )
    own = compare_searches(SVC(kernel="linear"), space, scaled, y, searches=["grid"], **TINY)
    scores = ["cv_score", "held_out_score"]
    pd.testing.assert_frame_equal(given.table()[scores], own.table()[scores])


def test_a_whole_numbered_regression_target_is_not_stratified():
    X, y = load_diabetes(return_X_y=True)
    metric = "neg_mean_absolute_error"
    result = compare_searches(Ridge(), {"alpha": [0.1]}, X, y, searches=["grid"], scoring=metric, **TINY)
    X_train, X_held, y_train, y_held = model_selection.train_test_split(X, y, random_state=0)
    error = np.abs(Ridge(0.1).fit(X_train, y_train).predict(X_held) - y_held).mean()
    assert result.runs[0].leaders[-1].held_out_score == pytest.approx(-error)
    assert result.target < result.best_score < 0


@pytest.mark.filterwarnings("ignore")
def test_a_failed_search_is_reported_beside_the_others():
    # Halving wants 2 rows for each class and fold, which is more than there are.
    options = TINY | {"cv": model_selection.ShuffleSplit(25, random_state=0), "searches": ["halving", "grid"]}
    result = compare_searches(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, X, y, **options)
    table = result.table()
    assert table.failed.tolist() == [1, 0] and table.reached.tolist() == [0, 1]
    assert math.isnan(table.cv_score["halving"])
    assert "halving failed: min_resources_=150" in repr(result)
    assert result.plot().axes


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"searches": ["annealing"]}, "some of grid, random"),
        ({"searches": "grid"}, "'searches' parameter"),
        ({"seeds": []}, "seeds must be"),
        ({"seeds": [-1]}, "seeds must be"),
        ({"scoring": ["accuracy", "f1_macro"]}, "'scoring' parameter"),
        ({"scoring": lambda *_: {"a": 1.0, "b": 2.0}}, "one metric"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"cv": [(np.arange(9), np.arange(9, 20))]}, "number or a splitter"),
        ({"holdout": 1.5}, "test_size"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"space": {}}, "empty"),
        ({"space": {"model__c": [1]}}, "Invalid parameter 'c'"),
        ({"space": {"model__C": [-1, -2]}}, "No search found.*'C' parameter"),
        ({"space": {"model__C": list(range(1, 100))}}, "99 points"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        compare_searches(**{"estimator": MODEL, "space": SPACE, "X": X, "y": y} | TINY | changes)


def test_the_grid_keeps_listed_values_and_fits_ranges_to_the_budget():
    space = {"C": (1e-2, 1e2, "log-uniform"), "degree": (2, 3), "kernel": ["rbf", "poly", "linear"]}
    (grid,) = Contenders(SVC(), space, 29).grids()
    assert grid["C"] == pytest.approx([10**-1.5, 10**-0.5, 10**0.5, 10**1.5])
    assert (grid["degree"], grid["kernel"]) == ([2, 3], ["rbf", "poly", "linear"])
    assert len(Contenders(SVC(), space, 1).grids()[0]["C"]) == 2


def test_random_raced_and_halving_start_from_the_same_candidates():
    made = [Contenders(MODEL, SPACE, 5).make(name, 7) for name in ("random", "raced", "halving")]
    drawn = [result_of(search.set_params(cv=2, n_jobs=1).fit(X, y)).params[:5] for search in made]
    assert drawn[0] == drawn[1] == drawn[2]


def test_sample_weights_count_in_every_fit_and_score():
    X, y = load_diabetes(return_X_y=True)
    weights = np.random.default_rng(0).exponential(size=len(y))
    train, held_out = map(np.sort, model_selection.train_test_split(np.arange(len(y)), random_state=0))
    space = {"alpha": (0.01, 10.0, "log-uniform")}
    leaders = compare_searches(Ridge(), space, X, y, params={"sample_weight": weights}, **TINY).to_frame()
    assert set(leaders.search) == set(SEARCHES)
    for leader in leaders.itertuples():
        search = model_selection.GridSearchCV(Ridge(**leader.params), {}, cv=2)
        best = search.fit(X[train], y[train], sample_weight=weights[train]).best_estimator_
        assert leader.cv_score == pytest.approx(search.best_score_)
        assert leader.held_out_score == pytest.approx(best.score(X[held_out], y[held_out], weights[held_out]))
    with pytest.raises(ValueError, match="groups="):
        compare_searches(Ridge(), space, X, y, params={"groups": y}, **TINY)
