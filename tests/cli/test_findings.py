"""What a run says of its winner: the verdicts, the columns that matter and where it fails."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance

from tests.cli.conftest import run

QUICK = ("--model", "linear", "--n-iter", 1, "--out", "run")
SITE = "<i>site</i>"


def test_a_regression_is_explained_in_the_targets_units(here):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1500, 3)), columns=["weak", "none", "strong"])
    X[SITE] = random.choice(["<b>north", "south", "east", "west"], 1500)
    y = 30 * X["strong"] + 10 * X["weak"] + random.normal(size=1500) * np.where(X[SITE] == "<b>north", 9, 1)
    X.assign(y=y).to_csv("t.csv", index=False)
    summary = run("t.csv", "--target", "y", *QUICK)
    held, verdicts = pd.read_csv("run/holdout.csv"), summary["verdicts"]
    errors, rows = (held["actual"] - held["predicted"]).abs(), X.iloc[held["row"] - 1]
    assert f"misses 'y' by {errors.mean():.3g} on average" in verdicts["quality"]
    assert summary["beats_baseline"] and set(verdicts.values()) <= set(summary["notes"])

    expected = permutation_importance(joblib.load("run/model.joblib"), rows, held["actual"], random_state=0)
    drops = {each["column"]: each["drop"] for each in summary["importance"]}
    assert list(drops)[:2] == ["strong", "weak"]
    assert [drops[name] for name in X] == pytest.approx(expected.importances_mean, rel=0.15, abs=0.005)

    north = (rows[SITE] == "<b>north").to_numpy()
    figures = {"rows": north.sum(), "error": errors[north].mean(), "error_elsewhere": errors[~north].mean()}
    assert summary["segments"] == [pytest.approx({"column": SITE, "values": "<b>north", **figures})]
    assert [row["row"] for row in summary["worst_rows"]] == held["row"][errors.nlargest(5).index].tolist()

    page = Path("run/report.html").read_text(encoding="utf-8")
    parts = ("verdicts", "importance", "segments", "worst-rows", "predictions", "leaderboard")
    places = [page.index(f'id="{part}"') for part in parts]
    assert places == sorted(places)
    assert "&lt;b&gt;north" in page and "<b>north" not in page and SITE not in page


def test_a_model_that_knows_nothing_is_called_so_everywhere(here):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=300)})
    X.assign(y=random.choice(["no", "no", "yes"], 300)).to_csv("t.csv", index=False)
    summary, words = run("t.csv", "--target", "y", *QUICK), "not clearly better than the baseline"
    assert not summary["beats_baseline"] and any(words in note for note in summary["notes"])
    assert words in Path("run/report.html").read_text(encoding="utf-8")
    held = pd.read_csv("run/holdout.csv")
    expected = joblib.load("run/model.joblib").predict_proba(X.iloc[held["row"] - 1])
    np.testing.assert_allclose(held[["probability_no", "probability_yes"]], expected)
