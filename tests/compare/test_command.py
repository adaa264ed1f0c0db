import json

import pandas as pd
import pytest

from parsearch.cli import compare
from parsearch.compare.runner import ComparisonRunner
from parsearch.compare.searches import SEARCHES
from tests.cli.conftest import here, invoke, run  # noqa: F401

pytestmark = pytest.mark.usefixtures("here")

TABLE = ("small.csv", "--target", "churn", "--model", "linear", "--n-iter", 4)
COMMAND = ("compare", *TABLE, "--jobs", 1, "--folds", 2, "--out", "out")


def test_it_compares_the_searches_that_run_would_make():
    summary = json.loads(invoke(*COMMAND, "--seeds", 1, "--json").stdout)
    rows = {row["search"]: row for row in summary["searches"]}
    assert tuple(rows) == SEARCHES == compare._SEARCHES
    assert not any(row["failed"] for row in rows.values())
    for search in ("random", "bayes"):
        alone = run(*TABLE, "--search", search)
        assert rows[search]["cv_score"] == pytest.approx(alone["cv_score"])
        assert rows[search]["held_out_score"] == pytest.approx(alone["holdout"]["score"])
    assert pd.read_csv("out/comparison.csv").search.tolist() == list(SEARCHES)
    assert pd.read_csv("out/leaders.csv").params.str.startswith("model=linear").all()
    with open("out/comparison.png", "rb") as image:
        assert image.read(4) == b"\x89PNG"


def test_an_interrupted_comparison_resumes(monkeypatch):
    timed, seeds = ComparisonRunner._timed, []

    def interrupted(self, name, seed, search):
        seeds.append(seed)
        if len(seeds) == 2:
            raise KeyboardInterrupt
        return timed(self, name, seed, search)

    monkeypatch.setattr(ComparisonRunner, "_timed", interrupted)
    command = (*COMMAND, "--search", "random", "--seeds", 2)
    invoke(*command, status=130)
    output = invoke(*command).stdout
    assert seeds == [0, 1, 1]
    assert "Resuming" in output and "Medians of 2 seeds" in output
    assert "another time_budget" in invoke(*command, "--time-budget", 50, status=2).stderr
    assert "another n_iter" in invoke(*command, "--n-iter", 5, status=2).stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("leaders.csv", "mine", "would replace"), ("comparison.json", '{"format": 1}', "damaged")],
)
def test_files_that_are_not_a_comparison_are_left_alone(tmp_path, name, content, message):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text(content)
    assert message in invoke(*COMMAND, status=2).stderr
    assert (tmp_path / "out" / name).read_text() == content
