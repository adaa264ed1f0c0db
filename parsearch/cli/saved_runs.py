"""``parsearch report``: write the page of a run from its files, whether or not it has finished."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from parsearch.cli import folder as files
from parsearch.cli.folder import RunFolder
from parsearch.cli.output import check_destination, to_json
from parsearch.cli.reporting import best_params, model_parameters, run_record, write_page
from parsearch.journal.store import JournalError, read_journal
from parsearch.report.record import Entry, Record, ranking_metric
from parsearch.tables.errors import InputError


def write_run_report(source: Path, out: Path | None) -> Path:
    """Write the page of a run folder, or of a journal file, from what it holds now."""
    folder = RunFolder(source)
    if source.is_file():
        record, default = _journal_record(source), source.with_name(source.name + ".html")
        inputs = [source]
    else:
        record, default = _folder_record(folder), folder / files.REPORT
        inputs = [folder / name for name in files.FILES if name != files.REPORT]
    check_destination(out or default, inputs, (".html", ".htm", ""))
    return write_page(record, out or default)


def _folder_record(folder: RunFolder) -> Record:
    manifest = folder.read(files.MANIFEST)
    if not (folder / files.JOURNAL).exists():
        raise InputError(f"{folder.path} has no {files.JOURNAL}, so there are no results to report.")
    results, candidates = _read_results(folder / files.JOURNAL)
    entries = {}
    for candidate, params in candidates.items():
        own = model_parameters(params)
        # The journal has only the estimator's repr, which two models may share.
        alike = [model for model in manifest["models"] if model["estimator"].startswith(params["model"])]
        fitting = [model for model in alike if set(own) <= set(model["parameters"])] or alike
        entries[candidate] = Entry(fitting[0]["name"] if fitting else params["model"], own)
    if not (folder / files.SUMMARY).exists():
        return run_record(manifest, entries, results, {})
    summary = folder.read(files.SUMMARY)
    best = to_json(summary["best_params"])
    winner = next((at for at, entry in entries.items() if to_json(best_params(entry)) == best), None)
    rows = pd.read_csv(folder / files.HOLDOUT) if (folder / files.HOLDOUT).exists() else None
    return replace(run_record(manifest, entries, results, summary, rows), winner=winner)


def _journal_record(path: Path) -> Record:
    results, candidates = _read_results(path)
    metric = ranking_metric(results)
    return Record(
        title=f"The search in {path.name}",
        metric=metric,
        folds=results["fold"].nunique(),
        entries={candidate: Entry("model", params) for candidate, params in candidates.items()},
        results=results.rename(columns={f"test_{metric}": "score"}),
        finished=None,
    )


def _read_results(journal: Path) -> tuple[pd.DataFrame, dict[int, dict[str, Any]]]:
    """Return the results of the journal's latest section, and each candidate's parameters."""
    try:
        results = read_journal(journal)
    except JournalError as error:
        raise InputError(str(error)) from error
    results = results[results["section"].isin(results["section"].tail(1))]
    if not any(name.startswith("test_") for name in results.columns):
        results = results.assign(test_score=float("nan"))
    # A candidate's number is its place in one search, and a resumed search may have put it elsewhere.
    results = results.assign(candidate=results["candidate_id"])
    return results, dict(zip(results["candidate"], results["params"], strict=True))
