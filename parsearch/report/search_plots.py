"""Plots of a search: its progress, the effect of a parameter, and what each worker did when."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from parsearch.report.figures import FAULT, INK, MANY_MARKS, MUTED, PALETTE, RULE, canvas, label
from parsearch.report.record import Record, from_search
from parsearch.report.text import is_number, setting
from parsearch.results.search_result import FittedSearch

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_LEVELS = 12
_MAX_BARS = 20_000
_MAX_PAUSE_SECONDS = 60.0


def model_colours(record: Record) -> dict[str, str]:
    models = record.leaderboard["model"].unique()
    return {model: PALETTE[min(place, len(PALETTE) - 1)] for place, model in enumerate(models)}


def plot_progress(search: FittedSearch | Record, ax: "Axes | None" = None) -> "Figure":
    """Plot each candidate's mean score, and the best so far, against the CPU time spent.

    Candidates are in the order first tried, so the line shows what a shorter search would give.

    Parameters
    ----------
    search : fitted search
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from parsearch import GridSearchCV
    >>> search = GridSearchCV(SVC(), {"C": [0.1, 1, 10]}, n_jobs=1).fit(*load_iris(return_X_y=True))
    >>> plot_progress(search).axes[0].get_xlabel()
    'CPU seconds spent'
    """
    record = from_search(search)
    figure, ax = canvas(ax)
    # In order of arrival, since a shared fit is charged to the first candidate that it answers.
    spent = record.fits["cpu_seconds"].groupby(record.fits["candidate"], sort=False).sum().cumsum()
    board = _scored(record).assign(cost=lambda board: spent[board.index]).sort_values("cost", kind="stable")
    _scatter(ax, record, board["cost"], board, board["model"].map(model_colours(record)))
    complete = board[board["status"] == "complete"]
    if len(complete):
        best = complete["mean"].cummax().tolist()
        ax.step([*complete["cost"], spent.max()], [*best, best[-1]], where="post", color=INK, linewidth=1.4)
    ax.set(xlabel="CPU seconds spent", ylabel=label(record.metric, 36), xlim=(0, None))
    _score_axis(ax, record)
    return figure


def varied_parameters(record: Record) -> list[tuple[str, str]]:
    """List each model and parameter that has scores for several values, the best model's first."""
    varied = []
    for model, board in _scored(record).groupby("model", sort=False):
        values: dict[str, set[str]] = {}
        for candidate in board.index:
            for name, value in record.entries[candidate].params.items():
                values.setdefault(name, set()).add(setting(value))
        varied += [(str(model), name) for name, seen in values.items() if len(seen) > 1]
    return varied


def plot_parameter(
    search: FittedSearch | Record, name: str, model: str | None = None, ax: "Axes | None" = None
) -> "Figure":
    """Plot the candidates' mean scores against one parameter, with a line through the best at each value.

    Parameters
    ----------
    search : fitted search
    name : str
        The parameter, as the search's space or the report's leaderboard spells it.
    model : str, optional
        Among several kinds of model, the one whose candidates to show.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from parsearch import GridSearchCV
    >>> search = GridSearchCV(SVC(), {"C": [0.1, 1, 10]}, n_jobs=1).fit(*load_iris(return_X_y=True))
    >>> plot_parameter(search, "C").axes[0].get_xscale()
    'log'
    """
    record = from_search(search)
    board = _scored(record)
    if not any(name in entry.params for entry in record.entries):
        name = name.partition("__")[2] or name  # Where the model is a parameter, its step's name is left off.
    entries = [record.entries[candidate] for candidate in board.index]
    board = board.loc[[name in entry.params and model in (None, entry.model) for entry in entries]]
    if board.empty:
        known = sorted({known for _, known in varied_parameters(record)})
        raise ValueError(f"No scored candidate has the parameter {name!r}. Those that vary are {known}.")
    values = [record.entries[candidate].params[name] for candidate in board.index]
    figure, ax = canvas(ax, 3.5, 2.4)
    colours = board["model"].map(model_colours(record))
    heights = board["mean"].clip(lower=_floor(board["mean"]))
    if all(map(is_number, values)):
        positions = pd.Series(values, index=board.index, dtype=float)
        _number_axis(ax, positions)
        _scatter(ax, record, positions, board, colours)
        few = positions.nunique() <= _MAX_LEVELS
        bins = positions if few else positions.rank(method="dense", pct=True).mul(6).apply(np.ceil)
        best = board["mean"].groupby(bins).idxmax()
        ax.plot(positions[best], heights[best], color=INK, linewidth=1, alpha=0.6)
    else:
        _plot_levels(ax, record, values, board, colours)
    ax.set_xlabel(label(name, 40))
    _score_axis(ax, record)
    return figure


def _number_axis(ax: "Axes", positions: pd.Series) -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

    low, high = positions.min(), positions.max()
    if low > 0 and high / low >= 12:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if high / low < 300 else (1,), numticks=7))
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=bool((positions % 1 == 0).all())))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))


def _plot_levels(
    ax: "Axes", record: Record, values: list[Any], board: pd.DataFrame, colours: pd.Series
) -> None:
    spelt = pd.Series(map(setting, values), index=board.index)
    shown = set(spelt.unique()[:_MAX_LEVELS])  # The board is in order of merit, so these are the best.
    order = {setting(value): (0, value) if is_number(value) else (1, setting(value)) for value in values}
    levels = sorted(shown, key=order.__getitem__)
    positions = spelt.map({level: place for place, level in enumerate(levels)})
    jitter = np.random.default_rng(0).uniform(-0.18, 0.18, len(board))
    _scatter(ax, record, positions + jitter, board, colours)
    best = board["mean"].groupby(positions).max().clip(lower=_floor(board["mean"]))
    ax.hlines(best, best.index - 0.3, best.index + 0.3, color=INK, linewidth=1, alpha=0.6)
    names = [label(level, 14) for level in levels]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if len(names) * max(map(len, names)) > 34 else {}
    ax.set_xticks(range(len(levels)), names, **slant)


def plot_timeline(search: FittedSearch | Record, ax: "Axes | None" = None) -> "Figure":
    """Plot when each worker was fitting, coloured by model, with failures in red.

    A pause of over a minute in which nothing ran, as before a resumed run, is cut out and marked.

    Parameters
    ----------
    search : fitted search
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from parsearch import GridSearchCV
    >>> search = GridSearchCV(SVC(), {"C": [0.1, 1, 10]}, n_jobs=1).fit(*load_iris(return_X_y=True))
    >>> plot_timeline(search).axes[0].get_ylabel()
    'worker'
    """
    from matplotlib.collections import PolyCollection
    from matplotlib.ticker import MaxNLocator

    record = from_search(search)
    results = record.fits[record.fits["started"] > 0].sort_values("started")
    # Candidates that one fit answered have the same times, and are one bar.
    bars = results.drop_duplicates(["worker", "started", "finished"])
    idle = (bars["started"] - bars["finished"].cummax().shift()).fillna(0)
    pauses = idle.where(idle > _MAX_PAUSE_SECONDS, 0)
    origin = bars["started"].min() + pauses.cumsum()
    bars = bars.assign(start=bars["started"] - origin, end=bars["finished"] - origin)
    bars["lane"] = pd.factorize(bars["worker"])[0] + 1
    models = record.leaderboard["model"].map(model_colours(record))
    bars["colour"] = bars["candidate"].map(models).mask(bars["error"].notna(), FAULT)
    resumes = bars["start"][pauses > 0]
    if len(bars) > _MAX_BARS:
        # Bars far narrower than a pixel are merged with their neighbours.
        slot = (bars["start"] / bars["end"].max() * _MAX_BARS // bars["lane"].max()).rename("slot")
        bars = bars.groupby(["lane", "colour", slot]).agg({"start": "min", "end": "max"}).reset_index()

    figure, ax = canvas(ax)
    across = bars[["start", "start", "end", "end"]].to_numpy(float)
    down = bars[["lane"]].to_numpy() + np.array([-0.38, 0.38, 0.38, -0.38])
    many = len(bars) > MANY_MARKS
    corners: Any = np.dstack([across, down])
    style: dict[str, Any] = {"edgecolors": "face" if many else "white", "linewidths": 0.1 if many else 0.3}
    ax.add_collection(PolyCollection(corners, facecolors=list(bars["colour"]), rasterized=many, **style))
    for moment in resumes:
        ax.axvline(moment, color=MUTED, linestyle="--", linewidth=1)
    lanes = max([1, *bars["lane"]])
    ax.set(xlim=(0, max([1e-3, *bars["end"]])), ylim=(lanes + 0.6, 0.4), xlabel="seconds", ylabel="worker")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def _scored(record: Record) -> pd.DataFrame:
    return record.leaderboard[record.leaderboard["status"] != "failed"]


def _scatter(
    ax: "Axes", record: Record, positions: pd.Series, board: pd.DataFrame, colours: pd.Series
) -> None:
    """Draw each candidate: hollow if it lacks folds, and at the lower edge if far below the rest."""
    many = len(board) > MANY_MARKS
    floor = _floor(board["mean"])
    style: dict[str, Any] = {"s": 7 if many else 22, "alpha": 0.45 if many else 0.85, "rasterized": many}
    faces = colours.where(board["status"] == "complete", "#ffffff")
    for rows, marker in (
        (board["mean"] >= floor, "o"),
        (board["mean"] < floor, "v" if record.direction > 0 else "^"),
    ):
        if rows.any():
            heights = board["mean"][rows].clip(lower=floor)
            edges = list(colours[rows])
            ax.scatter(
                positions[rows], heights, c=list(faces[rows]), edgecolors=edges, marker=marker, **style
            )


def _floor(scores: pd.Series) -> float:
    """Return the lowest score worth showing. A few hopeless candidates would otherwise flatten the rest."""
    best, lower = scores.max(), scores.quantile(0.25, interpolation="higher")
    return (
        float(best - 3 * (best - lower))
        if best > lower and len(scores) > _MAX_LEVELS
        else float(scores.min())
    )


def _score_axis(ax: "Axes", record: Record) -> None:
    ax.grid(axis="y", color=RULE)
    ax.locator_params(axis="y", nbins=5)
    ax.ticklabel_format(axis="y", useOffset=False)
    if record.direction < 0:  # The marks are at negated values.
        ax.invert_yaxis()
        ax.yaxis.set_major_formatter(lambda height, _: f"{0 - height:g}")
