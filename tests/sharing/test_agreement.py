"""Cases in which a shortcut is easily wrong, and which drawn searches meet only now and then."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn import model_selection
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import make_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from parsearch import GridSearchCV
from tests.sharing.cases import Probe, checksum, whole_model_score
from tests.sharing.data import make_data

pytestmark = pytest.mark.filterwarnings("ignore")

each_kind_of_scorer = pytest.mark.parametrize("scoring", ["neg_mean_squared_error", whole_model_score])


def searched(model, grid, data, scoring, tolerance=0.0, cv=2):
    """What our search did, once its scores are known to be scikit-learn's and no rule was dropped."""
    options = {"cv": cv, "scoring": scoring, "refit": False, "error_score": "raise"}
    ours = GridSearchCV(model, grid, n_jobs=1, **options).fit(*data)
    theirs = model_selection.GridSearchCV(model, grid, **options).fit(*data)
    for key in ("split0_test_score", "split1_test_score"):
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], rtol=0, atol=tolerance)
    assert not ours.work_.fallbacks
    return ours.work_


@each_kind_of_scorer
def test_histogram_boosting_that_stops_on_a_named_scorer(scoring):
    model = HistGradientBoostingRegressor(
        early_stopping=True, scoring="r2", min_samples_leaf=3, random_state=0
    )
    assert searched(model, {"max_iter": [1, 4, 9]}, make_data(set(), 120, 0, seed=0), scoring).shared


def test_lightgbm_rounds_that_find_no_split():
    X, y = make_data(set(), 200, 0, seed=0)
    model = LGBMRegressor(min_split_gain=3, colsample_bytree=0.2, min_child_samples=3, n_jobs=1, verbose=-1)
    assert 1 < model.set_params(n_estimators=20).fit(X, y).booster_.num_trees() < 20
    assert searched(model, {"n_estimators": [1, 2, 5, 20]}, (X, y), "r2").shared == 2 * 3


def as_categories(frame):
    return frame.astype({"x4": "category"})


@each_kind_of_scorer
def test_xgboost_on_folds_whose_categories_differ(scoring):
    booster = pytest.importorskip("xgboost").XGBRegressor(enable_categorical=True, n_jobs=1)
    model = make_pipeline(FunctionTransformer(as_categories), booster)
    X, y = make_data({"categories"}, 100, 0, seed=0)
    # Each test fold lacks one of the first categories, which moves the codes of the others.
    cv = [(np.arange(100), np.flatnonzero(X["x4"] != kind)) for kind in sorted(set(X["x4"]))[:2]]
    work = searched(model, {"xgbregressor__n_estimators": [2, 5, 9]}, (X, y), scoring, cv=cv)
    assert work.shared == (0 if callable(scoring) else 2 * 2)


@pytest.mark.parametrize(
    "settings", [{"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1.0}, {"kernel": "rbf", "max_iter": 50}]
)
def test_an_svm_without_one_optimum_to_reach_is_fitted_plainly(settings):
    scoring = make_scorer(checksum, response_method="decision_function")
    work = searched(SVC(gamma=0.03, **settings), {"C": [1, 3]}, make_data(set(), 420, 2, seed=0), scoring)
    assert not work.checks


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "euclidean"])
@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
def test_tied_neighbours_on_two_threads(kind, metric, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # Or scikit-learn would use no more threads than cores.
    model, data = kind(algorithm="brute", metric=metric), make_data({"ties"}, 2200, 3, seed=0)
    with threadpool_limits({"openmp": 2}):
        searched(model, {"n_neighbors": [2, 7]}, data, make_scorer(checksum), tolerance=1e-9)


def test_neighbours_that_are_given_two_powers():
    model = KNeighborsClassifier(algorithm="brute", p=1.5, metric_params={"p": 3})
    searched(model, {"n_neighbors": [3, 5]}, make_data(set(), 200, 2, 0), "neg_log_loss", 1e-9)


def test_a_copied_step_rounds_as_the_original():
    model = make_pipeline(PCA(whiten=True, svd_solver="randomized", random_state=0), Probe())
    searched(
        model,
        {"pca__n_components": [1, 2, 3]},
        make_data({"float32"}, 90, 0, 0),
        lambda model, X, y: checksum(y, model.predict(X)),
    )


def test_a_training_row_is_at_no_distance_from_itself():
    data, grid = make_data(set(), 60, 0, 0), {"gamma": [0.3, 30]}
    ours, theirs = (
        kind(KernelRidge(kernel="rbf"), grid, n_jobs=1, return_train_score=True).fit(*data).cv_results_
        for kind in (GridSearchCV, model_selection.GridSearchCV)
    )
    np.testing.assert_array_equal(ours["mean_train_score"], theirs["mean_train_score"])


def test_neighbours_in_a_tree_whose_distance_is_no_metric():
    model = KNeighborsClassifier(algorithm="ball_tree", leaf_size=2, metric="braycurtis")
    work = searched(model, {"n_neighbors": [2, 4]}, make_data(set(), 450, 2, 0), "neg_log_loss")
    assert not work.shared


def test_neighbours_whose_only_ties_are_among_empty_sparse_rows():
    X, y = make_data(set(), 200, 0, seed=0)
    X[::4] = 0
    model, data = KNeighborsRegressor(metric="manhattan"), (sparse.csr_array(X + 100 * (X > 0)), y)
    assert searched(model, {"n_neighbors": [2, 7]}, data, "r2", tolerance=1e-9).shared


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_the_order_of_tied_neighbours_shows_in_a_single_precision_mean(algorithm):
    X, y = make_data({"ties"}, 2200, 0, seed=0)
    model, data = KNeighborsRegressor(algorithm=algorithm), (X, (y + np.sin(np.arange(2200))).astype("f4"))
    assert searched(model, {"n_neighbors": [4, 9]}, data, make_scorer(checksum), tolerance=1e-12).shared


@pytest.mark.parametrize("kind", [Ridge, RidgeClassifier])
def test_ridge_on_half_precision(kind):
    scoring = make_scorer(checksum, response_method="predict" if kind is Ridge else "decision_function")
    searched(kind(), {"alpha": [0.1, 2.0]}, make_data({"float16"}, 80, 2, seed=0), scoring, tolerance=1e-9)
