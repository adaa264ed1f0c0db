"""Changes that are easy to miss start afresh, and an unchanged program resumes."""

import importlib
import shutil
import subprocess
import sys
import warnings
from functools import partial, update_wrapper
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import fbeta_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from parsearch import read_journal
from parsearch.journal import fingerprint_code, fingerprint_libraries
from parsearch.journal.fingerprint import fingerprint
from tests.journal.test_fingerprint import value_of
from tests.journal.test_resuming import Failing, grid
from tests.search.parity.compare import assert_same_results

HELPERS = """
import logging, time, uuid
STARTED, RUN, LOG, CALLS, WIDTH = time.time(), uuid.uuid4().hex, logging.getLogger("own"), 0, {0}
def basic(X):
    global CALLS
    CALLS += 1
    return X[:, :WIDTH]
def report():
    print(time.time() - STARTED, RUN)
def by_globals(X, kind):
    return globals()[kind](X)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Write modules, as a new process would find them."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def install(folder, **sources):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.syspath_prepend(tmp_path / folder)
        for name, source in sources.items():
            (tmp_path / folder / f"{name}.py").write_text(source)
            sys.modules.pop(name, None)
        names.update(sources)
        fingerprint_code._content.cache_clear()
        fingerprint_libraries._dependencies.cache_clear()
        importlib.invalidate_caches()

    yield install
    for name in names:
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "program",
    [
        "value = lambda X, kind: getattr(own, kind)(X)",
        "value = own.by_globals",
        "cut = lambda X, settings: X[:, :settings.WIDTH]\nvalue = lambda X: cut(X, own)",
        "value = own",
        "def value(X, kind):\n    import own as late\n    return vars(late)[kind](X)",
        "import importlib\nvalue = lambda X: importlib.import_module('own').basic(X)",
    ],
)
def test_a_helper_that_is_reached_by_name(install, program):
    def digest(width, calls=0):
        install("code", own=HELPERS.format(width))
        value = value_of(f"import own\nown.CALLS = {calls}\n{program}")
        return fingerprint((value, {"kind": "basic"}))

    assert digest(1) == digest(1, calls=5) != digest(2)


def test_a_script_that_looks_up_its_own_globals():
    script = HELPERS + "results = [time.time()]\nvalue = by_globals, 'basic'"
    digests = [fingerprint(value_of(script.format(width))) for width in (1, 1, 2)]
    assert digests[0] == digests[1] != digests[2]


def test_a_dependency_of_a_library(install):
    def digest(width):
        install("site-packages", outer="import inner\ndef cut(X): return inner.cut(X)", inner=f"W = {width}")
        return fingerprint(importlib.import_module("outer").cut)

    assert digest(1) == digest(1) != digest(2)


@pytest.mark.parametrize(
    "make",
    [
        lambda order: update_wrapper(partial(fbeta_score, beta=order.index("a")), fbeta_score),
        lambda order: np.frompyfunc(lambda x: order.index(x), 1, 1),
        lambda order: pd.CategoricalIndex(["a", "b"], categories=order),
        lambda order: pd.DataFrame({"c": pd.Categorical(["a", "b"], categories=order)}),
        lambda order: pl.DataFrame({"c": ["a", "b"]}, schema={"c": pl.Enum(order)}),
        lambda order: pl.Series([*order, "a", "b"], dtype=pl.Categorical)[2:],
    ],
)
def test_wrapped_functions_and_the_order_of_categories(make):
    digests = [fingerprint(make(list(order))) for order in ("ab", "ab", "ba")]
    assert digests[0] == digests[1] != digests[2]


def test_only_filters_that_raise_start_a_section(tmp_path):
    def resumed(action):
        with warnings.catch_warnings(action=action, category=RuntimeWarning):
            return grid(tmp_path / "journal").work_.resumed

    assert [resumed(action) for action in ("ignore", "always", "error", "error")] == [0, 9, 0, 9]


def columns_in(X, file):
    return X[:, : int(Path(file).read_text())]


def reading(file, model):
    return make_pipeline(FunctionTransformer(columns_in, kw_args={"file": str(file)}), model)


@pytest.mark.parametrize(
    ("model", "space", "n_jobs"),
    [
        (GaussianNB(), {"gaussiannb__var_smoothing": [1e-9, 0.1]}, None),
        (RandomForestClassifier(3), {}, 1),
    ],
)
def test_a_changed_file_starts_afresh(tmp_path, model, space, n_jobs):
    file, journal, seen = tmp_path / "width", tmp_path / "journal", []
    search = partial(grid, estimator=reading(file, model), param_grid=space, n_jobs=n_jobs, refit=False)
    file.write_text("1")
    first, again = search(journal), search(journal, on_result=seen.append)
    fits = len(first.history_)
    assert (again.work_.resumed, again.work_.checks, again.work_.steps_run, len(seen)) == (fits, 1, 0, fits)
    file.write_text("4")
    with pytest.warns(UserWarning, match="starts afresh"):
        changed = search(journal)
    assert (changed.work_.resumed, len(changed.history_)) == (0, fits)
    assert changed.best_score_ > first.best_score_ + 0.1
    assert read_journal(journal).groupby("section").size().tolist() == [fits, fits]
    assert_same_results(search(journal), changed)


@pytest.mark.filterwarnings("ignore:.*starts afresh")
def test_results_that_no_check_has_linked_are_checked_apart(tmp_path):
    file = tmp_path / "width"
    for width, values in (("1", [0.1]), ("4", [0.2]), ("4", [0.1, 0.2])):
        file.write_text(width)
        options = {
            "estimator": reading(file, GaussianNB()),
            "param_grid": {"gaussiannb__var_smoothing": values},
        }
        search = grid(tmp_path / "journal", **options)
    assert_same_results(search, grid(None, **options))


def jitter(X):
    return X + np.random.default_rng().normal(size=X.shape)


@pytest.mark.parametrize(
    ("estimator", "space"),
    [
        (make_pipeline(FunctionTransformer(jitter), GaussianNB()), {}),
        (RandomForestClassifier(), {"n_estimators": [2, 4], "max_depth": [1, 3], "ccp_alpha": [0.0, 0.1]}),
    ],
)
def test_an_estimator_that_does_not_repeat_itself_resumes(tmp_path, estimator, space):
    works = [grid(tmp_path / "journal", estimator=estimator, param_grid=space).work_ for _ in range(6)]
    assert all(work.resumed == work.asked for work in works[1:])


def no_memory(message):
    return RuntimeError("std::bad_alloc")


@pytest.mark.filterwarnings("ignore")
def test_a_library_that_ran_out_of_memory_is_tried_again(tmp_path):
    search = partial(
        grid, tmp_path / "journal", estimator=Failing(), param_grid={"constant": [None, no_memory]}
    )
    assert [search().work_.resumed for _ in range(2)] == [0, 3]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has locks that belong to a descriptor.")
def test_copying_and_reading_a_live_journal_lose_nothing(tmp_path):
    journal, counts = tmp_path / "journal", []
    count = "import sqlite3, sys; d = sqlite3.connect(sys.argv[1]); "
    count += "print(*d.execute('SELECT count(*) FROM results').fetchone()); d.close()"

    def back_up(result):
        for file in tmp_path.glob("journal*"):
            shutil.copy(file, tmp_path / f"copy of {file.name}")
        counts.append(int(subprocess.check_output([sys.executable, "-c", count, journal])))
        assert Path(f"{journal}-wal").exists()

    grid(journal, on_result=back_up, share=False)
    assert counts[-1] == len(read_journal(tmp_path / "copy of journal")) == 9
