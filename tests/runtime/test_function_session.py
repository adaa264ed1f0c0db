"""Plain functions on the engine."""

import os
import time

import numpy as np
import pytest

from parsearch import read_journal
from parsearch.core.records import Request
from parsearch.planning.job import FunctionJob
from parsearch.runtime.function_session import FunctionSession
from parsearch.runtime.settings import Settings
from parsearch.strategies.exhaustive import Exhaustive


def mapped(function, values, data=None, **settings):
    with FunctionSession(FunctionJob(data, function=function), Settings(**settings)) as session:
        return session.map(lambda slots: [{"x": value} for value in values]), session.work


def searched(function, values, **settings):
    with FunctionSession(FunctionJob(function=function, error_score=np.nan), Settings(**settings)) as session:
        candidates = [session.add_candidate({"x": value}) for value in values]
        finished = session.run(Exhaustive(Request(candidates, session.fold_ids)))
    return session, finished


def look_up(params, data):
    return data[params["x"]]


def inverse(params, data):
    return 1 / params["x"]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_map_gives_the_values_in_order(n_jobs):
    assert mapped(look_up, "bca", {"a": [1], "b": None, "c": "3"}, n_jobs=n_jobs)[0] == [None, "3", [1]]
    assert mapped(look_up, [], n_jobs=n_jobs)[0] == []
    with pytest.raises(ZeroDivisionError):
        mapped(inverse, [1, 0], n_jobs=n_jobs)


def test_a_call_whose_process_dies_is_tried_again(tmp_path):
    def dies_once(params, marker):
        if params["x"] == 2 and not marker.exists():
            marker.touch()
            os._exit(1)
        return params["x"]

    assert mapped(dies_once, range(4), tmp_path / "died", n_jobs=2)[0] == [0, 1, 2, 3]
    assert (tmp_path / "died").exists()


def test_a_call_that_hangs_is_stopped():
    with pytest.raises(RuntimeError, match="fit_timeout"):
        mapped(lambda params, data: time.sleep(600), [0], fit_timeout=0.3)


def test_a_journal_resumes_only_the_same_function_on_the_same_data(tmp_path):
    settings = {"journal": tmp_path / "journal", "n_jobs": 1}
    for function, data, expected, resumed in [
        (look_up, [5, 6, 7], [6, 7], 0),
        (look_up, [5, 6, 7], [6, 7], 2),
        (look_up, [5, 6, 8], [6, 8], 0),
        (inverse, [5, 6, 8], [1, 0.5], 0),
    ]:
        values, work = mapped(function, [1, 2], data, **settings)
        assert (values, work.resumed) == (expected, resumed)


def test_a_strategy_gets_scores_and_failures_and_resumes(tmp_path):
    for resumed in (0, 3):
        session, finished = searched(inverse, [4, 0, 2], journal=tmp_path / "journal", n_jobs=1)
        table = session.history.table(session.history.column("test_function_value"), 3, 1)
        np.testing.assert_array_equal(table[:, 0], [0.25, np.nan, 0.5])
        assert (finished, session.work.failed, session.work.resumed) == (True, 1, resumed)
    assert len(read_journal(tmp_path / "journal")) == 3


def test_a_time_budget_ends_a_strategy():
    assert not searched(lambda params, data: time.sleep(600), [0], time_budget=0.3, n_jobs=2)[1]


def test_a_score_must_be_a_number():
    with pytest.raises(TypeError, match="must return a number"):
        searched(lambda params, data: "high", [0], n_jobs=1)
