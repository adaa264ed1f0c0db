"""The command's last fit, and the figures that it gets on the holdout."""

import json
import os
import time

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.dummy import DummyClassifier
from sklearn.metrics import get_scorer

from parsearch.cli import main
from parsearch.metrics.resample_scorer import ResampleScorer
from parsearch.tables.examples import load_example


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("parsearch.cli.run.write_page", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    return lambda options: CliRunner().invoke(main, f"run {options} --out out".split())


@pytest.mark.parametrize(
    ("example", "scoring"),
    [("iris", "f1_macro"), ("iris", "neg_log_loss"), ("diabetes", "neg_mean_absolute_error")],
)
def test_the_score_and_each_resample_are_scikit_learns(example, scoring, run, tmp_path, monkeypatch):
    def figures():
        assert (
            run(f"--example {example} --scoring {scoring} --model linear --n-iter 1 --jobs 1").exit_code == 0
        )
        found = json.loads((tmp_path / "out/summary.json").read_text())["holdout"]
        return [found["score"], found["baseline"], *found["interval"]]

    summed = figures()
    held = pd.read_csv("out/holdout.csv")
    X = load_example(example).frame.iloc[held["row"] - 1].drop(columns="target")
    assert summed[0] == pytest.approx(get_scorer(scoring)(joblib.load("out/model.joblib"), X, held["actual"]))
    monkeypatch.setattr(ResampleScorer, "_sums", lambda *_: None)
    assert summed == pytest.approx(figures(), abs=1e-9)


def test_an_svm_can_win_when_the_first_row_is_held_out(run):
    assert run("--example wine --model svm --n-iter 1 --jobs 1").exit_code == 0
    assert 1 in pd.read_csv("out/holdout.csv")["row"].to_numpy()


class BreaksOnAllTrainingRows(DummyClassifier):
    """Iris has 120 training rows, of which a fold trains on 96."""

    def fit(self, X, y):
        if len(y) > 100:
            time.sleep(600) if self.constant == "hang" else os._exit(1)
        return super().fit(X, y)


@pytest.mark.parametrize("how", ["hang", "crash"])
def test_a_last_fit_that_hangs_or_crashes_is_an_error(how, run, tmp_path):
    model = {"estimator": f"{__name__}.BreaksOnAllTrainingRows", "params": {"constant": how}}
    (tmp_path / "config.json").write_text(json.dumps({"models": [model]}))
    result = run("--example iris --config config.json --jobs 2 --fit-timeout 2")
    assert result.exit_code == 1
    assert "failed in its final fit" in result.output


@pytest.mark.parametrize("split", ["--group who", "--time who --ignore who --refit-all"])
def test_calibration_does_not_learn_from_the_other_rows_of_a_group(split, run):
    """The label is a coin toss for each group, so nothing can be known of a new one."""
    random = np.random.default_rng(0)
    groups = np.arange(120).repeat(6)
    X = pd.DataFrame(random.normal(size=(120, 20))[groups] + random.normal(0, 0.01, (720, 20))).add_prefix(
        "x"
    )
    X.assign(who=groups, label=random.integers(2, size=120)[groups]).to_csv("rows.csv", index=False)
    assert run(f"rows.csv --target label {split} --model svm --n-iter 1 --jobs 1").exit_code == 0
    model, held = joblib.load("out/model.joblib"), pd.read_csv("out/holdout.csv")
    assert model.predict_proba(X.iloc[held["row"] - 1]).max(axis=1).mean() < 0.65
    model.fit(X[:60], np.arange(60) % 2)  # The saved model holds no folds of the old rows.
