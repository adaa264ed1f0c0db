"""A fit that dies costs its own result and no other."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal
from sklearn import ensemble, model_selection
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

import parsearch
from benchmarks.common.processes import wait_for
from parsearch.executors.isolation import pool
from tests.executors.faults.doubles import (
    FOLDS,
    Troubled,
    TroubledStep,
    X,
    assert_partly_undisturbed,
    assert_undisturbed,
    errors,
    misbehave,
    scores,
    troubled,
    unfitted,
    y,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")


@pytest.mark.parametrize(
    ("trouble", "stage", "reason", "attempts"),
    [
        ("segfault", "fit", "signal 11", 2),
        ("segfault", "predict", "signal 11", 2),
        ("exit", "fit", "exited with code 3", 2),
        ("sys.exit", "fit", "SystemExit: 3", 4),
        ("sys.exit", "predict", "exited with code 3", 4),
        ("kill", "fit", "killed from outside", 4),
        ("hang", "fit", "fit_timeout", 1),
        ("hang", "predict", "fit_timeout", 1),
    ],
)
def test_a_dying_fit_costs_one_result(faults, trouble, stage, reason, attempts):
    search = unfitted(
        Troubled(trouble=trouble, at=5, stage=stage), fit_timeout=0.7 if trouble == "hang" else None
    )
    assert_undisturbed(search.fit(X, y), but=[4])
    assert [reason in error for error in errors(search)] == [True] * FOLDS
    assert len(troubled(faults)) <= attempts * FOLDS
    assert search.work_.failed == FOLDS


@pytest.mark.parametrize(("trouble", "times"), [("segfault", 1), ("kill", 3), ("kill fork server", 1)])
def test_a_passing_death_costs_nothing(faults, trouble, times):
    assert_undisturbed(unfitted(Troubled(trouble=trouble, at=5, times=times)).fit(X, y))
    assert len(troubled(faults)) >= FOLDS + times


def test_a_dead_fit_gets_error_score_or_raises():
    estimator = Troubled(trouble="exit", at=5)
    assert_array_equal(scores(unfitted(estimator, error_score=-1).fit(X, y))[4], [-1] * FOLDS)
    with pytest.raises(RuntimeError, match=r"exited with code 3.*'depth': 5"):
        unfitted(estimator, error_score="raise").fit(X, y)


def test_a_timeout_holds_with_one_job():
    search = unfitted(Troubled(trouble="hang", at=2), {"depth": [1, 2]}, n_jobs=1, fit_timeout=0.5)
    assert_undisturbed(search.fit(X, y), but=[1])


@pytest.mark.parametrize("trouble", ["segfault", "hang"])
def test_a_dying_shared_step_costs_only_its_own_candidates(trouble):
    pipeline = Pipeline([("step", TroubledStep()), ("model", Troubled())])
    search = unfitted(pipeline, {"step__trouble": [None, trouble], "model__depth": [2, 3]}, fit_timeout=0.5)
    assert_undisturbed(search.fit(X, y), but=[1, 3])


def test_the_innocent_in_a_shared_fit_are_rerun():
    def scorer(forest, X, y):
        misbehave("segfault" if forest.n_estimators == 3 else None)
        return forest.score(X, y)

    forest = ensemble.RandomForestClassifier(random_state=0)
    assert_undisturbed(unfitted(forest, {"n_estimators": [2, 3, 4, 5]}, scoring=scorer).fit(X, y), but=[1])


def test_a_killed_shared_fit_is_shared_again():
    def scorer(forest, X, y):
        misbehave("kill", times=1)
        return forest.score(X, y)

    search = unfitted(
        ensemble.RandomForestClassifier(random_state=0), {"n_estimators": [2, 3, 4]}, scoring=scorer
    )
    assert_undisturbed(search.fit(X, y))
    assert search.work_.run == FOLDS


@pytest.mark.parametrize("trouble", ["segfault", "hang"])
def test_a_dying_refit_raises_and_keeps_the_results(trouble):
    search = unfitted(Troubled(trouble=trouble, stage="refit"), refit=True, fit_timeout=0.4)
    with pytest.raises(RuntimeError, match=r"The refit with .* failed"):
        search.fit(X, y)
    assert_undisturbed(search)


class HangsOnLoading(Troubled):
    def __setstate__(self, state):
        if "PARSEARCH_CHILD" in os.environ:
            misbehave("hang")
        super().__setstate__(state)


def test_a_hang_on_unpickling_is_named(monkeypatch):
    monkeypatch.setattr(pool, "LOADING_SECONDS", 0.1)
    with pytest.raises(RuntimeError, match="hangs on import or on unpickling"):
        unfitted(HangsOnLoading(), fit_timeout=0.2).fit(X, y)


def test_cross_validation_loses_one_fold():
    def scorer(model, X_test, y_test):
        misbehave("segfault" if np.array_equal(X_test[0], X[0]) else None)
        return model.score(X_test, y_test)

    tree = DecisionTreeClassifier(random_state=0)
    expected = model_selection.cross_val_score(tree, X, y)
    assert_array_equal(parsearch.cross_val_score(tree, X, y, scoring=scorer), [np.nan, *expected[1:]])


class TroubledTree(DecisionTreeClassifier):
    times = 1

    def fit(self, X, y, sample_weight=None, check_input=True):
        misbehave("segfault", self.times)
        return super().fit(X, y, sample_weight)


class DoomedTree(TroubledTree):
    times = None


def test_an_ensemble_never_silently_loses_a_member(faults):
    ours = parsearch.BaggingClassifier(TroubledTree(), random_state=0).fit(X, y)
    theirs = ensemble.BaggingClassifier(DecisionTreeClassifier(), random_state=0).fit(X, y)
    assert len(troubled(faults)) > len(ours.estimators_) == 10
    assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    with pytest.raises(RuntimeError, match="signal 11"):
        parsearch.BaggingClassifier(DoomedTree()).fit(X, y)


def test_a_time_budget_stops_the_work_in_flight(faults):
    unfitted(Troubled()).fit(X, y)  # Start-up counts against the budget.
    search = unfitted(Troubled(trouble="hang", at=8), refit=True, time_budget=2).fit(X, y)
    assert_partly_undisturbed(search)
    assert search.cv_results_["status"][search.best_index_] == "complete"
    assert search.best_estimator_.depth == search.best_params_["depth"]
    assert troubled(faults)
    wait_for(lambda: not any(map(psutil.pid_exists, troubled(faults))), 10)


def test_searches_in_several_threads_never_mix():
    search = parsearch.GridSearchCV(
        DecisionTreeClassifier(random_state=0), {"max_depth": range(1, 9)}, cv=FOLDS
    )
    targets = [np.roll(y, shift) for shift in (0, 7, 30)]
    with ThreadPoolExecutor() as threads:
        together = list(threads.map(lambda target: clone(search).fit(X, target), targets))
    for found, target in zip(together, targets, strict=True):
        assert_array_equal(scores(found), scores(search.set_params(n_jobs=1).fit(X, target)))


HUGE = {name: range(1000) for name in ("max_depth", "random_state", "min_samples_leaf", "max_leaf_nodes")}


@pytest.mark.parametrize(
    "search",
    [
        parsearch.GridSearchCV(DecisionTreeClassifier(), HUGE),
        parsearch.HalvingGridSearchCV(DecisionTreeClassifier(), HUGE),
        parsearch.RandomizedSearchCV(DecisionTreeClassifier(), HUGE, n_iter=10**11),
        parsearch.BayesSearchCV(DecisionTreeClassifier(), [({"ccp_alpha": (0.1, 1.0)}, 500_000)]),
        parsearch.GridSearchCV(Troubled(), {"depth": [1]}, cv=model_selection.RepeatedKFold(n_repeats=10**9)),
    ],
)
@pytest.mark.timeout(20)
def test_a_huge_search_is_refused_at_once(search):
    with pytest.raises(ValueError, match="past the limit"):
        search.fit(X, y)


@pytest.mark.timeout(20)
def test_endless_folds_are_refused(monkeypatch):
    monkeypatch.setattr("parsearch.runtime.limits.MAX_FOLDS", 1000)

    class Splitter(model_selection.KFold):
        def split(self, X, y, groups):
            while True:
                yield [0, 1], [2]

    with pytest.raises(ValueError, match="past the limit"):
        parsearch.cross_validate(Troubled(), X, y, cv=Splitter())


@pytest.mark.timeout(60)
@pytest.mark.parametrize(("limit", "value"), [("MAX_FOLDS", 1000), ("memory_bytes", lambda: 2**20)])
def test_an_endless_generator_of_splits_is_refused(monkeypatch, limit, value):
    monkeypatch.setattr(f"parsearch.runtime.limits.{limit}", value)
    splits = repeat((np.arange(50), np.arange(50, 90)))
    search = parsearch.GridSearchCV(Troubled(), {"depth": [1]}, cv=splits)
    calls = (parsearch.cross_validate, parsearch.cross_val_predict, parsearch.evaluate)
    for call in (search.fit, search.explain, *(partial(each, Troubled(), cv=splits) for each in calls)):
        with pytest.raises(ValueError, match="too many splits"):
            call(X, y)


@pytest.mark.timeout(60)
def test_the_fits_of_a_nested_search_count_together():
    grid = {"max_depth": range(1, 1001), "random_state": range(1000)}
    with pytest.raises(ValueError, match="1,000,000 candidates on 50 folds are past the limit"):
        parsearch.cross_val_score(parsearch.GridSearchCV(DecisionTreeClassifier(), grid), X, y, cv=10)
