import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import model_selection
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import parsearch
from parsearch import GridSearchCV, cross_val_predict, cross_val_score, cross_validate, evaluate
from parsearch.core.records import Candidate, Request
from parsearch.strategies.exhaustive import Exhaustive
from parsearch.strategies.interleaved import Interleaved, Part
from parsearch.validation import nested

pytestmark = pytest.mark.filterwarnings("ignore")

X, y = make_classification(120, 6, flip_y=0.2, random_state=0)
TREE, GRID = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 4], "min_samples_leaf": [1, 9]}


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from([None, "f1", "roc_auc"]), st.booleans(), st.booleans())
def test_nested_scores_equal_scikit_learn(seed, scoring, weighted, ours):
    inner = {"cv": model_selection.KFold(2, shuffle=True, random_state=seed), "scoring": scoring}
    weights = {"sample_weight": np.random.default_rng(seed).uniform(size=len(y))} if weighted else {}
    outer = {"cv": model_selection.ShuffleSplit(3, random_state=seed), "params": weights}
    outer |= {"return_estimator": True, "return_train_score": True}
    search = (parsearch if ours else model_selection).GridSearchCV(TREE, GRID, **inner)
    found = cross_validate(search, X, y, n_jobs=1, **outer)
    expected = model_selection.cross_validate(
        model_selection.GridSearchCV(TREE, GRID, **inner), X, y, **outer
    )
    for name in ("test_score", "train_score"):
        assert np.array_equal(found[name], expected[name])
    for mine, theirs in zip(found["estimator"], expected["estimator"], strict=True):
        assert type(mine) is type(search) and "fit" not in vars(mine)
        assert np.array_equal(mine.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
        assert np.array_equal(mine.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    "search",
    [
        parsearch.RandomizedSearchCV(TREE, GRID, n_iter=3, cv=3, random_state=0, n_jobs=1),
        parsearch.HalvingGridSearchCV(TREE, GRID, cv=2, random_state=0, n_jobs=1),
        parsearch.BayesSearchCV(TREE, {"min_samples_leaf": (1, 30)}, n_iter=6, random_state=0, n_jobs=1),
        GridSearchCV(TREE, GRID, race=True, n_jobs=1),
    ],
    ids=lambda search: type(search).__name__,
)
def test_every_kind_of_search_nests_in_one_queue(search):
    result = evaluate(search, X, y, cv=3)
    expected = model_selection.cross_validate(search, X, y, cv=3, return_estimator=True)
    assert result.best_params == [each.best_params_ for each in expected["estimator"]]
    np.testing.assert_allclose(result.scores["accuracy"], expected["test_score"])
    assert result.work.done == sum(each.work_.done for each in expected["estimator"])


def test_groups_kernels_and_predictions(where):
    groups, kernel = np.arange(len(y)) % 12, X @ X.T
    options = {"param_grid": {"C": [0.01, 1]}, "cv": model_selection.GroupKFold(2)}
    ours, theirs = (
        library.GridSearchCV(SVC(kernel="precomputed"), **options) for library in (parsearch, model_selection)
    )
    outer = {"cv": model_selection.GroupKFold(3), "groups": groups}
    expected = model_selection.cross_val_predict(theirs, kernel, y, params={"groups": groups}, **outer)
    assert np.array_equal(evaluate(ours, kernel, y, **outer, **where).predictions, expected)
    assert np.array_equal(
        cross_val_predict(ours, kernel, y, params={"groups": groups}, **outer, **where), expected
    )


class Fragile(LogisticRegression):
    def fit(self, X, y):
        if self.C == 7:
            os._exit(1)
        return super().fit(X, y)


def test_a_crash_costs_one_inner_fit():
    found = cross_val_score(GridSearchCV(Fragile(), {"C": [1, 7]}, cv=2), X, y, cv=2)
    assert np.array_equal(found, model_selection.cross_val_score(LogisticRegression(), X, y, cv=2))


@pytest.mark.parametrize("error_score", [np.nan, "raise"])
def test_a_search_that_fails_costs_its_own_fold(error_score):
    one_class = np.flatnonzero(y == 0)
    cv = [(one_class, np.arange(9)), (np.arange(60), np.arange(60, 120))]
    search = GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2, error_score=error_score)
    assert list(np.isnan(cross_val_score(search, X, y, cv=cv, n_jobs=1))) == [True, False]


def test_an_interrupted_run_resumes(tmp_path):
    seen = []

    def interrupt(result):
        seen.append(result)
        if len(seen) == 20:
            raise KeyboardInterrupt

    inner = model_selection.KFold(3, shuffle=True)
    search = GridSearchCV(TREE, GRID, cv=inner, on_result=interrupt, journal=tmp_path / "journal", n_jobs=1)
    with pytest.raises(KeyboardInterrupt):
        evaluate(search, X, y, cv=3)
    second, third = evaluate(search, X, y, cv=3), evaluate(search, X, y, cv=3)
    assert second.work.resumed > 0 and third.work.resumed == 54
    assert second.best_params == third.best_params


def test_an_outer_scorer_is_given_the_fitted_search():
    def scorer(search, X, y):
        return search.best_score_ + search.score(X, y)

    search = model_selection.GridSearchCV(TREE, GRID, cv=2)
    expected = model_selection.cross_val_score(search, X, y, cv=3, scoring=scorer)
    assert np.array_equal(cross_val_score(search, X, y, cv=3, scoring=scorer), expected)


@pytest.mark.parametrize("kind", ["GridSearchCV", "HalvingGridSearchCV"])
def test_a_subclass_with_its_own_run_search_nests(kind):
    class Deepest(getattr(parsearch, kind)):
        def _run_search(self, evaluate_candidates):
            evaluate_candidates([{"max_depth": 9}], more_results={"iter": [0]})

    expected = model_selection.cross_val_score(
        DecisionTreeClassifier(max_depth=9, random_state=0), X, y, cv=3
    )
    assert np.array_equal(cross_val_score(Deepest(TREE, GRID, cv=2), X, y, cv=3, n_jobs=1), expected)


def test_outer_folds_that_wait_for_memory_give_the_same_scores(monkeypatch, tmp_path, where):
    held = []
    run = nested.Session.run

    def counting(session, *arguments, **keywords):
        held.append(sum(len(fold.test) > 0 for fold in session.folds))
        return run(session, *arguments, **keywords)

    monkeypatch.setattr(nested, "MAX_HELD_BYTES", 1)
    monkeypatch.setattr(nested.Session, "run", counting)
    search = model_selection.GridSearchCV(TREE, GRID, cv=2)
    first, again = (evaluate(search, X, y, cv=3, journal=tmp_path / "journal", **where) for _ in range(2))
    np.testing.assert_allclose(first.scores["accuracy"], model_selection.cross_val_score(search, X, y, cv=3))
    assert held[:3] == [2, 2, 2]
    assert first.work.asked == first.work.done == again.work.resumed == 36


def test_a_search_plans_for_the_same_slots_after_another_has_ended():
    seen = []

    class Endless(Exhaustive):
        def propose(self, slots, running):
            seen.append(slots)
            return [Request([Candidate(0, {})], [0])]

    parts = [Part(each, [at], lambda own: own, print) for at, each in enumerate([Exhaustive(), Endless()])]
    both = Interleaved(parts, int, lambda: None)
    both.propose(4, 0)
    both.propose(4, 1)
    assert parts[0].ended and seen == [2, 2]
