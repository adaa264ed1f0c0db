"""In every search, each rule is compared with a plain fit before its results are used."""

import copy
import os
import warnings

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from parsearch import GridSearchCV, SharingRule, cross_val_score, read_journal, sharing_rule
from parsearch.sharing.rule import Variant
from parsearch.sharing.rules.boosting import GradientStages

X, y = load_breast_cancer(return_X_y=True)
DEPTHS = {"max_depth": [1, 2, 30]}
CALLER = os.getpid()


def tree_with(derive, cover=lambda variants: variants[-1]):
    class Tree(DecisionTreeClassifier):
        pass

    @sharing_rule(Tree)
    class UnderTest:
        parameters = ("max_depth",)

        def cover(self, variants):
            return cover(variants)

        def derive(self, fitted, variants):
            return derive(fitted, variants)

    return Tree(random_state=0)


def searched(estimator, grid, **options):
    """The search, after comparing its scores with scikit-learn's, and its warnings about rules."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ours = GridSearchCV(estimator, grid, cv=3, refit=False, **options).fit(X, y)
        theirs = model_selection.GridSearchCV(estimator, grid, cv=3, refit=False).fit(X, y)
    np.testing.assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    return ours, [str(each.message) for each in caught if "sharing rule" in str(each.message)]


def ignores_its_parameter(fitted, variants):
    return [fitted] * len(variants)


def raises(fitted, variants):
    raise NameError("typo")


def gives_unusable_models(fitted, variants):
    return [copy.copy(variant) for variant in variants]


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("derive", [ignores_its_parameter, raises, gives_unusable_models])
def test_a_broken_rule_is_dropped_before_anyone_sees_its_results(derive, n_jobs, tmp_path):
    seen, journal = [], tmp_path / "journal.db"
    search, told = searched(tree_with(derive), DEPTHS, n_jobs=n_jobs, on_result=seen.append, journal=journal)
    assert len(told) == 1 and "UnderTest" in told[0]
    assert search.work_.fallbacks >= 6
    assert (search.work_.run, search.work_.shared) == (9, 0)
    right = sorted(np.ravel([search.cv_results_[f"split{fold}_test_score"] for fold in range(3)]))
    assert sorted(each.scores["score"] for each in seen) == right
    assert sorted(read_journal(journal)["test_score"]) == right


def test_a_rule_that_is_right_by_chance_on_its_first_variant_is_still_caught():
    tree = tree_with(ignores_its_parameter, cover=lambda variants: variants[0])
    _, told = searched(tree, {"max_depth": [None, 40, 1]}, n_jobs=1)
    assert len(told) == 1


def test_a_rule_that_kills_its_process_is_dropped():
    def exits(fitted, variants):
        assert os.getpid() != CALLER
        os._exit(3)

    search, told = searched(tree_with(exits), DEPTHS)
    assert len(told) == 1 and "died" in told[0]
    assert search.work_.fallbacks and not search.work_.failed


def test_a_model_that_fails_after_the_check_drops_its_rule():
    def second_is_unfitted(fitted, variants):
        return [copy.copy(fitted), copy.copy(variants[1]), None]

    search, told = searched(tree_with(second_is_unfitted), {"max_depth": [30, 40, 50]}, n_jobs=1)
    assert len(told) == 1 and not search.work_.failed


def test_a_rule_that_raises_when_asked_if_it_applies_is_dropped():
    class Tree(DecisionTreeClassifier):
        pass

    @sharing_rule(Tree)
    class Misspelt:
        def applies(self, estimator):
            return estimator.max_dept

    search, told = searched(Tree(random_state=0), DEPTHS, n_jobs=1)
    assert len(told) == 1 and "Misspelt" in told[0] and search.work_.fallbacks == 9


def test_declining_and_a_candidates_own_failure_are_silent():
    search, told = searched(tree_with(lambda fitted, variants: [None] * len(variants)), DEPTHS, n_jobs=1)
    assert (told, search.work_.fallbacks, search.work_.checks) == ([], 0, 0)
    grid = [
        {"n_estimators": [2, 4]},
        {"n_estimators": [2, 4], "min_weight_fraction_leaf": [0.1], "init": [X]},
    ]
    search, told = searched(GradientBoostingClassifier(random_state=0), grid, n_jobs=1)
    assert (told, search.work_.fallbacks, search.work_.failed) == ([], 0, 6)


def test_a_sound_rule_is_checked_once_and_the_check_counts_nowhere_else():
    search, told = searched(GradientBoostingClassifier(random_state=0), {"n_estimators": [2, 5, 9]}, n_jobs=1)
    work = search.work_
    assert (told, work.checks, work.fallbacks, work.run, work.shared) == ([], 1, 0, 3, 6)
    assert len(search.history_) == 9


def test_a_built_in_rule_is_checked_too(monkeypatch):
    monkeypatch.setattr(GradientStages, "shortener", lambda self, fitted, training: lambda size: fitted)
    _, told = searched(GradientBoostingClassifier(random_state=0), {"n_estimators": [2, 30]}, n_jobs=1)
    assert len(told) == 1 and "GradientStages" in told[0]


def test_a_rule_for_a_pipeline_step_is_checked():
    class Reduction(TruncatedSVD):
        pass

    @sharing_rule(Reduction)
    class KeepsEveryComponent:
        parameters = ("n_components",)

        def cover(self, variants):
            return max(variants, key=lambda variant: variant.n_components)

        def derive(self, fitted, variants):
            return [fitted] * len(variants)

    pipeline = make_pipeline(Reduction(random_state=0), GaussianNB())
    _, told = searched(pipeline, {"reduction__n_components": [1, 2, 9]}, n_jobs=1)
    assert len(told) == 1 and "KeepsEveryComponent" in told[0]


def test_nothing_is_derived_for_one_candidate_and_a_real_fit_is_scored_untouched():
    tree = tree_with(raises)
    with warnings.catch_warnings(action="error"):
        assert list(cross_val_score(tree, X, y, n_jobs=1)) == list(
            model_selection.cross_val_score(tree, X, y)
        )

    class Tree(DecisionTreeClassifier):
        pass

    @sharing_rule(Tree)
    class SpoilsWhatItFitted(SharingRule):
        parameters = ("max_depth",)

        def fit(self, variants, training):
            training.fit(variants[0])
            yield Variant(0, None)

    search, told = searched(Tree(random_state=0), DEPTHS, n_jobs=1)
    assert (told, search.work_.checks) == ([], 0)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (RandomForestClassifier(), {"n_estimators": [3, 6], "max_depth": [2, None]}),
        (DecisionTreeClassifier(max_features=2), {"ccp_alpha": [0.001, 0.01]}),
        (GradientBoostingClassifier(subsample=0.5), {"n_estimators": [3, 6]}),
        (
            make_pipeline(
                ColumnTransformer(
                    [
                        ("some", SelectKBest(mutual_info_classif, k=2), [1, 4, 8, 9, 11, 14]),
                        ("rest", TruncatedSVD(1, n_iter=0, n_oversamples=1), [5, 6, 7, 10]),
                    ]
                ),
                GaussianNB(),
            ),
            {"gaussiannb__var_smoothing": [1e-9, 1e-3]},
        ),
    ],
)
def test_unseeded_estimators_raise_no_false_alarm(estimator, grid):
    with warnings.catch_warnings(action="error"):
        work = GridSearchCV(estimator, grid, cv=2, n_jobs=1, refit=False).fit(X, y).work_
    assert work.checks and work.shared and not work.fallbacks


CALLS = []


class Fails(TransformerMixin, BaseEstimator):
    def __init__(self, fail=False):
        self.fail = fail

    def fit(self, X, y):
        CALLS.append(self.fail)
        self.ratio_ = 1 / (not self.fail)
        return self

    def transform(self, X):
        return X

    def score(self, X, y):
        return 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "name"), [(Fails(), "fail"), (make_pipeline(Fails(), GaussianNB()), "fails__fail")]
)
def test_a_fit_that_raises_is_not_run_again(estimator, name):
    CALLS.clear()
    search = GridSearchCV(estimator, {name: [False, True]}, cv=3, n_jobs=1, refit=False).fit(X, y)
    assert CALLS.count(True) == search.work_.failed == 3
    assert "ZeroDivisionError" in search.history_.to_frame()["error"].dropna().iloc[0]
    with pytest.raises(ZeroDivisionError):
        search.set_params(error_score="raise").fit(X, y)
    assert CALLS.count(True) == 4


@pytest.mark.parametrize("seed", [None, 0])
def test_score_time_includes_the_predictions_that_a_larger_forest_builds_on(seed):
    forest, sizes = RandomForestClassifier(random_state=seed), {"n_estimators": [4, 5, 6, 7]}
    search = GridSearchCV(forest, sizes, n_jobs=1, refit=False).fit(X, y)
    assert (np.diff(search.cv_results_["mean_score_time"]) > 0).all()
