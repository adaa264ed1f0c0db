"""``parsearch report``: write the page of a run from its files, whether or not it has finished."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from parsearch.cli import folder as files
from parsearch.cli.folder import RunFolder
from parsearch.cli.output import check_destination, to_json
from parsearch.cli.results import best_params, model_parameters, run_record, write_page
from parsearch.journal.store import JournalError
from parsearch.report.record import Entry, Record
from parsearch.results.from_journal import from_journal
from parsearch.results.search_result import SearchResult
from parsearch.tables.errors import InputError
from parsearch.tracking.work import Work


def write_run_report(source: Path, out: Path | None) -> Path:
    """Write the page of a run folder, or of a journal file, from what it holds now."""
    record, folder = read_record(source), RunFolder(source)
    if source.is_file():
        default, inputs = source.with_name(source.name + ".html"), [source]
    else:
        default = folder / files.REPORT
        inputs = [folder / name for name in files.FILES if name != files.REPORT]
    check_destination(out or default, inputs, (".html", ".htm", ""))
    return write_page(record, out or default)


def read_record(source: Path) -> Record:
    """What a run folder, or a journal file, holds now."""
    return _journal_record(source) if source.is_file() else _folder_record(RunFolder(source))


def _folder_record(folder: RunFolder) -> Record:
    manifest = folder.read(files.MANIFEST)
    if not (folder / files.JOURNAL).exists():
        raise InputError(f"{folder.path} has no {files.JOURNAL}, so there are no results to report.")
    result = _read_result(folder / files.JOURNAL, manifest["folds"])
    entries = []
    for params in result.params:
        own = model_parameters(params)
        # The journal has only the estimator's repr, which two models may share.
        alike = [model for model in manifest["models"] if model["estimator"].startswith(params["model"])]
        fitting = [model for model in alike if set(own) <= set(model["parameters"])] or alike
        entries.append(Entry(fitting[0]["name"] if fitting else params["model"], own))
    if not (folder / files.SUMMARY).exists():
        return run_record(manifest, result, entries, {})
    summary = folder.read(files.SUMMARY)
    best = to_json(summary["best_params"])
    winner = next((at for at, entry in enumerate(entries) if to_json(best_params(entry)) == best), None)
    rows = pd.read_csv(folder / files.HOLDOUT) if (folder / files.HOLDOUT).exists() else None
    result = replace(result, winner=winner, work=Work(**summary["work"]))
    return run_record(manifest, result, entries, summary, rows)


def _journal_record(path: Path) -> Record:
    result = _read_result(path)
    entries = [Entry("model", params) for params in result.params]
    return Record(f"The search in {path.name}", result.metric, result, entries, finished=None)


def _read_result(journal: Path, n_splits: int = 0) -> SearchResult:
    try:
        return from_journal(journal, n_splits)
    except JournalError as error:
        raise InputError(str(error)) from error
