"""``parsearch run``: from a table to a tuned model, an honest score and a report."""

import platform
import shlex
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import click
import joblib
import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from parsearch import __version__
from parsearch.automl.families import choose_families
from parsearch.automl.new_rows import ranges_of
from parsearch.automl.own_holdout import with_test_table
from parsearch.automl.problem import Problem, Question, pose_problem
from parsearch.cli import folder as files
from parsearch.cli.failures import RunError
from parsearch.cli.folder import RunFolder, default_folder, identify, look
from parsearch.cli.output import Terminal, replacing, write_csv
from parsearch.cli.results import (
    best_params,
    results_table,
    run_record,
    show_leaderboard,
    show_scores,
    write_page,
)
from parsearch.cli.settings import RunSettings
from parsearch.cli.tuning.final_fit import fit_winner
from parsearch.cli.tuning.holdout import score_holdout
from parsearch.cli.tuning.own_models import build_models
from parsearch.cli.tuning.searching import Plan, cluster
from parsearch.cli.tuning.verdicts import findings
from parsearch.cli.tuning.weighting import taking_weights
from parsearch.journal.store import JournalError
from parsearch.report.page import failure_reason
from parsearch.report.record import Record
from parsearch.report.text import visible
from parsearch.results.search_result import SearchResult, result_of
from parsearch.tables.errors import InputError, listing
from parsearch.tables.examples import load_example
from parsearch.tables.reading import Table, read_table

_MAX_WARNINGS = 5


def run_table(settings: RunSettings, as_json: bool) -> None:
    began, terminal = time.monotonic(), Terminal(stderr=as_json)
    name, table, plan, notes = read_problem(settings, terminal)
    manifest = _manifest(name, table, plan, [*table.notes, *notes])
    folder = RunFolder(settings.out or default_folder(name, manifest["identity"]))
    earlier = folder.earlier_run(manifest) or ({} if settings.out else folder.take_over(manifest))
    if resuming := bool(earlier):
        plan = _extending(plan, earlier)
    manifest |= {
        "models": _models(plan),
        "drawn": plan.drawn,
        "holdout_looks": earlier.get("holdout_looks", []),
    }
    folder.write(files.MANIFEST, manifest)
    terminal.say()
    terminal.say(plan.describe() + (f" Resuming from {folder.path}." if resuming else ""))
    with brief_warnings():
        result = _search(plan, folder, resuming)
        entries = list(map(plan.entry, result.params))
        record = run_record(manifest, result, entries, {})
        show_leaderboard(terminal, record)
        summary, predictions = _finish(plan, record, folder, manifest)
    summary["seconds"] = round(time.monotonic() - began, 1)
    with replacing(folder / files.RESULTS) as draft:
        write_csv(results_table(record), draft)
    with replacing(folder / files.HOLDOUT) as draft:
        write_csv(predictions, draft)
    notes = list(dict.fromkeys([*manifest["notes"], *summary["verdicts"].values()]))
    text = folder.write(files.SUMMARY, summary | {"notes": notes})
    show_scores(terminal, summary)
    write_page(run_record(manifest, result, entries, summary, predictions), folder / files.REPORT)
    terminal.say()
    terminal.say(f"Report:  {folder / files.REPORT}")
    terminal.say(
        f"Predict: parsearch predict {shlex.quote(str(folder.path))} NEW_TABLE --out predictions.csv"
    )
    if as_json:
        click.echo(text)


def read_problem(settings: RunSettings, terminal: Terminal) -> tuple[str, Table, Plan, list[str]]:
    """Read the table and plan its search, printing each assumption."""
    name = settings.data.name if settings.data else str(settings.example)
    table = read_table(settings.data, settings.read_options()) if settings.data else load_example(name)
    terminal.say(f"{name}: {table.describe()}", "bold")
    terminal.notes(table.notes)
    if settings.data and settings.target is None:
        raise InputError(
            f"Name the column to predict with --target. The columns are {listing(table.columns, 30)}."
        )
    question = replace(Question(**settings.pick(Question)), target=settings.target or "target")
    problem = pose_problem(table, replace(question, holdout=0) if settings.test else question)
    if settings.test:
        problem = _with_test_file(problem, table, settings.test, settings)
    notes = list(problem.notes)
    families = choose_families(problem, build_models(settings.models, problem), notes)
    if problem.weights is not None:
        families = taking_weights(families, bool(settings.models), notes)
    plan = Plan(problem, families, settings)
    notes += plan.notes()
    terminal.notes(notes)
    return name, table, plan, notes


def _with_test_file(problem: Problem, table: Table, path: Path, settings: RunSettings) -> Problem:
    """Read the file as the training table was read."""
    needed = [problem.y, *([] if problem.weights is None else [problem.weights])]
    like = [*problem.features, *(table.columns[str(values.name)] for values in needed)]
    layouts = [] if table.has_header else [list(table.columns)]
    test = read_table(path, replace(settings.read_options(), like=like, layouts=layouts, types={}))
    try:
        return with_test_table(problem, test, path.name)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def _extending(plan: Plan, earlier: Mapping[str, Any]) -> Plan:
    """Keep the earlier run's candidates, and its first model, by which the journal knows the search."""
    places = {model["name"]: place for place, model in enumerate(earlier["models"])}
    families = sorted(plan.families, key=lambda family: places.get(family.name, len(places)))
    return Plan(plan.problem, families, plan.settings, earlier.get("drawn"))


def _models(plan: Plan) -> list[dict[str, Any]]:
    return [
        {"name": family.name, "estimator": repr(family.estimator), "parameters": list(family.space)}
        for family in plan.families
    ]


def _target_type(table: Table, y: pd.Series) -> str:
    kind = table.columns[str(y.name)].type
    return (
        "boolean"
        if kind != "number" and {label.lower() for label in y.unique()} == {"true", "false"}
        else kind
    )


def _manifest(name: str, table: Table, plan: Plan, notes: list[str]) -> dict[str, Any]:
    problem = plan.problem
    return {
        "parsearch": __version__,
        "identity": identify(problem, plan.settings),
        "data": name,
        "table": table.describe(),
        "target": problem.y.name,
        "target_type": _target_type(table, problem.y),
        "task": problem.task,
        "scoring": problem.scoring,
        "folds": len(problem.split.folds),
        "features": [asdict(column) for column in problem.features],
        "ranges": ranges_of(problem.X.iloc[problem.split.train]),
        "models": _models(plan),
        "missing": plan.settings.missing,
        "positions": None if table.has_header else list(table.columns),
        "notes": notes,
    }


def _search(plan: Plan, folder: RunFolder, resuming: bool) -> SearchResult:
    partial = None
    try:
        with cluster(plan.settings) as client:
            search = plan.search(client=client, journal=folder / files.JOURNAL)
            try:
                plan.fit(search)
                return result_of(search)
            except (ValueError, RuntimeError, ConnectionError) as error:
                with suppress(NotFittedError):
                    partial = result_of(search)
                if isinstance(error, ConnectionError):
                    raise
                raise RunError(_explain(partial, plan.problem.scoring, error)) from error
    except (RunError, InputError, ConnectionError) as error:
        # A journal that refuses this process may be in use by another.
        ours = not resuming and not isinstance(error.__cause__, JournalError)
        if ours and (partial is None or partial.work.done == partial.work.failed):
            folder.release()
        raise
    except KeyboardInterrupt:
        click.echo(
            f"\nThe finished fits are kept in {folder.path}. The same command resumes.", err=True, nl=False
        )
        raise


def _explain(result: SearchResult | None, scoring: str, error: Exception) -> str:
    """Say why a search has no winner, in the command's terms and without a traceback."""
    if result is None or not isinstance(error, ValueError):
        return failure_reason(str(error))
    errors = result.history.to_frame()["error"].dropna()
    if len(errors):
        return f"No candidate has a score on every fold. The first failure: {failure_reason(errors.iloc[0])}"
    if result.work.done < result.work.asked:
        return (
            "No candidate finished all its folds within --time-budget. Run again, with more time, to resume."
        )
    return f"{scoring} has no value on a fold, which may lack a class. Try fewer --folds."


def _finish(
    plan: Plan, record: Record, folder: RunFolder, manifest: dict[str, Any]
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Fit, score and save the winner."""
    result, best = record.result, record.result.leader
    assert best is not None  # A search with no winner has raised.
    problem, params = plan.problem, result.params[best]
    winner = record.entries[best]
    if len(rows := plan.final_rows(winner.model)) < len(problem.split.train):
        note = f"To bound the time, the scored model was fitted on {len(rows):,} of the rows (--refit-all)."
        manifest["notes"].append(note)
        click.echo(note, err=True)
    looks = list(dict.fromkeys([*manifest["holdout_looks"], look(manifest["identity"], best_params(winner))]))
    try:
        model = fit_winner(plan, params, rows)
        holdout, predictions = score_holdout(model, problem)
        found = findings(model, problem, holdout, predictions, len(looks))
        if plan.settings.refit_all:
            model = fit_winner(plan, params, np.arange(len(problem.y)))
    except (ValueError, TypeError, RuntimeError) as error:
        raise RunError(
            f"The winner, {winner.model}, failed in its final fit or on the holdout: {error}"
        ) from error
    folder.write(files.MANIFEST, manifest | {"holdout_looks": looks})
    with replacing(folder / files.MODEL) as draft:
        joblib.dump(model, draft, compress=1)
    summary = {
        "out": str(folder.path),
        "target": problem.y.name,
        "task": problem.task,
        "scoring": problem.scoring,
        "pos_label": problem.pos_label,
        "best_model": winner.model,
        "best_params": best_params(winner),
        "best_candidate": best,
        "cv_score": record.leaderboard.loc[best, "mean"],
        "cv_standard_error": record.leaderboard.loc[best, "error"],
        "holdout": holdout,
        **found,
        "candidates": len(record.leaderboard),
        "complete": result.work.done >= result.work.asked,
        "work": asdict(result.work),
        "trained_on_rows": len(problem.y) if plan.settings.refit_all else len(rows),
        "features": {column.name: column.type for column in problem.features},
        "python": platform.python_version(),
        "libraries": _libraries(model),
    }
    return summary, predictions


def _libraries(model: Any) -> dict[str, str]:
    """The distributions that the saved model needs, with the versions that it was saved by."""
    parts = [model, *model.get_params().values()]
    modules = {type(part).__module__.partition(".")[0] for part in parts if hasattr(part, "fit")} - {
        "sklearn"
    }
    names = ["scikit-learn", "numpy", "scipy", "pandas", "joblib"]
    if modules:
        providers = metadata.packages_distributions()
        names += [name for module in sorted(modules) for name in providers.get(module, [])]
    return {name: metadata.version(name) for name in names}


@contextmanager
def brief_warnings() -> Iterator[None]:
    """Give the models' warnings a line each. Failed fits are reported with the leaderboard."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        line = str(message).strip().partition("\n")[0]
        if line not in shown and len(shown) < _MAX_WARNINGS:
            shown.add(line)
            click.echo(f"Warning: {visible(line, 300)}", err=True)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*\d+ fits failed|One or more of the test scores|Scoring failed")
        warnings.showwarning = show
        yield
