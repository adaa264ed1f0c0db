"""LightGBM, XGBoost and CatBoost bin a fold once, and a fit answers the limits that it never reached."""

from unittest import mock

import lightgbm
import numpy as np
import pytest
from sklearn import model_selection
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parsearch import GridSearchCV
from tests.sharing.data import make_data
from tests.sharing.test_agreement import searched

pytestmark = pytest.mark.filterwarnings("ignore")

DATA = make_data(set(), 120, 0, seed=0)
LIGHTGBM = lightgbm.LGBMRegressor(n_estimators=6, min_child_samples=3, n_jobs=1, verbose=-1)


def calls(owner, name, model, grid, data=DATA):
    """How often a method is called in a search of two folds."""
    with mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name)) as method:
        GridSearchCV(model, grid, cv=2, refit=False, n_jobs=1).fit(*data)
    return method.call_count


def test_lightgbm_bins_each_fold_once():
    grid = {"learning_rate": [0.1, 0.2, 0.3], "colsample_bytree": [0.5, 1.0]}
    searched(LIGHTGBM, grid, DATA, "r2")
    assert calls(lightgbm.Dataset, "_lazy_init", LIGHTGBM, grid) == 2 + 2  # Two are the check's.


def test_lightgbm_drops_the_columns_that_each_leaf_size_cannot_split():
    X, y = DATA
    rare = np.arange(len(y))[:, None] % [5, 10, 20] == 0  # About 12, 6 and 3 rows of each fold.
    data = np.c_[rare, X], y + rare.sum(axis=1)
    grid = {"min_child_samples": [25, 2, 14, 20, 1, 7, 11, 4, 9, 13, 3, 5], "colsample_bytree": [0.5]}
    searched(LIGHTGBM, grid, data, "r2")
    assert calls(lightgbm.Dataset, "_lazy_init", LIGHTGBM, grid, data) < 2 * 12


@pytest.mark.parametrize(
    ("grid", "shared"),
    [
        ({"num_leaves": [4], "max_depth": [2, 4, 9, -1]}, 2),
        ({"num_leaves": [3, 5, 31, 63], "max_depth": [2]}, 2),
        ({"num_leaves": [4, 5], "max_depth": [2]}, 0),
        ({"num_leaves": [4], "max_depth": [4, -1], "n_estimators": [2, 6]}, 3),
    ],
)
def test_lightgbm_limits_that_are_never_reached(grid, shared):
    assert searched(LIGHTGBM, grid, DATA, "r2").shared == 2 * shared


def test_xgboost_bins_each_fold_once_and_knows_a_depth_that_it_never_reached():
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBRegressor(n_estimators=5, min_child_weight=12, colsample_bynode=0.5, n_jobs=1)
    assert searched(model, {"max_depth": [1, 5, None, 0]}, DATA, "r2").shared == 2 * 2
    grid = {"learning_rate": [0.1, 0.2, 0.3], "max_bin": [8, 256]}
    assert calls(xgboost.QuantileDMatrix, "__init__", model, grid) == 2 * 2 + 2


@pytest.mark.parametrize(("rate", "shared"), [(0.2, 2), (None, 0)])
def test_catboost_shares_iterations_at_a_fixed_rate(rate, shared):
    model = pytest.importorskip("catboost").CatBoostClassifier(
        learning_rate=rate, depth=2, thread_count=1, verbose=0, allow_writing_files=False
    )
    data, grid = make_data({"named classes"}, 80, 2, seed=0), {"iterations": [5, 199, 200, 205]}
    assert searched(model, grid, data, "neg_log_loss").shared == 2 * shared


@pytest.mark.parametrize("share", [True, False])
def test_catboost_writes_files_only_in_the_refit(share, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    booster = pytest.importorskip("catboost").CatBoostClassifier(iterations=3, thread_count=1, verbose=0)
    data = make_data(set(), 60, 3, seed=0)
    for model in (make_pipeline(StandardScaler(), booster), OneVsRestClassifier(booster), booster):
        name = next(name for name in model.get_params() if name.endswith("iterations"))
        search = GridSearchCV(model, {name: [2, 3]}, cv=2, refit=False, n_jobs=1, share=share).fit(*data)
        assert not list(tmp_path.iterdir())
    assert "allow_writing_files" not in search.set_params(refit=True).fit(*data).best_estimator_.get_params()
    assert (tmp_path / "catboost_info").exists()


@pytest.mark.parametrize("library", ["catboost", "lightgbm"])
def test_categorical_columns_that_are_named_in_fit(library):
    X, y = make_data({"categories"}, 200, 3, seed=0)
    X["x4"] = X["x4"].astype("category")
    if library == "catboost":
        model = pytest.importorskip("catboost").CatBoostClassifier(depth=3, thread_count=1)
        params = {"cat_features": ["x4"], "verbose": False}
        model.set_params(allow_writing_files=False, auto_class_weights="Balanced")
    else:
        model = lightgbm.LGBMClassifier(min_data_per_group=2, n_jobs=1, verbose=-1)
        params = {"categorical_feature": ["x4"]}
    grid = {"n_estimators": [3, 6], "learning_rate": [0.1, 0.5]}
    ours, theirs = (
        kind(model, grid, cv=2, scoring="neg_log_loss", n_jobs=1, refit=False).fit(X, y, **params)
        for kind in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert list(ours.cv_results_["mean_test_score"]) == list(theirs.cv_results_["mean_test_score"])
    assert (ours.work_.shared, ours.work_.fallbacks) == (2 * 2, 0)


def test_xgboost_on_a_frame_of_several_kinds_of_number():
    X, y = make_data({"frame", "missing"}, 120, 3, seed=0)
    X = X.assign(flag=X["x0"] > 2, count=2**24 + y + np.arange(120) % 3, half=X["x1"].astype("float16"))
    model = pytest.importorskip("xgboost").XGBClassifier(n_jobs=1)
    for scoring in ("neg_log_loss", None):
        assert searched(model, {"n_estimators": [2, 5], "gamma": [0, 1]}, (X, y), scoring).shared == 2 * 2
