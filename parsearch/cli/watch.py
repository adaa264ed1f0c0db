"""``parsearch watch``: the live leaderboard of a search that runs in another process."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rich.console import Group
from rich.live import Live
from rich.text import Text

from parsearch.cli import folder as files
from parsearch.cli.output import Terminal, table
from parsearch.cli.report import read_record
from parsearch.report import text
from parsearch.report.record import Record
from parsearch.tables.errors import InputError

_REFRESH_SECONDS = 1.0
# Reading a large journal must leave the processor to the search.
_REST_PER_SECOND_READ = 10


def watch_search(source: Path, top: int, metric: str | None, once: bool) -> None:
    """A terminal gets one table that changes. A pipe gets a new one whenever there are new results."""
    if not source.exists():
        raise InputError(f"There is no journal or run folder at {source}.")
    console, shown = Terminal().console, None
    with suppress(KeyboardInterrupt), Live(console=console, auto_refresh=False) as live:
        while True:
            began = time.monotonic()
            # A run writes its manifest before its journal.
            starting = (source / files.MANIFEST).exists() and not (source / files.JOURNAL).exists()
            record = None if starting else _by_metric(read_record(source), metric)
            state = (0, False) if record is None else (len(record.result.history), bool(record.finished))
            if state != shown:
                shown, view = state, _view(record, top)
                if console.is_terminal:
                    live.update(view, refresh=True)
                else:
                    console.print(view)
            if once or state[1]:
                return
            time.sleep(max(_REFRESH_SECONDS, _REST_PER_SECOND_READ * (time.monotonic() - began)))


def _by_metric(record: Record, metric: str | None) -> Record:
    metrics = record.result.history.metrics
    if metric is None or metric == record.metric or not metrics:
        return record
    if metric not in metrics:
        known = list(metrics) if len(metrics) > 1 else [record.metric]
        raise InputError(f"--metric must be one of {known}, not {metric!r}.")
    return replace(record, metric=metric, result=replace(record.result, refit=metric, winner=None))


def _view(record: Record | None, top: int) -> Group:
    if record is None or record.leaderboard.empty:
        return Group(Text("No fit has finished yet."))
    board, fits = record.leaderboard, record.fits
    board = board.assign(mean=record.direction * board["mean"])
    counts = [f"{len(board):,} candidates", f"{len(fits):,} fits"]
    if failed := fits["error"].notna().sum():
        counts.append(f"{failed:,} failed")
    latest = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(fits["finished"].max()))
    counts.append("finished" if record.finished else f"last result {latest}")
    named = board["model"].nunique() > 1
    rows = [
        (
            place,
            "failed" if row.status == "failed" else "~" * (row.status == "partial") + text.number(row.mean),
            f"{row.folds}/{record.result.n_splits}",
            text.duration(row.seconds),
            f"{row.model}: " * named + text.settings(record.entries[row.Index].params),
        )
        for place, row in enumerate(board.head(top).itertuples(), start=1)
    ]
    header = ["#", text.visible(record.metric), "folds", "per fold", "candidate"]
    parts = Text(text.visible(f"{record.title}: {', '.join(counts)}")), table(header, rows, right=range(4))
    if (board["status"].head(top) == "partial").any():
        return Group(*parts, Text("~ is an estimate, for a candidate that lacks folds.", "dim"))
    return Group(*parts)
