"""What differs between releases of scikit-learn, and a shortcut could get wrong."""

import numpy as np
import pytest
from sklearn import ensemble, model_selection
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parsearch import GridSearchCV, fit_ensemble
from parsearch._compat.sklearn import VERSION
from tests.search.parity.compare import assert_same_results

since_1_10 = pytest.mark.skipif(VERSION < (1, 10), reason="It came with scikit-learn 1.10.")

X, y = make_classification(120, 5, random_state=0)
X[:, 0] = 10 * (np.arange(120) % 7)


def assert_agrees(model, grid, **params):
    ours = GridSearchCV(model, grid, cv=2, n_jobs=1, scoring="neg_log_loss", error_score="raise")
    theirs = model_selection.GridSearchCV(model, grid, cv=2, scoring="neg_log_loss")
    assert_same_results(ours.fit(X, y, **params), theirs.fit(X, y, **params))
    return ours.work_


@since_1_10
def test_a_pipeline_still_transforms_its_validation_rows():
    booster = ensemble.HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=2, max_iter=30)
    model = make_pipeline(StandardScaler(), booster)
    step = model.steps[-1][0]
    rows = {f"{step}__X_val": X[:50] + 0.3, f"{step}__y_val": y[:50]}
    assert_agrees(model, {f"{step}__learning_rate": [0.1, 0.3]}, **rows)


@since_1_10
@pytest.mark.parametrize("kind", [ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier])
def test_forests_with_categories(kind):
    forest = kind(20, categorical_features=[0], bootstrap=True, random_state=0)
    assert assert_agrees(forest, {"n_estimators": [5, 20], "max_depth": [2, None]}).shared
    ours = fit_ensemble(forest.set_params(oob_score=True), X, y, n_jobs=1)
    assert np.array_equal(ours.predict_proba(X), forest.fit(X, y).predict_proba(X))
    assert np.array_equal(ours.oob_decision_function_, forest.oob_decision_function_)
    assert ours.oob_score_ == forest.oob_score_


def test_extra_trees_on_columns_whose_gaps_share_their_rows():
    gaps = X.copy()
    gaps[::5, 1:] = np.nan
    forest, grid = ensemble.ExtraTreesClassifier(random_state=0), {"n_estimators": [4, 11]}
    ours = GridSearchCV(forest, grid, n_jobs=1, scoring="neg_log_loss").fit(gaps, y)
    assert_same_results(ours, model_selection.GridSearchCV(forest, grid, scoring="neg_log_loss").fit(gaps, y))
    assert ours.work_.shared


def test_a_weight_counts_although_the_first_tree_never_draws_its_row():
    forest, (train, test) = ensemble.RandomForestClassifier(random_state=0), np.split(np.arange(120), [90])
    drawn = forest.set_params(n_estimators=1).fit(X[train], y[train]).estimators_samples_[0]
    weights = np.where(np.isin(np.arange(120), drawn), 1.0, 9.0)
    options = {"param_grid": {"n_estimators": [3, 9]}, "cv": [(train, test)], "scoring": "neg_brier_score"}
    ours = GridSearchCV(forest, n_jobs=1, **options).fit(X, y, sample_weight=weights)
    assert_same_results(
        ours, model_selection.GridSearchCV(forest, **options).fit(X, y, sample_weight=weights)
    )
