import io
import json
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from parsearch.tables.reading import read_table
from tests.cli.conftest import invoke, run
from tests.tables.samples import customers

QUICK = ("--model", "linear", "--n-iter", 1, "--out", "run")


def predict(folder, data, *options):
    return pd.read_csv(io.StringIO(invoke("predict", folder, data, *options).stdout))


@pytest.fixture(scope="module")
def expected(trained):
    """What the saved model gives for the table that it was trained on."""
    model, rows = joblib.load(trained / "model.joblib"), read_table(trained.parent / "customers.csv").frame
    return model.predict(rows).tolist(), model.predict_proba(rows)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("reversed.csv", lambda frame, path: frame.iloc[:, ::-1].to_csv(path, index=False)),
        ("upper.tsv", lambda frame, path: frame.rename(columns=str.upper).to_csv(path, sep="\t")),
        ("extra.csv", lambda frame, path: frame.assign(other="01/02/2024").to_csv(path, index=False)),
        ("new.xlsx", lambda frame, path: frame.to_excel(path, index=False)),
        ("new.parquet", lambda frame, path: frame.to_parquet(path)),
    ],
)
def test_predictions_do_not_depend_on_how_the_new_table_is_saved(here, trained, expected, name, save):
    save(customers().drop(columns="churn"), name)
    table = predict(trained, name, "--probabilities", "--keep", "customer_id")
    assert list(table.columns.str.lower()) == [
        "customer_id",
        "prediction",
        "probability_left",
        "probability_stayed",
    ]
    assert table["prediction"].tolist() == expected[0]
    np.testing.assert_allclose(table.iloc[:, 2:], expected[1])


def test_one_row_is_read_as_the_training_table_was(here, trained, expected):
    joined = customers()["joined"]
    row = int(np.flatnonzero((joined.dt.day < 13) & (joined.dt.day != joined.dt.month))[0])
    customers()[row : row + 1].to_csv("one.csv", index=False, date_format="%d/%m/%Y")
    np.testing.assert_allclose(predict(trained, "one.csv", "--proba").iloc[0, 1:].tolist(), expected[1][row])


def test_a_row_with_nothing_but_its_key_is_predicted(here, trained):
    Path("bare.csv").write_text(",".join(customers().columns) + "\nC1,,,,,,,\n")
    assert predict(trained, "bare.csv")["prediction"].tolist() in (["left"], ["stayed"])


def test_a_table_with_no_header_may_come_with_or_without_its_target(here):
    frame = customers()[["age", "churn", "plan", "spend"]]
    frame.to_csv("train.data", header=False, index=False, na_rep="?")
    frame.drop(columns="churn").to_csv("new.data", header=False, index=False)
    run("train.data", "--target", 2, *QUICK)
    assert len(predict("run", "new.data")) == 160
    assert predict("run", "new.data").equals(predict("run", "train.data"))


@pytest.mark.parametrize(
    ("labels", "written"),
    [
        (("-1", "1"), ("-1", "1")),
        (("007", "010"), ("007", "010")),
        (("-0.5", "2"), ("-0.5", "2")),
        (("-", "+"), ("-", "+")),
        (("=1+1", "@SUM(A1)"), ("'=1+1", "'@SUM(A1)")),
        (("-2+cmd", "[bold]ü"), ("'-2+cmd", "[bold]ü")),
    ],
)
def test_labels_come_back_as_they_were_but_never_as_formulas(here, labels, written):
    pd.DataFrame({"=x": [0.1, 0.2, 9.1, 9.2] * 10, "y": np.tile(np.repeat(labels, 2), 10)}).to_csv(
        "t.csv", index=False
    )
    run("t.csv", "--target", "y", *QUICK)
    invoke("predict", "run", "t.csv", "--keep", "=x", "--out", "out.csv")
    lines = Path("out.csv").read_text(encoding="utf-8").splitlines()
    assert lines[:4] == ["'=x,prediction", f"0.1,{written[0]}", f"0.2,{written[0]}", f"9.1,{written[1]}"]
    assert set(pd.read_csv("run/holdout.csv", dtype=str)["actual"]) == set(written)
    invoke("predict", "run", "t.csv", "--out", "out.parquet")
    stored = pd.read_parquet("out.parquet")["prediction"]
    assert set(stored) == set(map(float, labels) if labels[0] in ("-1", "-0.5") else labels)


def test_each_input_row_has_an_output_row_and_kept_cells_are_as_typed(here):
    rates = np.linspace(1, 30, 40).round(1)
    pd.DataFrame({"rate": [f"{rate}%" for rate in rates], "y": (rates > 15) * 2}).to_csv("t.csv", index=False)
    run("t.csv", "--target", "y", *QUICK)
    Path("new.csv").write_text("key,rate\nNA,2%\n,\n1.50,28.0%\n\n007,3%\n\n")
    lines = invoke("predict", "run", "new.csv", "--keep", "key", "--keep", "rate").stdout.splitlines()
    assert lines == ["key,rate,prediction", "NA,2%,0", ",,", "1.50,28.0%,2", ",,", "007,3%,0"]


def test_a_guessed_encoding_reaches_no_prediction_unless_the_categories_bear_it_out(here):
    frame = pd.DataFrame({"city": ["Zürich", "Москва"] * 15, "y": ["west", "east"] * 15})
    frame.to_csv("t.csv", index=False)
    run("t.csv", "--target", "y", *QUICK)
    frame[::2].to_csv("west.csv", index=False, encoding="cp1252")
    frame[1::2].to_csv("east.csv", index=False, encoding="cp1251")
    assert set(predict("run", "west.csv")["prediction"]) == {"west"}
    assert "--encoding" in invoke("predict", "run", "west.csv", "--keep", "city", status=2).stderr
    assert "--encoding" in invoke("predict", "run", "east.csv", status=2).stderr
    assert set(predict("run", "east.csv", "--encoding", "cp1251")["prediction"]) == {"east"}


def test_a_boolean_target_comes_back_as_booleans(here):
    customers()[["spend"]].assign(old=lambda frame: frame["spend"] > 150).to_parquet("t.parquet")
    run("t.parquet", "--target", "old", *QUICK)
    invoke("predict", "run", "t.parquet", "--out", "out.parquet")
    assert (pd.read_parquet("out.parquet")["prediction"] == pd.read_parquet("t.parquet")["old"]).mean() > 0.9


def test_a_column_that_is_empty_or_far_outside_its_range_is_named(here, trained):
    customers(seed=1).to_csv("usual.csv", index=False)
    assert "Check" not in invoke("predict", trained, "usual.csv").stderr
    odd = customers().assign(spend=lambda frame: frame["spend"] * 100, plan=None, joined="1970-01-01")
    odd.to_csv("odd.csv", index=False)
    said = invoke("predict", trained, "odd.csv").stderr
    assert all(text in said for text in ("'spend': far outside", "'joined': far outside", "'plan': empty"))


def test_a_mistake_names_its_cause_and_loses_nothing(here, trained):
    assert (
        "lacks 3 columns that the model needs: 'member'"
        in invoke("predict", trained, "small.csv", status=2).stderr
    )
    assert "no run.json" in invoke("predict", ".", "small.csv", status=2).stderr
    before = Path("small.csv").read_bytes()
    assert "would replace" in invoke("predict", trained, "small.csv", "--out", "small.csv", status=2).stderr
    assert Path("small.csv").read_bytes() == before
    customers().assign(age="old").to_csv("words.csv", index=False)
    assert "'old' is not a number" in invoke("predict", trained, "words.csv", status=2).stderr


WITHOUT_PARSEARCH = """
import json, sys
class Absent:
    def find_spec(name, path, target=None):
        if name in ("parsearch", "dask", "distributed", "pyarrow"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
import joblib, pandas
rows = pandas.read_csv(sys.argv[2], sep=";", decimal=",")
print(json.dumps(joblib.load(sys.argv[1]).predict(rows).tolist()))
"""


def test_the_model_predicts_where_parsearch_cannot_be_imported(trained, expected):
    command = [
        sys.executable,
        "-c",
        WITHOUT_PARSEARCH,
        trained / "model.joblib",
        trained.parent / "customers.csv",
    ]
    assert json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout) == expected[0]
    libraries = json.loads((trained / "summary.json").read_text())["libraries"]
    assert set(libraries) == {"scikit-learn", "numpy", "scipy", "pandas", "joblib", "skrub"}


def test_inspect_gives_each_columns_type_and_missing_count(trained):
    found = json.loads(invoke("inspect", trained.parent / "customers.csv", "--json").stdout)
    assert (found["rows"], found["separator"], found["encoding"]) == (160, ";", "utf-8")
    assert found["columns"][1:6] == [
        {"name": "age", "type": "number", "missing": 10},
        {"name": "plan", "type": "category", "missing": 0},
        {"name": "member", "type": "category", "missing": 0},
        {"name": "joined", "type": "date", "missing": 0},
        {"name": "remark", "type": "text", "missing": 7},
    ]


def test_names_and_labels_cannot_drive_the_terminal(here):
    labels = ["\x1b[2J[/red]", ":smile:"]
    pd.DataFrame({"[b]\x1b]0;x\x07": [0.5, 9.5] * 15, "y": labels * 15}).to_csv("t.csv", index=False)
    output = invoke("inspect", "t.csv").output + invoke("run", "t.csv", "-t", "y", "--jobs", 1, *QUICK).output
    assert not set("\x1b\x07") & set(output)
    assert all(text in output for text in (r"[b]\x1b]0;x\x07", r"\x1b[2J[/red]", ":smile:"))


def test_the_destination_keeps_its_link_and_its_permissions(here, trained):
    data, private = trained.parent / "customers.csv", Path("private.csv")
    private.touch(0o600)
    Path("link.csv").symlink_to(private)
    for name in ("link.csv", "private.csv"):
        private.write_text("")
        invoke("predict", trained, data, "--out", name)
        assert len(pd.read_csv(private)) == len(customers())
        assert Path("link.csv").is_symlink() and private.stat().st_mode & 0o777 == 0o600
