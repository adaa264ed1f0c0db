"""What the fits of a linear model on one fold have in common is done once."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parsearch import GridSearchCV
from tests.sharing.cases import whole_model_score
from tests.sharing.data import make_data
from tests.sharing.test_agreement import searched

pytestmark = pytest.mark.filterwarnings("ignore")

X, y = make_data({"frame", "named classes"}, 80, 2, seed=0)


@pytest.mark.parametrize("kind", [bool, "int8", "float32", "Int64", "boolean", object, "Sparse[float]"])
@pytest.mark.parametrize("labels", [object, "category"])
def test_frames_of_any_columns_give_the_same_numbers(kind, labels):
    frame = X.astype("float32").assign(flag=(X["x0"] > 2).astype(kind))
    data = frame, pd.Series(y, dtype=labels)
    searched(LogisticRegression(), {"C": [0.1, 9]}, data, "neg_log_loss")
    searched(Lasso(), {"alpha": [0.01, 0.1]}, (frame, X["x1"] ** 2), "r2")


def test_a_custom_scorer_gets_the_labels_and_column_names():
    def score(model, X, y):
        assert (list(model.feature_names_in_), list(model.classes_)) == (list(X), ["elm", "oak"])
        return whole_model_score(model, X, y)

    searched(LogisticRegression(solver="liblinear"), {"C": [0.1, 9]}, (X, y), score)


def test_more_candidates_convert_no_more_frames():
    def conversions(values):
        convert = pd.DataFrame.__array__
        with mock.patch.object(pd.DataFrame, "__array__", autospec=True, side_effect=convert) as method:
            GridSearchCV(LogisticRegression(), {"C": values}, cv=2, n_jobs=1).fit(X, y)
        return method.call_count

    assert 0 < conversions([1, 2]) == conversions([1, 2, 3, 4, 5])


def test_a_solver_that_refuses_its_penalty_does_not_refit_the_steps_before_it():
    model = make_pipeline(StandardScaler(), LogisticRegression())
    grid = {"logisticregression__dual": [True, False], "logisticregression__C": [1, 2]}
    with mock.patch.object(StandardScaler, "fit", autospec=True, side_effect=StandardScaler.fit) as fit:
        ours = GridSearchCV(model, grid, cv=2, n_jobs=1, refit=False).fit(X, y)
    theirs = model_selection.GridSearchCV(model, grid, cv=2).fit(X, y)
    np.testing.assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert (fit.call_count, ours.work_.fallbacks) == (2, 0)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("traits", [{"large"}, {"sparse", "named classes"}, {"integers"}, {"fortran"}])
def test_rounding_does_not_grow_over_many_iterations(traits, classes):
    grid = {"C": [50, np.inf], "fit_intercept": [True, False], "class_weight": [None, "balanced"]}
    searched(LogisticRegression(tol=0, max_iter=40), grid, make_data(traits, 90, classes, 0), "neg_log_loss")


def test_a_fit_that_does_not_converge_still_warns():
    with pytest.warns(ConvergenceWarning, match="lbfgs failed to converge"):
        GridSearchCV(LogisticRegression(max_iter=2), {"C": [1]}, cv=2, n_jobs=1, refit=False).fit(X, y)
