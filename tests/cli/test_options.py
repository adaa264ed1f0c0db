"""Extending a run, weights, a holdout of one's own, and the boosting libraries."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import f1_score, r2_score

from parsearch.automl.problem import Question, pose_problem
from parsearch.tables.reading import read_table
from tests.cli.conftest import invoke, run
from tests.tables.samples import customers

SMALL = ("small.csv", "--target", "churn")
QUICK = ("--model", "linear", "--n-iter", 1, "--out", "run")
COLUMNS = ["age", "plan", "spend", "churn"]


@pytest.fixture(autouse=True)
def no_page(monkeypatch):
    monkeypatch.setattr("parsearch.cli.run.write_page", lambda *_: None)


@pytest.mark.parametrize("out", [("--out", "run"), ()])
def test_a_finished_run_is_extended_and_its_looks_at_the_holdout_are_counted(here, out):
    def extend(*options):
        summary = run(*SMALL, "--model", "linear", *options, *out)
        return summary["candidates"], summary["work"]["resumed"], summary["holdout_looks"]

    assert extend("--n-iter", 1) == (1, 0, 1)
    assert extend("--n-iter", 3) == (3, 2, 2)
    # The further model comes first, and takes no candidate from the earlier one.
    summary = run(*SMALL, "--model", "svm", "--model", "linear", "--n-iter", 3, *out)
    results = pd.read_csv(Path(summary["out"], "results.csv"))
    assert (results["model"] == "linear").sum() == 3 < len(results)
    assert summary["work"]["resumed"] == 6
    assert any("looked at 3 times" in note for note in summary["notes"])
    assert extend("--model", "svm", "--n-iter", 3, "--refit-all")[:2] == (len(results), 2 * len(results))


@pytest.mark.parametrize("size", [("--n-iter", 2), ()])
def test_a_smaller_search_does_not_replace_a_larger(here, size):
    run(*SMALL, "--model", "linear", *size, "--out", "run")
    same = ("run", *SMALL, "--folds", 2, "--out", "run")
    assert "differs in n_iter" in invoke(*same, "--model", "linear", "--n-iter", 1, status=2).stderr
    assert "differs in models" in invoke(*same, "--model", "svm", *size, status=2).stderr


@pytest.mark.parametrize(("target", "scoring"), [("spend", "r2"), ("churn", "f1")])
def test_weights_reach_the_fits_and_the_scores(here, target, scoring):
    frame = customers()[["age", "member", target]].assign(
        w=np.random.default_rng(0).exponential(size=160) ** 2
    )
    frame.to_csv("t.csv", index=False)
    summary = run("t.csv", "--target", target, "--scoring", scoring, "--weight", "w", *QUICK)
    problem = pose_problem(read_table("t.csv"), Question(target, weight="w", folds=2))
    model, split, weights = joblib.load("run/model.joblib"), problem.split, frame["w"].to_numpy()

    def score(train, test):
        fitted = clone(model).fit(*problem.rows(train), model__sample_weight=weights[train])
        X, y = problem.rows(test)
        if scoring == "r2":
            return r2_score(y, fitted.predict(X), sample_weight=weights[test])
        return f1_score(y, fitted.predict(X), pos_label="left", sample_weight=weights[test])

    assert list(summary["features"]) == ["age", "member"]
    assert summary["cv_score"] == pytest.approx(
        np.mean([score(split.train[a], split.train[b]) for a, b in split.folds])
    )
    expected = pytest.approx(score(split.train, split.holdout))
    assert summary["holdout"]["score"] == summary["holdout"]["metrics"][scoring] == expected


@pytest.mark.parametrize("model", ["neighbours", "adaboost"])
def test_a_model_that_cannot_be_given_weights_is_refused(here, model):
    assert (
        "cannot be given weights"
        in invoke("run", *SMALL, "--weight", "spend", "--model", model, status=2).stderr
    )


def test_a_table_of_ones_own_is_the_holdout(here):
    test = customers(50, seed=1)[COLUMNS]
    test.assign(churn=test["churn"].str.upper()).iloc[:, ::-1].to_csv("test.csv", index=False, sep=";")
    summary = run(*SMALL, "--test", "test.csv", *QUICK)
    assert (summary["trained_on_rows"], summary["holdout"]["rows"]) == (160, 50)
    assert summary["holdout"]["score"] == joblib.load("run/model.joblib").score(test, test["churn"])
    assert pd.read_csv("run/holdout.csv")["row"].tolist() == list(range(1, 51))
    test.drop(columns="churn").to_csv("bare.csv", index=False)
    assert (
        "bare.csv: The table lacks the target" in invoke("run", *SMALL, "--test", "bare.csv", status=2).stderr
    )
    assert any(
        "100% of its rows are training" in note
        for note in run(*SMALL, "--test", "small.csv", *QUICK[:4])["notes"]
    )


def test_the_search_fits_samples_and_the_winner_every_training_row(here):
    customers(600)[COLUMNS].to_csv("t.csv", index=False)
    sampled, whole = (run("t.csv", "-t", "spend", *QUICK[:4], *more) for more in (("--search-rows", 100), ()))
    assert any("samples of 100 rows" in note for note in sampled["notes"])
    assert sampled["cv_score"] != whole["cv_score"] and sampled["holdout"] == whole["holdout"]


def test_the_last_fit_of_a_default_run_is_bounded_too(here, monkeypatch):
    monkeypatch.setattr("parsearch.cli.tuning.searching._BOOSTED_CELLS", 300)
    monkeypatch.setattr("parsearch.cli.tuning.searching._MIN_ROWS", 50)
    summary = run("small.csv", "-t", "spend", "--n-iter", 1)
    assert (summary["best_model"], summary["trained_on_rows"]) == ("boosting", 100)
    assert any("fitted on 100 of the rows" in note for note in summary["notes"])


@pytest.mark.parametrize(
    ("estimator", "params", "space"),
    [
        ("xgboost.XGBClassifier", {"n_estimators": 8}, {"max_depth": [1, 3]}),
        ("lightgbm.LGBMClassifier", {"n_estimators": 8}, {"min_data_in_leaf": [2, 60]}),
        ("catboost.CatBoostClassifier", {"iterations": 8}, {"depth": [1, 4]}),
    ],
)
def test_the_boosting_libraries_take_word_labels_and_their_own_parameters(here, estimator, params, space):
    pytest.importorskip(estimator.partition(".")[0])
    frame = customers()[["spend", "plan"]].assign(y=lambda f: f["plan"].where(f["spend"] > 150, "low"))
    frame.to_csv("t.csv", index=False)
    models = [{"estimator": estimator, "params": params, "space": space, "prepare": "trees"}]
    Path("config.json").write_text(json.dumps({"models": models, "search": "grid"}))
    summary = run("t.csv", "-t", "y", "--config", "config.json", "--out", "run")
    assert pd.read_csv("run/results.csv")["mean_score"].nunique() == 2
    predicted = invoke("predict", "run", "t.csv").stdout.split()[1:]
    assert min(summary["holdout"]["score"], (frame["y"] == predicted).mean()) > 0.8
    assert not Path("catboost_info").exists()
    models[0]["space"] = {"learning_rat": [0.1]}
    Path("config.json").write_text(json.dumps({"models": models}))
    assert "'learning_rate'?" in invoke("run", "t.csv", "-t", "y", "--config", "config.json", status=2).stderr
