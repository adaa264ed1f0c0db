"""What a journal reuses, and what it must not."""

import importlib
import sys
import time

import joblib
import numpy as np
import pytest
import sklearn.pipeline
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.stats import randint
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import parsearch
from parsearch import GridSearchCV, read_journal
from parsearch.engine import costs
from tests.search.parity.compare import assert_same_results

X, y = load_iris(return_X_y=True)
TREE, GRID = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3]}


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "new folder" / "journal #1?.db"


def grid(journal, X=X, y=y, params=None, **changes):
    keywords = {"estimator": TREE, "param_grid": GRID, "cv": 3, "n_jobs": 1, "journal": journal, **changes}
    return GridSearchCV(**keywords).fit(X, y, **(params or {}))


def stop_after(count):
    seen = []

    def on_result(result):
        seen.append(result)
        if len(seen) == count:
            raise KeyboardInterrupt

    return on_result


def test_a_finished_search_runs_nothing_again(journal):
    keywords = {"scoring": ["accuracy", "neg_log_loss"], "refit": "accuracy", "return_train_score": True}
    first, second = grid(journal, **keywords), grid(journal, n_jobs=None, **keywords)
    assert (first.work_.resumed, second.work_.resumed) == (0, 9)
    assert_same_results(second, model_selection.GridSearchCV(TREE, GRID, cv=3, **keywords).fit(X, y))
    assert_array_equal(second.confusion_matrix_, first.confusion_matrix_)
    assert [file.name for file in journal.parent.iterdir()] == [journal.name]


def test_a_widened_grid_runs_only_its_new_candidates(journal):
    grid(journal)
    wider = {"max_depth": [4, 3, 2, 1]}
    search = grid(journal, param_grid=wider)
    assert (search.work_.resumed, search.work_.asked) == (9, 12)
    assert_same_results(search, grid(None, param_grid=wider))


def test_equal_numbers_of_other_types_are_other_candidates(journal):
    grid(journal, param_grid={"max_features": [1]})
    assert grid(journal, param_grid={"max_features": [1.0]}).work_.resumed == 0


@pytest.mark.parametrize(
    "change",
    [
        {"X": np.where(np.arange(X.size).reshape(X.shape) == 301, 9.0, X)},
        {"y": y[::-1]},
        {"params": {"sample_weight": np.arange(len(y))}},
        {"cv": KFold(3, shuffle=True, random_state=0)},
        {"scoring": "f1_macro"},
        {"scoring": "f1", "pos_label": 1},
        {"error_score": 0},
        {"share": "approximate"},
        {"estimator": DecisionTreeClassifier(random_state=1)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_change_starts_a_section_and_keeps_the_old(journal, change):
    grid(journal)
    assert grid(journal, **change).work_.resumed == 0
    assert read_journal(journal).groupby("section").size().tolist() == [9, 9]
    assert grid(journal).work_.resumed == 9


def test_another_library_version_starts_a_section(journal, monkeypatch):
    grid(journal)
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    assert grid(journal).work_.resumed == 0


def test_an_edit_to_a_helper_module_starts_a_section(journal, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_scorer.py").write_text(
        "def score(*_):\n    import own_helper\n    return own_helper.value()"
    )

    def resumed(source):
        (tmp_path / "own_helper.py").write_text(source)
        importlib.invalidate_caches()
        try:
            return grid(journal, scoring=importlib.import_module("own_scorer").score).work_.resumed
        finally:
            del sys.modules["own_scorer"], sys.modules["own_helper"]

    assert resumed("def value(): return 1") == 0
    assert resumed("# A comment.\n\ndef value():\n    return 1") == 9
    assert resumed("def value(): return 2") == 0


def test_what_cannot_be_recognised_is_never_reused(journal):
    def opaque():
        numbers = (number for number in range(100))
        return lambda *arguments: next(numbers)

    for _ in range(2):
        with pytest.warns(UserWarning, match="cannot resume"):
            assert grid(journal, scoring=opaque()).work_.resumed == 0


def test_missing_train_scores_are_computed(journal):
    grid(journal)
    assert_same_results(grid(journal, return_train_score=True), grid(None, return_train_score=True))
    assert grid(journal).work_.resumed == 9


class Failing(DummyClassifier):
    def fit(self, X, y):
        if self.constant is not None:
            raise self.constant("No.")
        return super().fit(X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("error", "resumed"), [(ValueError, 6), (MemoryError, 3), (FileNotFoundError, 3)])
def test_only_a_failure_of_the_machine_is_tried_again(journal, error, resumed):
    searches = [grid(journal, estimator=Failing(), param_grid={"constant": [None, error]}) for _ in range(2)]
    assert (searches[1].work_.resumed, searches[1].work_.failed) == (resumed, 3)


class Sleeping(DummyClassifier):
    def fit(self, X, y):
        time.sleep(self.constant / 10)
        return super().fit(X, y)


@pytest.mark.filterwarnings("ignore")
def test_a_timeout_is_tried_again_only_with_more_time(journal):
    def work(limit):
        keywords = {"param_grid": {"constant": [0, 8]}, "cv": 2, "n_jobs": None, "refit": False}
        found = grid(journal, estimator=Sleeping(strategy="prior"), fit_timeout=limit, **keywords).work_
        return found.resumed, found.failed

    assert [work(0.4), work(0.4), work(None)] == [(0, 2), (4, 2), (2, 0)]


SPACE = {"max_depth": randint(1, 6), "min_samples_leaf": randint(1, 3)}


@pytest.mark.parametrize(
    ("name", "space", "keywords"),
    [
        ("RandomizedSearchCV", SPACE, {"n_iter": 12}),
        ("RandomizedSearchCV", SPACE, {"n_iter": 12, "race": True}),
        ("HalvingRandomSearchCV", SPACE, {"n_candidates": 6, "min_resources": 40, "cv": 3}),
        ("BayesSearchCV", {"max_depth": (1, 9), "ccp_alpha": (0.0, 0.3)}, {"n_iter": 8}),
    ],
)
def test_an_unseeded_search_resumes_as_it_began(journal, name, space, keywords, monkeypatch):
    monkeypatch.setattr(costs, "_SHORTEST_BATCH", 1e-6)  # Or one batch could hold every fit.

    def search(seed, **more):
        np.random.seed(seed)
        options = {"cv": KFold(5, shuffle=True), "n_jobs": 1, "refit": False, **keywords, **more}
        return getattr(parsearch, name)(ExtraTreeClassifier(), space, **options).fit(X, y)

    with pytest.raises(KeyboardInterrupt):
        search(0, journal=journal, on_result=stop_after(14))
    stored, resumed = len(read_journal(journal)), search(1, journal=journal)
    assert 14 <= resumed.work_.resumed == stored < len(resumed.history_)
    assert_same_results(resumed, search(0, journal=journal.with_name("undisturbed")))


def test_skipped_candidates_do_not_shift_the_seeds_of_the_rest(journal):
    def search(journal, count):
        np.random.seed(0)
        steps = sklearn.pipeline.make_pipeline(FunctionTransformer(), ExtraTreeClassifier(max_depth=2))
        functions = {"functiontransformer__func": [np.sqrt, np.log, np.exp, np.square][:count]}
        return grid(journal, estimator=steps, param_grid=functions, refit=False)

    search(journal, 1)
    resumed = search(journal, 4)
    assert resumed.work_.resumed == 3
    assert_same_results(resumed, search(None, 4))


def test_a_journal_changes_no_draw(journal):
    def run(journal):
        np.random.seed(3)
        search = grid(journal, estimator=ExtraTreeClassifier(), cv=KFold(3, shuffle=True))
        return [*search.cv_results_["mean_test_score"], np.random.random()]

    assert run(None) == run(journal) == run(journal)


def test_predictions_resume_and_models_are_fitted_again(journal):
    names, fitted = np.array(["a", "b", "c"], dtype=object)[y], []
    for _ in range(2):
        predicted = parsearch.cross_val_predict(TREE, X, names, journal=journal, n_jobs=1)
        fitted.append(read_journal(journal)["started"].tolist())
        assert_array_equal(predicted, model_selection.cross_val_predict(TREE, X, names), strict=True)
    assert fitted[0] == fitted[1]
    for _ in range(2):
        result = parsearch.cross_validate(TREE, X, y, return_estimator=True, journal=journal, n_jobs=1)
        assert all(hasattr(model, "tree_") for model in result["estimator"])


class OwnSearch(GridSearchCV):
    """Hides the search, so that each clone runs whole in a worker."""

    def fit(self, X, y):
        return super().fit(X, y)


def test_clones_in_other_processes_share_a_journal(journal):
    def resumed(cross_validate, cv):
        inner = OwnSearch(TREE, GRID, cv=2, journal=journal)
        outer = sklearn.pipeline.make_pipeline(inner)
        found = cross_validate(outer, X, y, cv=cv, n_jobs=2, return_estimator=True, error_score="raise")
        return [each[0].work_.resumed for each in found["estimator"]]

    assert [resumed(parsearch.cross_validate, 4) for _ in range(2)] == [[0] * 4, [6] * 4]
    with joblib.parallel_config(backend="loky"):
        assert [resumed(model_selection.cross_validate, 6) for _ in range(2)] == [[0] * 6, [6] * 6]


def test_it_reads_as_the_history_while_the_search_runs(journal):
    lengths = []
    search = grid(journal, on_result=lambda result: lengths.append(len(read_journal(journal))))
    assert all(length > position for position, length in enumerate(lengths))
    frame = read_journal(journal)
    assert_frame_equal(frame.drop(columns=["section", "candidate_id", "params"]), search.history_.to_frame())
    assert frame["params"].tolist() == [search.cv_results_["params"][index] for index in frame["candidate"]]
