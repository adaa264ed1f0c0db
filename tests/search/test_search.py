"""The searches as a user meets them."""

import pickle
import socket
import subprocess
import sys
import threading
import warnings

import numpy as np
import polars as pl
import pytest
import sklearn
from scipy.stats import uniform
from sklearn import model_selection
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import parsearch
from parsearch import GridSearchCV, RandomizedSearchCV
from tests.search.parity.compare import assert_same_results

X, y = load_iris(return_X_y=True)
TREE = DecisionTreeClassifier(random_state=0)
DEPTHS = {"max_depth": [1, 2, 3]}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "estimator", "space"),
    [
        ("GridSearchCV", LogisticRegression(), {"C": [0.1, 1]}),
        ("RandomizedSearchCV", Ridge(), {"alpha": [0.1, 1]}),
    ],
)
def test_estimator_checks_pass_as_far_as_for_scikit_learn(name, estimator, space):
    def failures(library):
        search = getattr(library, name)(estimator, space, cv=2, error_score="raise")
        checks = check_estimator(search, on_fail=None, on_skip=None)
        assert len(checks) > 40
        return {check["check_name"]: check["exception"] for check in checks if check["status"] == "failed"}

    theirs = failures(model_selection)
    assert not {name: error for name, error in failures(parsearch).items() if name not in theirs}


def test_polars_frames(where):
    frame, labels = pl.DataFrame(X, schema=list("abcd")), pl.Series(y)
    pipeline = make_pipeline(StandardScaler().set_output(transform="polars"), TREE)
    grid = {"decisiontreeclassifier__max_depth": [1, 3]}
    theirs = model_selection.GridSearchCV(pipeline, grid).fit(frame, labels)
    assert_same_results(GridSearchCV(pipeline, grid, **where).fit(frame, labels), theirs)


def test_the_config_reaches_the_fits(where):
    pipeline = make_pipeline(StandardScaler(), FunctionTransformer(lambda frame: frame[["x2"]]), TREE)
    with sklearn.config_context(transform_output="pandas"):
        search = GridSearchCV(pipeline, {"standardscaler__with_std": [True]}, error_score="raise", **where)
        assert search.fit(X, y).best_score_ > 0.9


def test_results_stream_with_running_figures(where):
    seen = []

    def watch(result):
        seen.append((result, threading.current_thread()))

    search = GridSearchCV(TREE, {"max_depth": [1, 3, 0]}, on_result=watch, **where)
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="non-finite"):
        results = search.fit(X, y).cv_results_
    assert {thread for _, thread in seen} == {threading.current_thread()}
    assert len({(result.candidate, result.fold) for result, _ in seen}) == len(seen) == 15
    for result, _ in seen:
        assert result.params == results["params"][result.candidate]
        np.testing.assert_equal(
            result.scores["score"], results[f"split{result.fold}_test_score"][result.candidate]
        )
        assert (result.error is not None) == (result.candidate == 2)
    leader = seen[-1][0].leader
    assert (leader.params, leader.folds) == (search.best_params_, 5)
    assert (leader.mean, leader.std) == pytest.approx((search.best_score_, results["std_test_score"][1]))
    assert (search.work_.asked, search.work_.failed) == (15, 5)


def test_warnings_come_back_once_and_obey_the_filters():
    search = GridSearchCV(LogisticRegression(max_iter=1), {"tol": [1e-4, 1e-5]})
    with pytest.warns(ConvergenceWarning) as caught:
        search.fit(X, y)
    assert len(caught) == 1
    with warnings.catch_warnings(), pytest.raises(ValueError, match="All the 10 fits failed"):
        warnings.simplefilter("error", ConvergenceWarning)
        search.fit(X, y)


def test_numpy_seed_repeats_an_unseeded_search_anywhere(where):
    def scores(seed, **keywords):
        np.random.seed(seed)
        space = {"max_features": uniform(0.1, 0.9)}
        search = RandomizedSearchCV(
            RandomForestClassifier(2), space, n_iter=3, scoring="neg_log_loss", **keywords
        )
        return [
            *search.fit(X, y).cv_results_["mean_test_score"],
            *search.best_estimator_.feature_importances_,
        ]

    assert scores(0, **where) == scores(0, n_jobs=1) != scores(1, n_jobs=1)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"param_grid": {"max_dept": [1]}}, ValueError, "Invalid parameter 'max_dept'"),
        ({"param_grid": {"max_depth": []}}, ValueError, "non-empty"),
        ({"param_grid": []}, ValueError, "no candidates"),
        ({"param_grid": {f"p{index}": range(100) for index in range(12)}}, ValueError, "past the limit"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"share": "yes"}, ValueError, "share"),
        ({"client": 7}, TypeError, "client must be"),
    ],
)
def test_mistakes_are_named(options, error, message):
    with pytest.raises(error, match=message):
        GridSearchCV(TREE, **{"param_grid": DEPTHS, **options}).fit(X, y)


def test_mismatched_lengths_are_named():
    with pytest.raises(ValueError, match=r"inconsistent numbers of samples: \[150, 149\]"):
        GridSearchCV(TREE, DEPTHS).fit(X, y[1:])


def test_an_unreachable_scheduler_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"Cannot reach the Dask scheduler at {address}"):
            GridSearchCV(TREE, DEPTHS, client=address).fit(X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_there_is_no_meaningless_winner(error_score):
    search = GridSearchCV(TREE, DEPTHS, scoring="f1", error_score=error_score)
    labels = np.where(y == 1, "yes", "no")
    with pytest.raises(ValueError, match=r"No candidate has a usable score.*pos_label="):
        search.fit(X, labels)
    assert len(search.cv_results_["params"]) == 3 and not hasattr(search, "best_params_")
    assert search.set_params(pos_label="yes").fit(X, labels).best_score_ > 0.8


def test_what_cannot_be_pickled_runs_here():
    lock = threading.Lock()
    search = GridSearchCV(TREE, DEPTHS, scoring=lambda model, X, y: lock.locked() + model.score(X, y))
    with pytest.warns(UserWarning, match="cannot be pickled"):
        assert search.fit(X, y).best_score_ > 0.9


def test_a_model_that_cannot_be_pickled_is_refitted_here():
    class Locked(DecisionTreeClassifier):
        def fit(self, X, y, check_input=True):
            self.lock_ = threading.Lock()
            return super().fit(X, y)

    assert GridSearchCV(Locked(), DEPTHS).fit(X, y).score(X, y) > 0.9


def test_clones_share_the_client_and_pickles_leave_it_behind(client):
    search = GridSearchCV(TREE, DEPTHS, client=client, on_result=lambda result: None)
    assert clone(search).client is client and clone(search).on_result is search.on_result
    loaded = pickle.loads(pickle.dumps(search.fit(X, y)))
    assert loaded.client is None and search.client is client
    assert_same_results(loaded, search)
    assert "DecisionTreeClassifier" in search._repr_html_()


def test_the_best_model_loads_without_parsearch():
    forest = RandomForestClassifier(random_state=0)
    model = GridSearchCV(forest, {"n_estimators": [3, 20]}).fit(X, y).best_estimator_
    assert model.n_jobs is None
    check = "import pickle, sys; sys.modules['parsearch'] = None; pickle.load(sys.stdin.buffer)"
    subprocess.run([sys.executable, "-c", check], input=pickle.dumps(model), check=True)


def test_a_search_inside_a_search_runs_in_its_worker():
    def nested(library):
        return library.GridSearchCV(library.GridSearchCV(TREE, DEPTHS, cv=2), {"cv": [2, 3]}, cv=3).fit(X, y)

    ours = nested(parsearch)
    np.testing.assert_equal(
        ours.cv_results_["mean_test_score"], nested(model_selection).cv_results_["mean_test_score"]
    )
    assert set(ours.best_estimator_.history_.to_frame()["worker"]) == {"caller"}


@pytest.mark.parametrize("verbose", [1, 2, 3, 10])
def test_verbose_prints_scikit_learns_lines(capsys, verbose):
    def lines(library):
        library.GridSearchCV(TREE, DEPTHS, verbose=verbose, return_train_score=True).fit(X, y)
        return sorted(line.split("total time")[0] for line in capsys.readouterr().out.splitlines())

    assert lines(parsearch) == lines(model_selection)


def test_a_notebook_class_goes_on_seeing_its_own_variables():
    shift = 1

    class Shifted(DecisionTreeClassifier):
        def fit(self, X, y, check_input=True):
            class MadeInTheWorker:
                def value(self):
                    return shift

            self.made_ = MadeInTheWorker()
            return super().fit(X, y)

    assert GridSearchCV(Shifted(), DEPTHS).fit(X, y).best_estimator_.made_.value() == 1
    shift = 2
    assert GridSearchCV(Shifted(), DEPTHS).fit(X, y).best_estimator_.made_.value() == 2


def test_splitters_can_stay_in_the_changed_import_line():
    from parsearch import KFold, train_test_split

    assert (KFold, train_test_split) == (model_selection.KFold, model_selection.train_test_split)
    assert not hasattr(parsearch, "LogisticRegression")
