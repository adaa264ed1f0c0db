import pickle

import numpy as np
import pytest
import skopt
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from parsearch import BayesSearchCV, Integer, RandomizedSearchCV, Real
from parsearch.search.bayes_boosting import BoosterSpaces
from tests.strategies.test_bayes import Bowl, bowl

X, y = load_iris(return_X_y=True)
STEPPED = {"a": Real(0.1, 0.45, step=0.1), "b": Integer(2, 9, step=3, log=True)}
PAIRS = {(a, b) for a in (0.1, 0.2, 0.3, 0.4) for b in (2, 5, 8)}


def pairs(search):
    assert all(type(params["b"]) is int for params in search.cv_results_["params"])
    return [(params["a"], params["b"]) for params in search.cv_results_["params"]]


def test_log_is_the_log_uniform_prior():
    assert Real(1, 100, log=True) == Real(1, 100, "log-uniform") != Real(1, 100)
    assert np.median(Integer(1, 10_000, log=True).rvs(200, 0)) < 300


def test_searches_try_only_the_steps():
    search = bowl(STEPPED, n_iter=20).fit(X, y)
    assert sorted(pairs(search)) == sorted(PAIRS) and pairs(search)[0][0] == 0.4
    assert len(search.optimizer_results_[0].x_iters) == 12
    drawn = RandomizedSearchCV(Bowl(), STEPPED, n_iter=100, cv=2, n_jobs=1, random_state=0).fit(X, y)
    assert set(pairs(drawn)) == PAIRS
    assert set(map(tuple, skopt.Space(list(STEPPED.values())).rvs(200, 0))) == PAIRS


def test_a_step_shows_and_survives_a_pickle():
    real = pickle.loads(pickle.dumps(STEPPED["a"]))
    assert real == STEPPED["a"] != Real(0.1, 0.45) and "step=0.1" in repr(real)
    assert 0.3 in real and 0.25 not in real
    del real.step  # As in a pickle of a release without steps.
    assert 0.25 in real and 0.1 <= real.rvs() <= 0.45


@pytest.mark.parametrize(("kind", "step"), [(Real, 0), (Real, -1), (Real, 10), (Real, "1"), (Integer, 1.5)])
def test_a_bad_step_is_refused(kind, step):
    with pytest.raises(ValueError, match="step"):
        kind(1, 5, step=step)


def test_a_parameter_without_effect_is_in_no_distance():
    space = {"svc__kernel": ["linear", "rbf"], "svc__gamma": Real(1e-3, 1, log=True), "svc__C": (0.1, 10.0)}
    search = BayesSearchCV(make_pipeline(StandardScaler(), SVC()), space)
    (space,), _ = search._proposer(0, BoosterSpaces(search.estimator, search.early_stopping, search.refit))
    points = space.effective(
        np.array([[0.3, gamma, kernel] for kernel in (0.25, 0.75) for gamma in (0.1, 0.9)])
    )
    assert (points[0] == points[1]).all() and points[2:, 1].tolist() == [0.1, 0.9]
