"""Early stopping, against plain fits of every number of rounds."""

import os
import threading

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import randint
from sklearn import model_selection
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.ensemble._hist_gradient_boosting import grower
from sklearn.metrics import log_loss
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from parsearch import GridSearchCV, RandomizedSearchCV, cross_validate, read_journal
from parsearch.core.records import Stopping
from parsearch.worker.stopping.fit_stopped import best_rounds

xgboost = pytest.importorskip("xgboost")

BINARY = make_classification(150, 6, n_informative=4, flip_y=0.15, random_state=0)
THREE = make_classification(150, 6, n_informative=4, n_classes=3, flip_y=0.15, random_state=0)
WORDS = (THREE[0], np.array(["b", "c", "a"])[THREE[1]])
NUMBERS = make_regression(150, 6, noise=60, random_state=0)
FRAME = (
    pd.DataFrame(BINARY[0])
    .rename(columns=str)
    .assign(kind=pd.Categorical(np.where(BINARY[0][:, 0] > 0, "u", "v"))),
    BINARY[1],
)
LIGHT = {"learning_rate": 0.4, "min_child_samples": 5, "verbose": -1, "n_jobs": 1, "random_state": 0}
SAMPLED = {"learning_rate": 0.4, "subsample": 0.7, "random_state": 0}
HISTOGRAM = {"learning_rate": 0.4, "max_features": 0.5, "min_samples_leaf": 8, "random_state": 0}


def light(**params):
    return LGBMClassifier(**{**LIGHT, "n_estimators": 60, **params})


def plain_score(search, X, y, params=None, **changes):
    model = clone(search.estimator).set_params(**{**search.best_params_, **changes})
    return model_selection.cross_val_score(
        model, X, y, cv=search.cv, scoring=search.scoring, params=params
    ).mean()


def own_scorer(model, X, y):
    return -log_loss(y, model.predict_proba(X))


@pytest.mark.parametrize(
    ("model", "name", "data", "scoring"),
    [
        (
            light(subsample=0.7, subsample_freq=1, class_weight="balanced"),
            "n_estimators",
            WORDS,
            "neg_log_loss",
        ),
        (light(), "n_estimators", FRAME, "roc_auc"),
        (LGBMRegressor(**LIGHT), "n_estimators", NUMBERS, "neg_mean_absolute_error"),
        (xgboost.XGBClassifier(**SAMPLED, n_jobs=1), "n_estimators", THREE, None),
        (xgboost.XGBRegressor(**SAMPLED, n_jobs=1), "n_estimators", NUMBERS, None),
        (GradientBoostingClassifier(**SAMPLED), "n_estimators", BINARY, "roc_auc"),
        (GradientBoostingRegressor(**SAMPLED, n_iter_no_change=2), "n_estimators", NUMBERS, None),
        (HistGradientBoostingClassifier(**HISTOGRAM), "max_iter", BINARY, "neg_brier_score"),
        (
            HistGradientBoostingClassifier(
                **HISTOGRAM, early_stopping=True, scoring="f1", n_iter_no_change=2
            ),
            "max_iter",
            FRAME,
            "roc_auc",
        ),
        (HistGradientBoostingRegressor(**HISTOGRAM, early_stopping=True), "max_iter", NUMBERS, None),
        (Pipeline([("s", StandardScaler()), ("m", light())]), "m__n_estimators", BINARY, own_scorer),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_candidate_gets_the_best_point_of_its_mean_curve(model, name, data, scoring):
    threads = threading.active_count()
    model = clone(model).set_params(**{name: 25})
    search = GridSearchCV(model, {}, cv=2, scoring=scoring, early_stopping=3, n_jobs=1).fit(*data)
    assert list(search.best_params_) == [name]
    rounds = search.best_params_[name]
    curve = [plain_score(search, *data, **{name: n}) for n in range(1, min(rounds + 3, 25) + 1)]
    assert np.argmax(curve) + 1 == rounds
    assert search.best_score_ == pytest.approx(max(curve), abs=1e-12)
    assert repr(search.best_estimator_) == repr(clone(model).set_params(**{name: rounds}))
    assert threading.active_count() <= threads


def test_catboost_has_the_score_of_a_plain_fit():
    catboost = pytest.importorskip("catboost")
    model = catboost.CatBoostClassifier(
        n_estimators=40, depth=2, verbose=0, thread_count=1, allow_writing_files=False
    )
    search = GridSearchCV(
        model, {"learning_rate": [0.9]}, cv=2, scoring="neg_log_loss", early_stopping=3, n_jobs=1
    )
    assert search.fit(*BINARY).best_params_["n_estimators"] < 40
    assert search.best_score_ == pytest.approx(plain_score(search, *BINARY), abs=1e-12)
    regressor = catboost.CatBoostRegressor(**model.get_params(), learning_rate=0.1)
    assert (
        GridSearchCV(regressor, {}, cv=2, early_stopping=3, n_jobs=1)
        .fit(*NUMBERS)
        .best_params_["n_estimators"]
        > 10
    )
    with pytest.raises(ValueError, match="Set learning_rate"):
        search.set_params(param_grid={}).fit(*BINARY)


def test_a_histogram_booster_grows_no_tree_past_the_turn(monkeypatch):
    grown, grow = [], grower.TreeGrower.grow
    monkeypatch.setattr(grower.TreeGrower, "grow", lambda tree: (grown.append(1), grow(tree)))
    search = GridSearchCV(
        HistGradientBoostingRegressor(**HISTOGRAM), {}, cv=2, early_stopping=3, n_jobs=1, refit=False
    )
    assert 2 * (search.fit(*NUMBERS).best_params_["max_iter"] + 3) == len(grown)


def test_callbacks_in_the_fit_parameters_do_not_change_the_choice():
    search = GridSearchCV(light(), {}, cv=2, scoring="neg_log_loss", early_stopping=4, n_jobs=1)
    assert clone(search).fit(*WORDS, callbacks=[Counter([])]).best_params_ == search.fit(*WORDS).best_params_


def test_the_best_rounds_so_far_are_chosen_when_the_time_is_up():
    stopping = Stopping("n", range(2, 100), 3, None)
    assert best_rounds(lambda length: np.arange(length, dtype=float), stopping, deadline=0)[0] == 4


def test_fits_stop_once_the_curve_has_turned():
    rounds = []
    search = GridSearchCV(light(), {}, cv=3, scoring="neg_log_loss", early_stopping=4, n_jobs=1, refit=False)
    search.fit(*BINARY, callbacks=[Counter(rounds)])
    assert max(rounds) == search.best_params_["n_estimators"] + 4 < 60


class Counter:
    def __init__(self, rounds):
        self.rounds = rounds

    def __call__(self, state):
        self.rounds.append(state.iteration + 1)

    def __deepcopy__(self, memo):
        return self


@pytest.mark.parametrize(
    ("curve", "allowed", "expected"),
    [
        ([1, 3, 2, 2, 9, 9], range(1, 7), 2),
        ([1, 1, 1, 1, 1, 2, 1, 1, 9], range(1, 10), 6),
        ([np.nan, 1, 2, 1, 1, 9], range(1, 7), 3),
        ([1, 3, 2, 2, 2.5, 1, 1, 9], (1, 5, 8), 5),
        ([1, 2, 3], range(1, 4), 3),
        ([np.nan] * 9, range(1, 10), 9),
    ],
)
def test_best_rounds(curve, allowed, expected):
    assert (
        best_rounds(lambda length: np.array(curve[:length]), Stopping("n", allowed, 2, None))[0] == expected
    )


def test_the_ceiling_is_the_most_in_the_space_and_weights_and_metrics_count():
    weights = np.linspace(0.2, 2, 150)
    grid = {"n_estimators": [3, 12], "learning_rate": [0.01, 0.6]}
    scoring = {"accuracy": "accuracy", "loss": "neg_log_loss"}
    options = {"cv": 2, "scoring": scoring, "refit": "loss", "return_train_score": True}
    search = GridSearchCV(light(), grid, early_stopping=3, n_jobs=1, **options).fit(
        *BINARY, sample_weight=weights
    )
    slow, fast = (each["n_estimators"] for each in search.cv_results_["params"])
    assert fast < slow == 12
    same = [{name: [value] for name, value in each.items()} for each in search.cv_results_["params"]]
    plain = model_selection.GridSearchCV(light(), same, **options).fit(*BINARY, sample_weight=weights)
    for column in ("mean_test_accuracy", "mean_test_loss", "split1_train_loss"):
        np.testing.assert_allclose(search.cv_results_[column], plain.cv_results_[column], atol=1e-12)


def test_a_models_own_early_stopping_stays_in_force():
    model = xgboost.XGBClassifier(**SAMPLED, n_jobs=1, early_stopping_rounds=2)
    params = {"eval_set": [(BINARY[0][:40], 1 - BINARY[1][:40])], "verbose": False}
    search = GridSearchCV(model, {}, cv=2, scoring="neg_log_loss", early_stopping=10, n_jobs=1).fit(
        *BINARY, **params
    )
    assert search.best_params_["n_estimators"] <= 3
    assert search.best_score_ == pytest.approx(plain_score(search, *BINARY, params), abs=1e-12)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (light(boosting_type="dart"), "Set boosting_type='gbdt'"),
        (Pipeline([("m", xgboost.XGBClassifier(booster="dart"))]), "Set m__booster='gbtree'"),
        (RandomForestClassifier(), "RandomForestClassifier is none of those"),
        (light(n_estimators=0), "n_estimators must be a positive integer"),
    ],
)
def test_what_cannot_be_stopped_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        GridSearchCV(model, {}, early_stopping=5, n_jobs=1).fit(*BINARY)


def crash(X):
    os._exit(1)


def test_a_failure_or_a_crash_costs_one_candidate():
    model = Pipeline([("first", FunctionTransformer()), ("m", light())])
    grid = [{"m__num_leaves": [-1, 4]}, {"first__func": [crash]}, {"m": [RandomForestClassifier(2)]}]
    with pytest.warns(Warning) as caught:
        search = GridSearchCV(model, grid, cv=2, early_stopping=3, n_jobs=2).fit(*BINARY)
    assert any("4 fits failed" in str(each.message) for each in caught)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False, True, False]


def random_search(**options):
    space = {"num_leaves": randint(2, 12), "learning_rate": [0.01, 0.2, 0.9], "n_estimators": randint(5, 21)}
    options = {"n_iter": 8, "cv": 4, "scoring": "neg_log_loss", "random_state": 0, "n_jobs": 1, **options}
    return RandomizedSearchCV(light(), space, early_stopping=3, **options)


@pytest.mark.parametrize("race", [False, True])
def test_it_resumes_from_a_journal(tmp_path, race):
    def interrupt(result):
        if result.candidate == 5:
            raise KeyboardInterrupt

    whole, journal = random_search(race=race).fit(*BINARY), tmp_path / "journal"
    assert bool(whole.work_.raced_out) == race
    with pytest.raises(KeyboardInterrupt):
        random_search(race=race, journal=journal, on_result=interrupt).fit(*BINARY)
    for complete in (False, True):
        search = random_search(race=race, journal=journal).fit(*BINARY)
        assert search.work_.resumed and (search.work_.run == 0 or not complete)
        assert search.work_.done == search.work_.asked
        assert search.cv_results_["params"] == whole.cv_results_["params"]
        np.testing.assert_array_equal(
            search.cv_results_["split3_test_score"], whole.cv_results_["split3_test_score"]
        )
    assert len(read_journal(journal)) == len(whole.history_)
    assert (
        random_search(race=race, journal=journal).set_params(early_stopping=4).fit(*BINARY).work_.resumed == 0
    )


def test_nested_cross_validation_stops_as_the_search_alone_does():
    search = random_search(race=True, n_iter=5, cv=3)
    ours = cross_validate(search, *BINARY, cv=2, n_jobs=1, return_estimator=True)
    theirs = model_selection.cross_validate(search, *BINARY, cv=2, return_estimator=True)
    assert [each.best_params_ for each in ours["estimator"]] == [
        each.best_params_ for each in theirs["estimator"]
    ]
    np.testing.assert_allclose(ours["test_score"], theirs["test_score"])
