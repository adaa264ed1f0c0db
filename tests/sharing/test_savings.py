"""Work that is left out, and what must survive leaving it out."""

import warnings

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.datasets import make_blobs, make_classification
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import parsearch
from parsearch.ensemble import slices
from parsearch.executors import inline
from parsearch.results import out_of_fold
from parsearch.worker.cache import Cache
from parsearch.worker.rows import WritesToInput, protect_from_writes, require_equal

X, y = make_classification(120, random_state=0, weights=[0.7])


def searched(estimator, grid, data=(X, y), **options):
    """Our search, once its scores are known to be scikit-learn's."""
    options = {"cv": 2, "refit": False, **options}
    ours = parsearch.GridSearchCV(estimator, grid, n_jobs=1, **options).fit(*data)
    theirs = model_selection.GridSearchCV(estimator, grid, **options).fit(*data)
    np.testing.assert_allclose(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)), atol=1e-9)
    return ours


def count_calls(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)

    def counted(*arguments, **keywords):
        calls.append(arguments)
        return method(*arguments, **keywords)

    monkeypatch.setattr(owner, name, counted)
    return calls


@pytest.mark.parametrize("class_weight", [None, "balanced_subsample"])
@pytest.mark.parametrize(("sizes", "warns"), [([3, 40], True), ([30, 40], False)])
def test_a_forest_too_small_for_out_of_bag_scores_still_warns(sizes, warns, class_weight):
    forest = RandomForestClassifier(oob_score=True, class_weight=class_weight, random_state=0)
    search = parsearch.GridSearchCV(forest, {"n_estimators": sizes}, cv=2, refit=False, n_jobs=1)
    with warnings.catch_warnings(record=True, action="always") as caught:
        search.fit(X, y)
    assert any("OOB" in str(each.message) for each in caught) == warns
    assert search.work_.shared == (0 if warns else 2)


def test_histogram_boosting_bins_the_same_rows_once(monkeypatch):
    model = HistGradientBoostingClassifier(max_iter=3, max_bins=9, min_samples_leaf=3, random_state=0)
    grid = {"learning_rate": [0.1, 0.5], "class_weight": [None, "balanced"], "early_stopping": [False, True]}
    searched(model, grid, scoring="neg_log_loss")
    splits = {"early_stopping": [True], "random_state": [0, 1], "validation_fraction": [0.2, 0.3]}
    searched(model, splits, scoring="neg_log_loss")
    codes = np.random.default_rng(0).integers(0, 4, (120, 2)) * [1, 2]
    searched(model, {"categorical_features": [None, [0], [1]]}, (codes, y), scoring="neg_log_loss")
    calls = count_calls(monkeypatch, type(model), "_bin_data")
    parsearch.GridSearchCV(model, {"learning_rate": [0.1, 0.2, 0.5]}, cv=2, refit=False, n_jobs=1).fit(X, y)
    assert len(calls) == 2 + 2  # The check bins for the rule, and for a plain fit.


@pytest.mark.parametrize(("spread", "shared"), [(0.5, 2 * 2), (30, 0)])
def test_a_machine_that_never_met_its_bound_serves_every_larger_one(spread, shared):
    data = make_blobs(420, centers=3, cluster_std=spread, random_state=1)
    search = searched(SVC(), {"C": [1000, 0.001, 100, 30, 300]}, data, scoring="balanced_accuracy")
    assert search.work_.shared == shared


@pytest.mark.filterwarnings("ignore")
def test_checked_parameters_are_not_checked_again_but_nested_ones_are(monkeypatch):
    search = searched(
        BaggingClassifier(DecisionTreeClassifier()), {"estimator__max_depth": [1], "random_state": [0]}
    )
    assert not search.work_.failed
    members = [None, DecisionTreeClassifier(min_impurity_decrease=-1)]
    assert searched(BaggingClassifier(random_state=0), {"estimator": members}).work_.failed == 2
    calls = count_calls(monkeypatch, BaseEstimator, "_validate_params")
    parsearch.cross_val_score(GradientBoostingClassifier(n_estimators=5), X, y, n_jobs=1)
    assert not calls


def test_lent_tokens_are_the_borrowers_own():
    tokens, nested = [["a", "b"], []], [[["a"]], [["b"]]]
    protected = protect_from_writes(tokens, read_only=False)
    require_equal(tokens, protected)
    protected[0].append("c")
    protect_from_writes(nested, read_only=False)[0][0].append("c")
    assert (tokens, nested) == ([["a", "b"], []], [[["a"]], [["b"]]])
    with pytest.raises(WritesToInput):
        require_equal(tokens, protected)


def test_cheap_rows_are_kept_only_once_they_are_wanted_again():
    cache, rows = Cache(2**30), np.empty(2**20)
    cache.put("cheap", rows, seconds=0.001)
    cache.put("costly", rows, seconds=1)
    cache.drop_cheap()
    assert cache.get("cheap") is None and cache.get("costly") is rows
    cache.put("cheap", rows, seconds=0.001)
    cache.drop_cheap()
    assert cache.get("cheap") is rows


def test_another_librarys_estimator_is_configured_once_for_all_folds(monkeypatch):
    class Foreign(DecisionTreeClassifier):
        pass

    calls = count_calls(monkeypatch, Foreign, "set_params")
    parsearch.GridSearchCV(Foreign(), {"max_depth": [2]}, cv=10, refit=False, n_jobs=1).fit(X, y)
    assert len(calls) <= 10 + 3  # Each fit needs its own.


@pytest.mark.parametrize("function", ["cross_validate", "cross_val_predict", "evaluate"])
def test_too_many_folds_are_refused_before_any_is_made(function, monkeypatch):
    monkeypatch.setattr(model_selection.LeaveOneOut, "split", lambda *_, **__: pytest.fail("It began."))
    rows = np.arange(300_000)
    with pytest.raises(ValueError, match="too many splits"):
        getattr(parsearch, function)(SVC(), rows[:, None], rows % 2, cv=model_selection.LeaveOneOut())


def test_an_ensemble_on_little_data_is_cut_once_for_each_slot(monkeypatch):
    parts = count_calls(monkeypatch, slices.FunctionSession, "add_candidate")
    ours = parsearch.fit_ensemble(RandomForestClassifier(20, random_state=0), X, y, n_jobs=2)
    assert len(parts) <= 2
    theirs = RandomForestClassifier(20, random_state=0).fit(X, y)
    np.testing.assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))


class Scribbler(DecisionTreeClassifier):
    def fit(self, X, y, check_input=True):
        super().fit(X, y)
        X[:] = 0
        return self


@pytest.mark.parametrize("memory", [2**30, 2**20])
@pytest.mark.parametrize("model", [DecisionTreeClassifier(), Scribbler()])
def test_rows_that_are_not_copied_cannot_be_spoilt(model, memory, monkeypatch):
    monkeypatch.setattr(inline, "memory_bytes", lambda: memory)
    data = make_classification(140, 1000, random_state=0)
    before = data[0].copy()
    searched(model, {"random_state": [0, 1], "max_depth": [1]}, data, cv=model_selection.KFold(3))
    np.testing.assert_array_equal(data[0], before)


@pytest.mark.parametrize(("sizes", "fits"), [([1, 2, 3], (2, 3, 4)), ([900, 950, 1000], (4, 6))])
def test_variants_of_a_step_share_a_fit_while_their_outputs_fit_in_memory(sizes, fits, monkeypatch):
    monkeypatch.setattr(inline, "memory_bytes", lambda: 12 * 2**20)
    model = make_pipeline(SelectKBest(), GaussianNB())
    search = searched(model, {"selectkbest__k": sizes}, make_classification(140, 1000, random_state=0))
    assert search.work_.steps_run in fits


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(3)])
def test_a_blend_of_trees_needs_no_fold_fitted_again(model, monkeypatch):
    search = searched(model, {"random_state": [0, 1], "max_depth": [1, 3]})
    monkeypatch.setattr(out_of_fold, "_Collecting", lambda *_: pytest.fail("It fits again."))
    assert search.ensemble(X, y).score(X, y) > 0.8


def test_halving_is_guided_by_the_metric_of_its_refit_rule():
    options = {"scoring": {"hits": "accuracy", "misses": lambda model, X, y: -model.score(X, y)}, "cv": 2}
    model, grid = DecisionTreeClassifier(random_state=0), {"min_samples_leaf": [1, 2, 1000]}
    rule = parsearch.one_standard_error("min_samples_leaf", metric="misses")
    search = parsearch.HalvingGridSearchCV(model, grid, refit=rule, random_state=0, n_jobs=1, **options)
    assert search.fit(X, y).cv_results_["params"][-1] == {"min_samples_leaf": 1000}


def test_a_tree_rule_pays_for_a_trial_split_only_once(monkeypatch):
    monkeypatch.setattr("parsearch.worker.rule_runner.check_rule", lambda *_: None)
    fits = count_calls(monkeypatch, DecisionTreeClassifier, "_prune_tree")
    model, grid = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3], "min_samples_leaf": [1, 5]}
    parsearch.GridSearchCV(model, grid, cv=3, refit=False, n_jobs=1).fit(X, y)
    assert [tree.tree_.node_count for (tree,) in fits if tree.max_depth == 1] == [3, 1, 1, 1, 1, 1]
