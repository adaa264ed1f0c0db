"""One result, whether it comes from a search or from its journal."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from parsearch import GridSearchCV, HalvingGridSearchCV, one_standard_error
from parsearch.metrics.deciding_metric import deciding_metric
from parsearch.results.from_journal import from_journal
from parsearch.results.search_result import result_of

X, y = load_iris(return_X_y=True)
TREE, GRID = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3, 4]}


@pytest.mark.parametrize(
    ("refit", "expected"),
    [("b", "b"), (one_standard_error(metric="b"), "b"), (True, "a"), (False, "a"), (len, "a"), ("c", "a")],
)
def test_the_metric_that_counts_is_the_one_that_refit_names_or_else_the_first(refit, expected):
    assert deciding_metric(["a", "b"], refit) == expected


@pytest.mark.parametrize(
    "search",
    [
        GridSearchCV(TREE, GRID, scoring=["accuracy", "f1_macro"], refit=False, return_train_score=True),
        GridSearchCV(TREE, GRID, race=True, cv=10),
        HalvingGridSearchCV(TREE, GRID, random_state=0),
    ],
)
def test_a_fitted_search_gives_back_the_result_behind_its_cv_results(search):
    result = result_of(search.set_params(n_jobs=1).fit(X, y))
    rebuilt = result.cv_results()
    assert list(rebuilt) == list(search.cv_results_) or result.first_row
    for name, column in search.cv_results_.items():
        if not (result.first_row and name.startswith("rank_")):
            np.testing.assert_array_equal(rebuilt[name][result.first_row :], column, err_msg=name)


def test_a_journal_gives_the_leaderboard_of_its_last_search(tmp_path):
    path = tmp_path / "journal.db"
    GridSearchCV(TREE, {"max_depth": [9]}, cv=3, n_jobs=1, journal=path).fit(X, y)
    search = GridSearchCV(TREE, {"max_depth": [1, -1, 3]}, n_jobs=1, journal=path)
    with pytest.warns(Warning):
        live = result_of(search.fit(X, y))
    stored = from_journal(path)
    assert stored.params[stored.leader] == search.best_params_
    pd.testing.assert_frame_equal(stored.leaderboard, live.leaderboard)
    assert stored.leaderboard["status"].tolist() == ["complete", "complete", "failed"]
    assert from_journal(path, n_splits=6).leader is None

    program = (
        "import pathlib, sys; from parsearch.cli.report import write_run_report;"
        "write_run_report(pathlib.Path(sys.argv[1]), None);"
        "print(*{'sklearn', 'scipy', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, path], text=True).split() == []


def test_a_metric_that_does_not_count_cannot_fail_the_winner():
    def broken(model, X, y):
        raise ValueError("no score")

    search = GridSearchCV(TREE, GRID, scoring={"broken": broken, "accuracy": "accuracy"}, refit="accuracy")
    with pytest.warns(Warning):
        board = result_of(search.set_params(n_jobs=1).fit(X, y)).leaderboard
    assert set(board["status"]) == {"complete"}
    assert board.index.tolist() == search.compare().index.tolist()
