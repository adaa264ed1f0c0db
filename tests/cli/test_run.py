import json
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import confusion_matrix, f1_score, get_scorer, roc_auc_score
from sklearn.model_selection import cross_val_score

from parsearch import GridSearchCV, read_journal
from parsearch._compat.sklearn import VERSION
from parsearch.automl.problem import Question, pose_problem
from parsearch.journal.store import JournalError
from parsearch.tables.reading import read_table
from tests.cli.conftest import invoke, run
from tests.tables.samples import customers

SMALL = ("small.csv", "--target", "churn")
QUICK = ("--model", "linear", "--n-iter", 2)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_run_prints_its_assumptions_and_writes_its_files(here):
    output = invoke("run", *SMALL, "--n-iter", 3, "--folds", 2, "--out", "run").stdout
    for text in ("encoding utf-8", "positive class is 'left'", "metric is accuracy", "at random", "Baseline"):
        assert text in output
    assert {"summary.json", "results.csv", "model.joblib", "report.html", "journal.sqlite"} < set(
        contents("run")
    )
    results, summary = pd.read_csv("run/results.csv"), json.loads(Path("run/summary.json").read_text())
    assert sorted(results["model"]) == ["boosting", "linear", "svm"]
    assert results["mean_score"].iloc[0] == pytest.approx(summary["cv_score"])
    assert summary["best_params"]["model"] == results["model"].iloc[0]
    assert summary["holdout"]["score"] > summary["holdout"]["baseline"]


@pytest.mark.parametrize(
    ("target", "scoring"),
    [
        ("churn", "accuracy"),
        ("churn", "roc_auc"),
        ("plan", "neg_log_loss"),
        ("spend", "neg_mean_absolute_error"),
    ],
)
def test_the_scores_are_scikit_learns_and_the_holdout_is_never_trained_on(here, target, scoring):
    summary = run("small.csv", "--target", target, "--scoring", scoring, *QUICK, "--out", "run")
    problem = pose_problem(read_table("small.csv"), Question(target, scoring=scoring, folds=2))
    model, split = joblib.load("run/model.joblib"), problem.split
    expected = cross_val_score(model, *problem.rows(split.train), cv=split.folds, scoring=scoring).mean()
    assert summary["cv_score"] == pytest.approx(expected)
    assert summary["holdout"]["score"] == pytest.approx(
        get_scorer(scoring)(model, *problem.rows(split.holdout))
    )
    low, high = summary["holdout"]["interval"] or (-np.inf, np.inf)
    assert low <= summary["holdout"]["score"] <= high
    assert model["prepare"].named_transformers_["numbers"][-1].n_samples_seen_ == len(split.train)
    assert pd.read_csv("run/holdout.csv")["row"].tolist() == list(split.holdout + 1)
    if scoring == "accuracy":
        dummy = DummyClassifier().fit(*problem.rows(split.train))
        assert summary["holdout"]["baseline"] == dummy.score(*problem.rows(split.holdout))


@pytest.mark.parametrize(("target", "label"), [("churn", "left"), ("churn", "stayed"), ("plan", "plus")])
def test_the_positive_label_decides_f1(here, target, label):
    holdout = run("small.csv", "-t", target, "--scoring", "f1", "--pos-label", label, *QUICK, "-o", "run")[
        "holdout"
    ]
    rows = pd.read_csv("run/holdout.csv")
    expected = f1_score(rows["actual"] == label, rows["predicted"] == label)
    assert holdout["score"] == holdout["metrics"]["f1"] == pytest.approx(expected)
    share = (rows["actual"].astype(str) == str(label)).mean()
    assert holdout["baseline"] == pytest.approx(2 * share / (1 + share))  # Of always saying that class.
    assert holdout["confusion_matrix"] == confusion_matrix(rows["actual"], rows["predicted"]).tolist()


def test_probabilities_added_to_a_margin_model_keep_its_classes_and_ranking(trained):
    model, rows = joblib.load(trained / "model.joblib"), read_table(trained.parent / "customers.csv").frame
    margins, prepared = model[-1].calibrated_classifiers_[0].estimator, model[0].transform(rows)
    assert ((model.predict(rows) == "stayed") == (margins.decision_function(prepared) > 0)).all()
    assert roc_auc_score(rows["churn"], model.predict_proba(rows)[:, 1]) > 0.9


def test_refit_all_trains_on_every_row_and_keeps_the_honest_score(here):
    plain, refitted = run(*SMALL, *QUICK), run(*SMALL, *QUICK, "--refit-all")
    assert plain["holdout"] == refitted["holdout"]
    model = joblib.load(Path(refitted["out"], "model.joblib"))
    assert model["prepare"].named_transformers_["numbers"][-1].n_samples_seen_ == 160


@pytest.mark.parametrize("search", [["--search", "grid"], ["--search", "bayes", "--n-iter", 4], ["--race"]])
def test_each_strategy_beats_the_baseline_on_an_example(here, search):
    summary = run("--example", "iris", "--model", "linear", "--model", "neighbours", *search)
    assert summary["holdout"]["score"] > 0.85
    assert summary["holdout"]["labels"] == ["setosa", "versicolor", "virginica"]


def test_the_same_run_resumes_even_from_a_resaved_file(here):
    first = run(*SMALL, *QUICK, "--out", "run")
    pd.read_csv("small.csv").to_csv("resaved.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    second = run("resaved.csv", *SMALL[1:], *QUICK, "--out", "run")
    assert (second["work"]["run"], second["work"]["resumed"]) == (0, 4)
    assert (first["cv_score"], first["holdout"]) == (second["cv_score"], second["holdout"])


def test_a_time_budget_that_allows_nothing_says_so(here):
    assert "--time-budget" in invoke("run", *SMALL, "--jobs", 1, "--time-budget", 1e-6, status=1).stderr


def test_a_different_run_never_overwrites(here):
    run(*SMALL, *QUICK, "--out", "run")
    before, same = contents("run"), ("run", *SMALL, *QUICK, "--folds", 2, "--out", "run")
    assert "scoring" in invoke(*same, "--scoring", "f1", status=2).stderr
    assert "seed" in invoke(*same, "--seed", 1, status=2).stderr
    customers(seed=1)[["age", "plan", "spend", "churn"]].to_csv("small.csv", index=False)
    assert "different run (it differs in data" in invoke(*same, status=2).stderr
    assert contents("run") == before


def test_someone_elses_files_are_not_overwritten(here):
    Path("results.csv").write_text("mine")
    assert "results.csv" in invoke("run", *SMALL, "--out", ".", status=2).stderr
    assert Path("results.csv").read_text() == "mine"


def test_an_interrupted_run_has_a_report_and_resumes(here):
    arguments = [*SMALL, "--model", "forest", "--n-iter", "8", "--out", "run"]
    command = [sys.executable, "-m", "parsearch", "run", *arguments, "--jobs", "1", "--folds", "2"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        stored = 0
        while not stored and process.poll() is None:
            time.sleep(0.02)
            with suppress(FileNotFoundError, JournalError, sqlite3.Error):
                stored = len(read_journal("run/journal.sqlite"))
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    assert (process.returncode, "Traceback" in message, "resumes" in message) == (130, False, True)
    assert "has not finished" in invoke("predict", "run", "small.csv", status=2).stderr
    invoke("report", "run")
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "has not finished" in page
    assert "Predicting churn" in page
    assert stored <= run(*arguments)["work"]["resumed"] < 16


@pytest.mark.parametrize("target", ["churn", "spend"])
def test_the_report_can_be_written_again_from_the_folder(here, target):
    run("small.csv", "--target", target, "--model", "linear", "--model", "svm", "--n-iter", 5, "--out", "run")
    invoke("report", "run", "--out", "again.html")
    # The plots hold generated ids, which differ.
    again, first = (
        re.sub(rb'base64,[^"]*', b"", Path(name).read_bytes()) for name in ("again.html", "run/report.html")
    )
    assert again == first
    invoke("report", "run/journal.sqlite", "--out", "bare.html")
    assert "5 candidates on 2 folds" in Path("bare.html").read_text(encoding="utf-8")
    assert "would replace" in invoke("report", "run", "--out", "run/summary.json", status=2).stderr


def test_a_folder_from_a_later_release_is_refused(here, trained):
    shutil.copytree(trained, "run")
    Path("run/run.json").write_text('{"format": 2}')
    assert "later release" in invoke("report", "run", status=2).stderr


def test_a_run_uses_the_scheduler_that_it_is_given(here, client):
    invoke("run", *SMALL, *QUICK, "--scheduler", client.scheduler.address, "--out", "run")
    workers = read_journal("run/journal.sqlite")["worker"]
    assert workers.map(lambda worker: any(address in worker for address in client.nthreads())).all()


CONFIG = """
data: ../small.csv
target: churn
n-iter: 6
models:
  - linear
  - name: boosted stumps
    estimator: sklearn.ensemble.AdaBoostClassifier
    params: {n_estimators: 5, estimator: {estimator: sklearn.tree.DecisionTreeClassifier}}
    prepare: filled
    space:
      learning_rate: {low: 1e-2, high: 1, log: true}
      estimator__max_depth: [2, -1]
"""


def test_a_config_file_names_any_estimator_and_a_bad_value_costs_only_its_own_fits(here):
    Path("setup").mkdir()
    Path("setup/run.yaml").write_text(CONFIG)
    summary = run("--config", "setup/run.yaml", "--n-iter", 8, "--out", "run")
    results = pd.read_csv("run/results.csv")
    own = results[results["model"] == "boosted stumps"]
    assert len(results) == 8
    assert own["param_learning_rate"].between(0.01, 1).all()
    assert ((own["status"] == "failed") == (own["param_estimator__max_depth"] == -1)).all()
    assert own["error"].dropna().str.contains("max_depth").all()
    assert summary["work"]["failed"] == 2 * (own["status"] == "failed").sum() > 0


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("targt: churn", "Did you mean 'target'"),
        ("folds: many", "at folds: Input should be a valid integer"),
        ("pos_label: yes", "put it in quotes"),
        ("models: [", "Cannot read the config file"),
        ("- a", "must hold settings"),
        ("models: [{estimator: nowhere.Model}]", "Cannot import"),
        ("models: [{estimator: os.mkdir, params: {path: made}}]", "not a scikit-learn estimator"),
        ("models: [{estimator: sklearn.svm.SVR}]", "not a model for classification"),
        ("models: [{estimator: sklearn.svm.SVC, params: {c: 1}}]", "unexpected keyword argument 'c'"),
        ("models: [{estimator: sklearn.svm.SVC, space: {gama: [1]}}]", "Did you mean 'gamma'"),
        (
            "models: [{estimator: sklearn.svm.SVC, space: {C: []}}]",
            "models.0.space.C: List should have at least 1",
        ),
        ("models: [{estimator: sklearn.svm.SVC, space: {C: {low: 0, high: 1, log: true}}}]", "above 0"),
    ],
)
def test_a_mistake_in_a_config_file_names_its_cause(here, config, message):
    Path("run.yaml").write_text(config)
    assert message in invoke("run", *SMALL, "--config", "run.yaml", status=2).stderr
    assert sorted(contents(".")) == ["run.yaml", "small.csv"]


def test_a_run_with_no_winner_says_why_and_leaves_its_folder_free(here):
    Path("run.toml").write_text('[[models]]\nestimator = "sklearn.svm.SVC"\nspace = {C = [-1]}')
    message = invoke("run", *SMALL, "--config", "run.toml", "--jobs", 1, "--out", "run", status=1).stderr
    assert "'C' parameter" in message
    run(*SMALL, *QUICK, "--out", "run")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give either a table"),
        (["small.csv"], "--target. The columns are 'age', 'plan'"),
        (["absent.csv", "-t", "a"], "Cannot read absent.csv"),
        ([".", "-t", "a"], "Is a directory"),
        (["small.csv", "-t", "chrun"], "Did you mean 'churn'"),
        (["--example", "irs"], "Did you mean 'iris'"),
        ([*SMALL, "--model", "forrest"], "Did you mean 'forest'"),
        ([*SMALL, "--n-iter", 10**9], "--n-iter: Input should be less than or equal to 100000"),
        ([*SMALL, "--search", "grid", "--n-iter", 3], "takes no --n-iter"),
        ([*SMALL, "--holdout", 20], "--holdout"),
        ([*SMALL, "--type", "age"], "COLUMN=TYPE"),
        ([*SMALL, "--type", "plan=number"], "is not a number"),
        ([*SMALL, "--encoding", "klingon"], "with --encoding"),
        ([*SMALL, "--out", "small.csv"], "is a file"),
        ([*SMALL, "--workers", "4"], "need --kubernetes"),
        ([*SMALL, "--kubernetes", "image", "--scheduler", "address"], "only one"),
    ],
)
def test_a_mistake_in_the_command_names_its_cause(here, arguments, message):
    assert message in invoke("run", *arguments, status=2).stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "parsearch", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("| ")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "dask", "pydantic", "matplotlib", "rich"}
    assert all(name in done.stdout for name in ("run", "predict", "report", "inspect", "doctor"))


def test_a_journals_report_keeps_apart_candidates_that_read_alike(here):
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2
    GridSearchCV(DummyClassifier(), {"strategy": ["prior"] * 3}, journal="journal", n_jobs=1).fit(X, y)
    invoke("report", "journal")
    assert "3 candidates on 5 folds" in Path("journal.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("version", [(1, 7), VERSION])
def test_giving_the_winner_probabilities_keeps_its_class_weights(here, monkeypatch, version):
    monkeypatch.setattr("parsearch.automl.calibration.VERSION", version)
    random = np.random.default_rng(0)
    rare = random.random(600) < 0.08
    pd.DataFrame({"size": random.normal(1.5 * rare), "rare": rare}).to_csv("rare.csv", index=False)
    summary = run("rare.csv", "--target", "rare", "--model", "svm", "--n-iter", 1)
    assert summary["best_params"]["class_weight"] == "balanced"
    assert summary["holdout"]["metrics"]["recall"] > 0.5


def test_parameters_may_be_lists_and_mappings(here):
    layers = {"estimator": "sklearn.neural_network.MLPClassifier", "params": {"max_iter": 5}}
    weighted = {"estimator": "sklearn.svm.SVC", "space": {"class_weight": [{"left": 2}, None]}}
    models = [layers | {"space": {"hidden_layer_sizes": [[3], [3, 2]]}}, weighted]
    Path("config.json").write_text(json.dumps({"models": models, "search": "grid"}))
    run(*SMALL, "--config", "config.json", "--out", "run")
    results = pd.read_csv("run/results.csv")
    assert set(results["param_hidden_layer_sizes"].dropna()) == {"[3]", "[3, 2]"}
    assert (results["status"] == "complete").sum() == 4
    invoke("report", "run")
