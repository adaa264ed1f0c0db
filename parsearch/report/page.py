"""Write a search's record as one HTML file that needs no network and runs no script."""

import os
from collections import Counter
from typing import Any

import numpy as np

from parsearch.metrics.class_counts import ClassCounts
from parsearch.report import text
from parsearch.report.figures import as_image
from parsearch.report.inline_page import Page, PagePath, publish
from parsearch.report.insights import insights
from parsearch.report.prediction_plots import plot_confusion_matrix, plot_residuals
from parsearch.report.record import Record, WinnerPredictions, from_search
from parsearch.report.search_plots import (
    model_colours,
    plot_parameter,
    plot_progress,
    plot_timeline,
    varied_parameters,
)
from parsearch.results.search_result import FittedSearch

_TOP = 5
_MAX_LISTED = 200
_MAX_PARAMETERS = 30
_MAX_REASONS = 20
_MAX_CONFUSIONS = 10


def write_search_report(
    search: FittedSearch | Record, path: str | os.PathLike[str] | None = None
) -> Page | PagePath:
    """Write the report on a fitted search. ``search.report(path)`` does the same.

    Parameters
    ----------
    search : fitted search
        It may have been interrupted.
    path : path-like, optional
        The HTML file to write.

    Returns
    -------
    pathlib.Path, or without a path an object whose ``html`` is the page
        A notebook shows either as the page.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from parsearch import GridSearchCV
    >>> search = GridSearchCV(SVC(), {"C": [0.1, 1, 10]}, n_jobs=1).fit(*load_iris(return_X_y=True))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     page = write_search_report(search, pathlib.Path(folder, "report.html"))
    ...     "Leaderboard" in page.read_text(encoding="utf-8")
    True
    """
    return publish(render(from_search(search)), path)


def render(record: Record) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from parsearch import __version__

    pages = Environment(
        loader=PackageLoader("parsearch.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"number": text.number, "duration": text.duration, "visible": text.visible}
    pages.filters |= {"setting": text.setting, "settings": text.settings, "count": "{:,.0f}".format}
    pages.filters["plain_number"] = text.plain_number
    board, varied = record.leaderboard, varied_parameters(record)
    effects = [
        (model, name, as_image(plot_parameter(record, name, model)))
        for model, name in varied[:_MAX_PARAMETERS]
    ]
    return pages.get_template("page.html").render(
        version=__version__,
        record=record,
        result=record.result,
        rows=_leaderboard(record),
        statuses=Counter(board["status"]),
        colours=model_colours(record),
        progress=as_image(plot_progress(record)) if board["mean"].notna().any() else None,
        timeline=as_image(plot_timeline(record)) if len(board) else None,
        effects=effects,
        insights=insights(record),
        effects_left_out=max(len(varied) - _MAX_PARAMETERS, 0),
        predictions=record.predictions and _predictions(record.predictions),
        failures=_failures(record),
        failing=record.fits["candidate"][record.fits["error"].notna()].nunique(),
    )


def _leaderboard(record: Record) -> list[dict[str, Any]]:
    """The rows to list, each with its place on a scale that spans the ones shown first."""
    board = record.leaderboard.assign(place=range(1, len(record.leaderboard) + 1))
    first = record.highlights(_TOP)
    board = board[(board["place"] <= _MAX_LISTED) | board.index.isin(first.index)]
    if board.empty:
        return []
    spread = board["error"].fillna(0)
    best, margin = board["mean"].iloc[0], spread.iloc[0]
    high = (board["mean"] + spread)[first.index].max()
    reach = max(10 * margin, high - first["mean"].median(), 1e-12)
    low = max((board["mean"] - spread)[first.index].min(), high - 1.5 * reach)
    for name, values in {
        "left": board["mean"] - spread,
        "dot": board["mean"],
        "right": board["mean"] + spread,
    }.items():
        board[name] = (100 * (values - low) / max(high - low, 1e-12)).clip(0, 100)
    board["close"] = (board["status"] == "complete") & (board["mean"] >= best - margin)
    board["first"] = board.index.isin(first.index)
    board["params"] = [record.entries[candidate].params for candidate in board.index]
    return board.to_dict("records")


def _predictions(predictions: WinnerPredictions) -> dict[str, Any]:
    if predictions.matrix is None:
        pair = predictions.actual, predictions.predicted
        plots = [plot_residuals(*pair, against_actual=True), plot_residuals(*pair)]
        return {"source": predictions.source, "residuals": list(map(as_image, plots))}
    matrix, labels = np.asarray(predictions.matrix), predictions.labels
    counts = ClassCounts.of_matrix(matrix)
    shares = [
        np.where(counts.denominator(metric) > 0, counts.by_class(metric), np.nan)
        for metric in ("precision", "recall", "f1")
    ]
    mistakes = matrix - np.diag(counts.correct)
    commonest = np.argsort(-mistakes, axis=None, kind="stable")[:_MAX_CONFUSIONS]
    classes = [
        {"label": label, "precision": precision, "recall": recall, "f1": f1, "rows": rows}
        for label, precision, recall, f1, rows in zip(labels, *shares, counts.actual, strict=True)
    ]
    return {
        "source": predictions.source,
        "matrix": as_image(plot_confusion_matrix(matrix, labels)),
        "classes": classes,
        "weakest": sorted(classes, key=lambda row: np.nan_to_num(row["f1"], nan=2))[:_MAX_CONFUSIONS],
        "confusions": [
            (labels[row], labels[column], mistakes[row, column])
            for row, column in zip(*np.unravel_index(commonest, matrix.shape), strict=True)
            if mistakes[row, column]
        ],
    }


def failure_reason(error: str) -> str:
    """Return the exception that ends a traceback, without the frames above it."""
    lines = error.strip().splitlines()
    last_frame = max((at for at, line in enumerate(lines) if line.startswith('  File "')), default=-1)
    rest = lines[last_frame + 1 :]
    start = next((at for at, line in enumerate(rest) if not line.startswith(" ")), 0)
    return text.visible(" ".join(" ".join(rest[start:]).split()), 400)


def _failures(record: Record) -> list[dict[str, Any]]:
    failed = record.fits[record.fits["error"].notna()]
    reasons = failed["error"].map({error: failure_reason(error) for error in failed["error"].unique()})
    groups = failed.groupby(reasons, sort=False)
    counts = groups.size().sort_values(ascending=False, kind="stable")
    return [
        {
            "reason": reason,
            "fits": fits,
            "candidates": (rows := groups.get_group(reason))["candidate"].nunique(),
            "example": record.entries[rows["candidate"].iloc[0]],
            "trace": [text.visible(line, 400) for line in rows["error"].iloc[0].strip().splitlines()[-40:]],
        }
        for reason, fits in counts.head(_MAX_REASONS).items()
    ]
