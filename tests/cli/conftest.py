import json

import pytest
from click.testing import CliRunner

from parsearch.cli import main
from tests.tables.samples import customers


def invoke(*arguments, status=0):
    """Run the command in this process. An exception that would show a traceback fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert "Traceback" not in result.output
    return result


def run(*arguments):
    """Run a search in this process, and return its summary."""
    return json.loads(invoke("run", *arguments, "--jobs", 1, "--folds", 2, "--json").stdout)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder, but for small.csv."""
    monkeypatch.chdir(tmp_path)
    customers()[["age", "plan", "spend", "churn"]].to_csv("small.csv", index=False)
    return tmp_path


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a finished run on a table with every type of column, whose winner gives only margins."""
    folder = tmp_path_factory.mktemp("trained")
    customers().to_csv(folder / "customers.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    run(
        folder / "customers.csv",
        "--target",
        "churn",
        "--model",
        "svm",
        "--n-iter",
        3,
        "--out",
        folder / "run",
    )
    return folder / "run"
