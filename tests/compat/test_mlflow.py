"""MLflow's autologging changes scikit-learn's classes for good, so it gets a process of its own."""

import json
import os
import subprocess
import sys

import pytest

SCRIPT = """
import json, mlflow
from sklearn import ensemble, model_selection
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier
import parsearch

X, y = load_iris(return_X_y=True)
tree, grid, logged = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3]}, {}

def record(name, work):
    experiment = mlflow.set_experiment(name).experiment_id
    work()
    client = mlflow.MlflowClient()
    logged[name] = [
        {
            "params": run.data.params,
            "metrics": {key: value for key, value in run.data.metrics.items() if "time" not in key},
            "files": sorted(file.path for file in client.list_artifacts(run.info.run_id)),
            "status": run.info.status,
        }
        for run in client.search_runs([experiment], order_by=["params.max_depth"])
    ]

def search(library, **options):
    library.GridSearchCV(tree, grid, cv=2, scoring="f1_macro", **options).fit(X, y).score(X, y)

mlflow.sklearn.autolog(log_models=False, max_tuning_runs=2, silent=True)
record("theirs", lambda: search(model_selection))
record("inline", lambda: search(parsearch, n_jobs=1))
record("workers", lambda: search(parsearch, n_jobs=2))
record("folds", lambda: [parsearch.cross_val_score(tree, X, y, cv=2, n_jobs=n) for n in (1, 2)])
record("bayes", lambda: parsearch.BayesSearchCV(tree, grid, cv=2, n_jobs=1).fit(X, y))
record("bagging", lambda: parsearch.BaggingClassifier(n_estimators=2, n_jobs=1).fit(X, y))
mlflow.sklearn.autolog(disable=True)
record("off", lambda: search(parsearch, n_jobs=1))
with open("logged.json", "w") as file:
    json.dump(logged, file)
"""


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    settings = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_TRACKING_URI": (folder / "runs").as_uri(),
    }
    command = [sys.executable, "-c", SCRIPT]
    done = subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads((folder / "logged.json").read_text())


@pytest.mark.parametrize("name", ["inline", "workers"])
def test_a_grid_search_logs_what_scikit_learns_does(logged, name):
    assert len(logged["theirs"]) == 3
    for ours, theirs in zip(logged[name], logged["theirs"], strict=True):
        assert ours["metrics"] == pytest.approx(theirs["metrics"])
        assert (ours["files"], ours["status"]) == (theirs["files"], theirs["status"])
        assert (ours["params"] | {"n_jobs": ""}).items() >= (theirs["params"] | {"n_jobs": ""}).items()


def test_other_estimators_log_one_run_and_inner_fits_none(logged):
    (bayes,), (bagging,) = logged["bayes"], logged["bagging"]
    assert bayes["params"]["best_max_depth"] in ("2", "3") and bayes["metrics"]["best_cv_score"] > 0.9
    assert bagging["params"]["n_estimators"] == "2"
    assert logged["folds"] == logged["off"] == []
