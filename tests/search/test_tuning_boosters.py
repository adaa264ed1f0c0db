"""Default spaces, starting points, and the early stopping and stages of a Bayesian search."""

import numpy as np
import pytest
from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.base import is_classifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parsearch import BayesSearchCV, Integer, RandomizedSearchCV, Real, default_space
from parsearch.spaces.defaults import SPACES, starting_points
from parsearch.spaces.parsing import names_outside, read_spaces
from tests.search.test_early_stopping import BINARY, NUMBERS, light, plain_score, xgboost

SPACE = {
    "n_estimators": Integer(5, 300),
    "learning_rate": Real(0.03, 0.5, "log-uniform"),
    "num_leaves": Integer(2, 30),
    "colsample_bytree": Real(0.3, 1),
}


def bayes(space=SPACE, model=None, **options):
    options = {"n_iter": 10, "cv": 3, "scoring": "neg_log_loss", "random_state": 0, "n_jobs": 1, **options}
    return BayesSearchCV(light() if model is None else model, space, **options)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        light(feature_fraction=0.5, boosting_type="goss"),
        xgboost.XGBRegressor(n_jobs=1),
        ensemble.HistGradientBoostingRegressor(),
        ensemble.GradientBoostingClassifier(),
        ensemble.RandomForestRegressor(3),
        ensemble.ExtraTreesClassifier(3),
        tree.DecisionTreeClassifier(),
        make_pipeline(StandardScaler(), make_pipeline(svm.SVC())),
        svm.SVR(kernel="linear"),
        svm.NuSVC(),
        svm.LinearSVC(),
        linear_model.LogisticRegression(),
        linear_model.RidgeClassifier(),
        linear_model.Lasso(),
        linear_model.ElasticNet(),
        linear_model.SGDClassifier(),
        neighbors.KNeighborsRegressor(),
        neural_network.MLPClassifier(max_iter=3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_each_family_is_searched_with_no_space(model):
    data, space = BINARY if is_classifier(model) else NUMBERS, default_space(model)
    options = {"n_iter": 2, "cv": 2, "n_jobs": 1, "random_state": 0, "error_score": "raise", "refit": False}
    assert BayesSearchCV(model, **options).fit(*data).best_params_.keys() == space.keys()
    for point in starting_points(model):
        assert not set(names_outside(read_spaces(space)[0], point)) & space.keys()


def test_a_default_space_is_a_copy_that_a_random_search_takes():
    model = neighbors.KNeighborsClassifier()
    space = default_space(model)
    space["weights"].remove("uniform")
    assert "uniform" in SPACES["neighbours"]["weights"]
    assert (
        RandomizedSearchCV(model, space, n_iter=2, n_jobs=1).fit(*BINARY).best_params_["weights"]
        == "distance"
    )
    with pytest.raises(ValueError, match="no default space for GaussianNB"):
        BayesSearchCV(GaussianNB()).fit(*BINARY)


def test_starting_points_follow_the_estimators_own_inside_the_users_space():
    search = bayes(
        {"C": Real(0.5, 10.0), "gamma": Real(1e-3, 1.0)}, svm.SVC(gamma=0.5), scoring=None, n_iter=4
    )
    tried = search.fit(*BINARY).cv_results_["params"]
    moved = [{**point, "C": min(point["C"], 10.0)} for point in starting_points(svm.SVC())]
    assert tried == [{"C": 1.0, "gamma": 0.5}, *moved]


@pytest.mark.parametrize("rounds", [[4, 30, 70], Integer(6, 60, step=9)])
def test_only_rounds_in_the_space_are_chosen(rounds):
    values = rounds if isinstance(rounds, list) else range(6, 61, 9)
    search = bayes({"n_estimators": rounds, "num_leaves": [2, 3, 9]}).fit(*BINARY)
    assert len(search.cv_results_["params"]) == 3
    assert set(search.cv_results_["param_n_estimators"]) <= set(values)
    assert search.best_score_ == pytest.approx(
        max(plain_score(search, *BINARY, n_estimators=n) for n in values)
    )


def test_dart_is_skipped_unless_stopping_is_asked_for():
    search = bayes({"n_estimators": [4, 8, 12], "boosting_type": ["dart", "gbdt", "goss"]}).fit(*BINARY)
    dart = [each["n_estimators"] for each in search.cv_results_["params"] if each["boosting_type"] == "dart"]
    assert sorted(dart) == [4, 8, 12]
    with pytest.raises(ValueError, match="Set boosting_type='gbdt'"):
        search.set_params(early_stopping=5).fit(*BINARY)


def test_asked_for_it_adds_only_the_rounds_and_goes_on_from_the_last_fit():
    search = bayes({"num_leaves": Integer(2, 30)}, early_stopping=4, n_iter=4, warm_start=True).fit(*BINARY)
    assert search.best_params_.keys() == {"num_leaves", "n_estimators"}
    assert search.best_score_ == pytest.approx(plain_score(search, *BINARY), abs=1e-12)
    before = search.cv_results_["params"]
    after = search.set_params(n_iter=6).fit(*BINARY).cv_results_["params"]
    assert after[:4] == before
    assert len({each["num_leaves"] for each in after}) == 6


def test_an_initial_point_keeps_its_values():
    point = {"n_estimators": 7, "learning_rate": 0.4, "num_leaves": 3, "colsample_bytree": 0.5}
    assert bayes(initial_points=[point]).fit(*BINARY).cv_results_["params"][0] == point


def test_a_long_search_finishes_a_leader_before_it_is_stopped():
    search = bayes(n_iter=500).fit(*BINARY, callback=lambda result: len(result.x_iters) >= 14)
    rates = np.array(search.cv_results_["param_learning_rate"], float)
    assert np.flatnonzero(rates < 0.1).tolist() == [12]


def test_the_leader_is_finished_at_a_lower_rate_and_the_search_resumes(tmp_path):
    def interrupt(result):
        if result.candidate == 8:
            raise KeyboardInterrupt

    search = bayes().fit(*BINARY)
    results = search.cv_results_
    rates = np.array(results["param_learning_rate"], float)
    assert rates[:8] == pytest.approx(0.15) and 0.03 <= rates[8] < 0.1 and len(rates) == 10
    leader = results["params"][np.nanargmax(results["mean_test_score"][:8])]
    assert results["params"][8]["colsample_bytree"] == leader["colsample_bytree"]
    assert search.work_.raced_out and search.work_.done == search.work_.asked
    assert search.best_score_ == pytest.approx(plain_score(search, *BINARY), abs=1e-12)
    assert search.best_params_["n_estimators"] in search.optimizer_results_[0].x
    with pytest.raises(KeyboardInterrupt):
        bayes(journal=tmp_path / "j", on_result=interrupt).fit(*BINARY)
    resumed = bayes(journal=tmp_path / "j").fit(*BINARY)
    assert resumed.cv_results_["params"] == results["params"]
    assert resumed.work_.run <= 3
    longer = bayes(journal=tmp_path / "j", n_iter=12).fit(*BINARY)
    assert longer.cv_results_["params"][:10] == results["params"]
    assert longer.work_.resumed == len(search.history_)
