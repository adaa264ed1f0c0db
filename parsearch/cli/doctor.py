"""The ``doctor`` command."""

import json
from dataclasses import asdict
from typing import Any

import click

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@click.argument("address", required=False)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=10,
    show_default=True,
    help="Seconds to wait for the scheduler, and then for a worker.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def doctor(address: str | None, timeout: float, as_json: bool) -> None:
    """Check that a Dask cluster can run a search.

    ADDRESS is the scheduler's. Without it, DASK_SCHEDULER_ADDRESS is checked, or else this machine.
    The exit code is 1 if a check fails.
    """
    from parsearch.executors.dask.doctor import examine

    findings = []
    for finding in examine(address, timeout, _small_search):
        findings.append(finding)
        if not as_json:
            status = click.style(f"{finding.status:<8}", fg=_COLOURS[finding.status])
            click.echo(f"{status}{finding.check:<10}{finding.detail}")
    if as_json:
        click.echo(json.dumps([asdict(finding) for finding in findings], indent=2))
    if any(finding.status == "failed" for finding in findings):
        raise SystemExit(1)


def _small_search(client: Any) -> None:
    from sklearn import datasets, model_selection, tree

    from parsearch import GridSearchCV

    X, y = datasets.load_iris(return_X_y=True)
    arguments = (tree.DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3]})
    ours = GridSearchCV(*arguments, error_score="raise", client=client, progress=False).fit(X, y)
    theirs = model_selection.GridSearchCV(*arguments).fit(X, y)
    if list(ours.cv_results_["mean_test_score"]) != list(theirs.cv_results_["mean_test_score"]):
        raise RuntimeError("The cluster's scores differ from scikit-learn's on this machine.")
