"""What release 0.1.0 stored must open in every later one. Add files for a new format; never rewrite these."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeavePOut
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import parsearch
from parsearch.journal import fingerprint
from tests.cli.conftest import invoke, run

STORED = Path(__file__).parent
ROWS = np.arange(60)
X, y = np.column_stack([ROWS % 7, ROWS % 5]).astype(float), (ROWS % 7 + ROWS % 5 > 5).astype(int)


def restore(dump, journal):
    """Make the journal, and return what it says of its one section."""
    with closing(sqlite3.connect(journal)) as database:
        database.executescript(dump.read_text(encoding="utf-8"))
        return json.loads(database.execute("SELECT about FROM sections").fetchone()[0])


@pytest.mark.filterwarnings("ignore:(?s).*(fits failed|non-finite)")
def test_a_journal_opens_whole_and_none_of_its_scores_is_reused(tmp_path):
    restore(STORED / "journal.sql", tmp_path / "journal")
    old = parsearch.read_journal(tmp_path / "journal")
    means = old.groupby("candidate")["test_score"].mean()
    np.testing.assert_allclose(means, [48 / 60, 55 / 60, np.nan])
    assert "max_depth" in old["error"].dropna().iloc[0]
    tree, grid = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3, -1]}
    search = parsearch.GridSearchCV(tree, grid, cv=2, journal=tmp_path / "journal", n_jobs=1)
    with pytest.warns(UserWarning, match="none is reused"):
        assert search.fit(X, y).work_.resumed == 0
    assert search.fit(X, y).work_.resumed == 6
    pd.testing.assert_frame_equal(parsearch.read_journal(tmp_path / "journal")[:6], old)


@pytest.mark.parametrize(
    ("value", "digest"),
    [
        (pd.DataFrame({"a": [1.5, None], "b": pd.Categorical([2, 3])}), "27b8784bfda8f6c332bf272497abc8ff"),
        (sparse.csr_array(np.eye(2)), "100e87b082510c267086756a188474d5"),
        ({"w": (1, 1.0, True, None, "a"), "s": {2, 3}}, "fbc3cc3853ba9542949ac4e49ec5efad"),
        (LeavePOut(2), "6bfa5617daf98593ad5facc73021f1c6"),
    ],
)
def test_values_keep_their_fingerprints(monkeypatch, value, digest):
    monkeypatch.setattr(fingerprint, "full_release", lambda module: "any")
    if isinstance(value, pd.DataFrame):  # Their default types, and the classes' homes, changed in pandas 3.
        pytest.importorskip("pandas", minversion="3")
    assert fingerprint.fingerprint(value) == digest


def stored_model():
    """The run's model.joblib, fitted anew, since a pickle opens only in the scikit-learn that wrote it."""
    categories = make_pipeline(
        FunctionTransformer(pd.DataFrame.astype, kw_args={"dtype": "string"}),
        FunctionTransformer(pd.DataFrame.fillna, kw_args={"value": ""}),
        OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=100),
    )
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    branches = [("categories", categories, ["plan"]), ("numbers", numbers, ["spend"])]
    model = Pipeline([("prepare", ColumnTransformer(branches)), ("model", LogisticRegression())])
    table = pd.read_csv("customers.csv", sep=";", decimal=",")
    table = table.drop(pd.read_csv("run/holdout.csv")["row"] - 1)
    return model.fit(table[["plan", "spend"]], table["churn"])


@pytest.fixture
def about_the_run(tmp_path, monkeypatch):
    """A working folder with customers.csv, and its run in the folder run."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(STORED / "customers.csv", tmp_path)
    shutil.copytree(STORED / "run", "run", ignore=shutil.ignore_patterns("*.sql"))
    joblib.dump(stored_model(), "run/model.joblib")
    return restore(STORED / "run" / "journal.sql", "run/journal.sqlite")


def test_a_run_folder_gives_its_report(about_the_run):
    invoke("report", "run")
    page = Path("run/report.html").read_text(encoding="utf-8")
    for text in ("Predicting churn", "2 candidates on 2 folds", "Winner", "C=0.0249", "0.6250 to 1.0000"):
        assert text in page


def test_a_run_folder_gives_the_same_predictions(about_the_run):
    invoke("predict", "run", "customers.csv", "--proba", "--keep", "id", "--out", "new.csv")
    pd.testing.assert_frame_equal(pd.read_csv("new.csv"), pd.read_csv(STORED / "predictions.csv"), atol=1e-3)


def test_the_same_command_takes_up_its_run_folder(about_the_run):
    before = json.loads(Path("run/summary.json").read_text(encoding="utf-8"))
    after = run("customers.csv", "--target", "churn", "--model", "linear", "--n-iter", 2, "--out", "run")
    assert (after["cv_score"], after["holdout"]) == (before["cv_score"], before["holdout"])
    assert after["work"]["resumed"] == 0
