import os
import pickle
import re
import time

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.exceptions import FitFailedWarning

from parsearch import Integer, MinimizeResult, Real, minimize, read_journal
from parsearch.cli import main
from parsearch.results.from_journal import from_journal

SQUARE = {"a": Real(-1, 1), "b": Real(-1, 1)}


def valley(a, b=0.5, kind="flat"):
    return 3 + 10 * (a - 0.3) ** 2 + (b + 0.4) ** 2 + (kind != "deep")


def run(function=valley, space=SQUARE, n_iter=25, **options):
    return minimize(function, space, n_iter, **{"random_state": 0, "n_jobs": 1, **options})


def test_it_finds_the_minimum_and_repeats(where):
    first, second = (minimize(lambda a, b: valley(a, b), SQUARE, 40, 0, **where) for _ in range(2))
    assert isinstance(first, MinimizeResult)
    assert first.best_params == second.best_params == pytest.approx({"a": 0.3, "b": -0.4}, abs=0.05)
    frame = pickle.loads(pickle.dumps(first)).to_frame()
    assert len(frame) == 40 and frame["value"].min() == first.best_value == valley(**first.best_params)
    np.testing.assert_allclose(frame["value"], valley(frame["param_a"], frame["param_b"]))


def test_whole_numbers_categories_and_starting_points():
    space = {"a": Real(-1, 1, step=0.1), "b": Integer(-3, 3), "kind": ["flat", None, "deep"]}
    result = run(space=space, n_iter=40, initial_points=[{"a": 1.0, "b": 2}])
    assert result.best_params == {"a": 0.3, "b": 0, "kind": "deep"}
    assert result.to_frame().iloc[0, :3].tolist() == [1.0, 2, "flat"]
    assert len(run(space={"a": [0.1, 0.3, 0.9]}).to_frame()) == 3


def test_lower_is_better_wherever_a_value_shows(tmp_path, capsys):
    seen = []
    result = run(journal=tmp_path / "journal", on_result=seen.append, progress=True)
    assert seen[-1].leader.mean == min(each.scores["function_value"] for each in seen) == result.best_value
    assert f"best {result.best_value:.4g}" in capsys.readouterr().err
    assert read_journal(tmp_path / "journal")["test_function_value"].min() == result.best_value
    assert from_journal(tmp_path / "journal").leaderboard["mean"].iloc[0] == result.best_value
    watched = CliRunner().invoke(main, ["watch", str(tmp_path / "journal"), "--once"]).output
    assert re.search(rf"^\s*1\s+{result.best_value:.4f}", watched, re.MULTILINE), watched
    shares = result.importances()
    assert shares.sum() == pytest.approx(1) and shares["a"] > 0.7
    page = result.report().html
    assert "Lower is better" in page and "Higher is better" not in page
    assert float(re.search(r'class="value">([^<]*)', page)[1]) == pytest.approx(result.best_value, abs=1e-3)


def test_a_journal_replays_and_goes_on(tmp_path):
    journal = tmp_path / "journal"
    first, again = (run(space={"a": (-1.0, 0.0)}, n_iter=8, journal=journal) for _ in range(2))
    assert again.work.run == 0 and again.to_frame().equals(first.to_frame())
    wider = run(n_iter=30, journal=journal)
    assert (wider.work.resumed, wider.work.run) == (8, 22) and wider.best_value < 4.05
    assert set(wider.to_frame()["param_b"][:8]) == {0.5}
    assert run(lambda a, b: -valley(a, b), n_iter=3, journal=journal).work.resumed == 0


def test_a_crash_a_hang_and_an_error_cost_one_call_each():
    def fragile(x):
        if x == 0:
            os._exit(1)
        if x == 1:
            time.sleep(600)
        return {3: np.nan, 4: -np.inf}.get(x, np.array(x / (x - 2)))

    with pytest.warns(FitFailedWarning, match="3 of 7 calls failed"):
        result = run(fragile, {"x": Integer(0, 6)}, n_jobs=2, fit_timeout=2)
    assert (result.best_params, result.best_value) == ({"x": 6}, 1.5)


def test_a_time_budget_ends_the_search():
    assert 0 < len(run(n_iter=20_000, time_budget=0.5).to_frame()) < 20_000


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"space": {"c": (0, 1)}}, TypeError, r"cannot be called with the space's \['c'\]"),
        ({"function": lambda a, b: "low"}, TypeError, "must return a number"),
        ({"function": lambda a, b: 1 / 0}, ValueError, "(?s)None of the 25 calls.*ZeroDivisionError"),
        ({"function": lambda a, b: 1 / 0, "errors": "raise"}, ZeroDivisionError, "division"),
        ({"n_iter": 0}, ValueError, "n_iter"),
        ({"function": 3}, ValueError, "function"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        run(**arguments)
