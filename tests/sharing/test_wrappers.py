"""Work is shared through estimators that fit copies of another."""

from unittest import mock

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from parsearch import GridSearchCV
from tests.sharing.cases import checksum
from tests.sharing.data import make_data
from tests.sharing.test_agreement import searched

pytestmark = pytest.mark.filterwarnings("ignore")

CLASSIFIER, REGRESSOR = RandomForestClassifier(random_state=0), RandomForestRegressor(random_state=0)


def after_smote(model):
    imblearn = pytest.importorskip("imblearn", exc_type=ImportError)
    return imblearn.pipeline.make_pipeline(
        StandardScaler(), imblearn.over_sampling.SMOTE(random_state=0), model
    )


def grid_of(model, **values):
    return {path: values[name] for path in model.get_params() if (name := path.split("__")[-1]) in values}


@pytest.mark.parametrize(
    ("model", "traits", "classes"),
    [
        (OneVsRestClassifier(CLASSIFIER, n_jobs=2), {"named classes"}, 3),
        (MultiOutputClassifier(CLASSIFIER), {"two outputs"}, 2),
        (MultiOutputRegressor(REGRESSOR), {"two outputs", "frame"}, 0),
        (TransformedTargetRegressor(REGRESSOR, func=np.log, inverse_func=np.exp), set(), 0),
        (TransformedTargetRegressor(make_pipeline(StandardScaler(), REGRESSOR)), {"frame"}, 0),
        (make_pipeline(StandardScaler(), OneVsRestClassifier(CLASSIFIER)), set(), 3),
    ],
)
def test_one_forest_serves_every_size(model, traits, classes):
    work = searched(model, grid_of(model, n_estimators=[1, 2, 3]), make_data(traits, 90, classes, 0), None)
    assert work.shared == 2 * 2


@pytest.mark.parametrize(
    ("inner", "values", "tolerance"),
    [(SVC(), {"C": [0.1, 1, 3]}, 0.01), (KNeighborsClassifier(), {"n_neighbors": [1, 4, 9]}, 1e-9)],
)
def test_rules_that_give_only_predictions(inner, values, tolerance):
    model = after_smote(inner)
    searched(model, grid_of(model, **values), make_data(set(), 450, 2, 0), "roc_auc", tolerance)


def test_wrappers_inside_each_other():
    model = after_smote(OneVsRestClassifier(CLASSIFIER))
    assert (
        searched(model, grid_of(model, n_estimators=[1, 2, 3]), make_data(set(), 90, 3, 0), None).shared == 4
    )


def test_each_class_has_a_kernel_of_its_own():
    model, data = OneVsRestClassifier(SVC(tol=1e-6)), make_data(set(), 450, 3, 0)
    scoring = make_scorer(checksum, response_method="decision_function")
    assert searched(model, {"estimator__C": [0.1, 1, 3]}, data, scoring, 1e-4).checks > 1


def test_each_sampler_runs_once_on_a_fold():
    X, y = make_data(set(), 150, 3, 0)
    model = after_smote(LogisticRegression())
    SMOTE = type(model["smote"])
    grid, data = grid_of(model, k_neighbors=[2, 3], C=[0.1, 1, 10]), (X, y > 0)
    searched(model, grid, data, "neg_log_loss")
    with mock.patch.object(SMOTE, "_fit_resample", autospec=True, side_effect=SMOTE._fit_resample) as sample:
        search = GridSearchCV(model, grid, cv=2, n_jobs=1, refit=False).fit(*data)
    assert sample.call_count == 2 * 2 + 2  # Two are the check's.
    assert np.asarray(search.confusion_matrix(0)).sum() == len(y)


def test_an_invalid_inner_value_fails_alone():
    model, data = TransformedTargetRegressor(Ridge()), make_data(set(), 60, 0, 0)
    search = GridSearchCV(model, {"regressor__alpha": [1, -1, 2]}, cv=2, n_jobs=1).fit(*data)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [False, True, False]
    assert search.explain(*data).rules == {"InsideWrapper": 2, "OneGramMatrix": 2}
