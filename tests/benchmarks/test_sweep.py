"""The sweep notices wrong answers and slow cells."""

import pytest

pytest.importorskip("optuna")

from benchmarks.sweep.cases import CASES, Case, Side
from benchmarks.sweep.run import report, time_cell

SIDES = [Side(True, {"n_jobs": 1}), Side(False, {"n_jobs": 1})]


@pytest.mark.parametrize("ours", [[1, 2.1], [1, float("nan")], [1]])
def test_a_different_answer_fails_its_cell(ours):
    case = Case(lambda side, X, y: lambda: ours if side.ours else [1, 2], lambda rows: (None, None))
    assert not time_cell(case, 1, SIDES, "inline", seconds=0)["agree"]


def test_a_real_cell_agrees_and_is_reported():
    cell = time_cell(CASES["cross_val_score"], 50, SIDES, "inline", seconds=0)
    assert cell["agree"] and len(cell["ours"]) == len(cell["theirs"]) == 2
    cell |= {"case": "cross_val_score", "size": "small", "ours": [3, 5, 90], "theirs": [2, 4, 4]}
    text = report([cell | {"interface": "inline"}, cell | {"interface": "client", "agree": False}])
    assert "**1.25** of 4 s" in text and "DIFFERS" in text
