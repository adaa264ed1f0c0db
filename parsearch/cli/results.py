"""Show a run's results: in the terminal, as a table, and as a page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from parsearch.cli.output import Terminal, replacing
from parsearch.report.page import failure_reason, render
from parsearch.report.record import Entry, Record, WinnerPredictions
from parsearch.report.text import number, settings
from parsearch.results.search_result import SearchResult
from parsearch.tables.errors import counted

_TOP = 3


def run_record(
    manifest: Mapping[str, Any],
    result: SearchResult,
    entries: Sequence[Entry],
    summary: Mapping[str, Any],
    rows: pd.DataFrame | None = None,
) -> Record:
    """Gather a run's record. ``summary`` is empty until it ends, and ``rows`` are those of its holdout."""
    holdout, predictions = summary.get("holdout", {}), None
    if "labels" in holdout:
        predictions = WinnerPredictions("holdout rows", list(holdout["labels"]), holdout["confusion_matrix"])
    elif rows is not None:
        predictions = WinnerPredictions("holdout rows", actual=rows["actual"], predicted=rows["predicted"])
    notes = manifest["notes"]
    if not summary.get("complete", True):
        notes = [*notes, "The time budget ended the search before every candidate was tried (--time-budget)."]
    return Record(
        title=f"Predicting {manifest['target']}",
        subtitle=f"{manifest['data']}: {manifest['table']}",
        metric=manifest["scoring"],
        result=result,
        entries=entries,
        finished=bool(summary),
        notes=notes,
        holdout=holdout,
        predictions=predictions,
        findings=summary if "verdicts" in summary else {},
    )


def write_page(record: Record, path: Path) -> Path:
    with replacing(path) as draft:
        draft.write_text(render(record), encoding="utf-8")
    return path


def model_parameters(params: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the model's own parameters from the pipeline's."""
    return {
        name.removeprefix("model__"): params[name] for name in sorted(params) if name.startswith("model__")
    }


def best_params(winner: Entry) -> dict[str, Any]:
    return {"model": winner.model, **winner.params}


def results_table(record: Record) -> pd.DataFrame:
    """One row for each candidate, best first."""
    board, fits, result = record.leaderboard, record.fits, record.result
    complete = board["status"] == "complete"
    errors = fits["error"].dropna().groupby(fits["candidate"]).first().map(failure_reason)
    figures = {
        "rank": board["mean"]
        .where(complete)
        .rank(method="min", ascending=False, na_option="bottom")
        .astype(int),
        "model": board["model"],
        "mean_score": board["mean"].where(complete),
        "standard_error": board["error"].where(complete),
        "status": board["status"],
        "seconds_per_fold": board["seconds"].round(4),
        "error": errors.reindex(board.index),
    }
    folds = pd.DataFrame(result.scores(result.metric)).add_prefix("score_fold_")
    params = pd.DataFrame([record.entries[at].params for at in board.index], board.index, dtype=object)
    return pd.DataFrame(figures).join([params.add_prefix("param_"), folds.reindex(board.index)])


def show_leaderboard(terminal: Terminal, record: Record) -> None:
    rows, work = [], record.result.work
    for candidate, row in record.highlights(_TOP).iterrows():
        score = f"{number(row['mean'])} ± {number(row['error'])}"
        if row["status"] != "complete":
            score = (
                "failed"
                if row["status"] == "failed"
                else f"{number(row['mean'])} on {counted(row['folds'], 'fold')}"
            )
        rows.append((row["place"], row["model"], score, settings(record.entries[candidate].params)))
    terminal.say()
    terminal.table(("#", "model", record.metric, "parameters"), rows, right=(0,))
    terminal.say()
    spared = {"answered by another fit": work.shared, "raced out": work.raced_out, "resumed": work.resumed}
    savings = "".join(f", {amount:,} {how}" for how, amount in spared.items() if amount)
    terminal.say(f"Of {counted(work.asked, 'fit')}: {work.run:,} run{savings}.")
    if work.done < work.asked:
        terminal.say("The time budget ended the search. The same command continues it.")
    if work.failed:
        reason = failure_reason(record.fits["error"].dropna().iloc[0])
        terminal.say(f"{counted(work.failed, 'fit')} failed, the first with: {reason}", "yellow")


def show_scores(terminal: Terminal, summary: Mapping[str, Any]) -> None:
    holdout = summary["holdout"]
    interval = " to ".join(map(number, holdout["interval"] or ()))
    terminal.say()
    terminal.say(
        f"Holdout {summary['scoring']}: {number(holdout['score'])} for {summary['best_model']}, "
        f"on {counted(holdout['rows'], 'row')}" + (f" (95% interval {interval})" if interval else ""),
        "bold",
    )
    terminal.say(f"Baseline: {number(holdout['baseline'])}, always predicting the {holdout['baseline_rule']}")
    terminal.say(
        "Also: " + ", ".join(f"{name} {number(value)}" for name, value in holdout["metrics"].items())
    )
    terminal.say()
    for name, verdict in summary["verdicts"].items():
        if name != "split":  # It is among the assumptions.
            terminal.say(verdict, "yellow" if name == "baseline" and not summary["beats_baseline"] else "")
