"""Scores against what they cost."""

from collections.abc import Collection, Iterable
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from parsearch.report.cost import COSTS, SCORES
from parsearch.report.figures import INK, MUTED, PALETTE, RULE, label
from parsearch.report.inline_figure import InlineFigure

if TYPE_CHECKING:
    import pandas as pd

    from parsearch.report.cost import SearchComparison

Style = dict[str, Any]

_PEER_LINE: Style = {"color": "#a3acb9", "linewidth": 1, "zorder": 1.5}
_PEER_DOT: Style = {"markerfacecolor": "white", "markeredgecolor": INK, "markersize": 5.5}


def plot_costs(comparison: "SearchComparison", peers: Collection[str] = (), title: str = "") -> Figure:
    """A row of panels for each score, and a column for each cost.

    A line is the median over seeds, its band is the interval, and its dot is the table's figure. The
    searches named in ``peers`` are grey, and have no band.
    """
    figure = InlineFigure(figsize=(12, 7), dpi=130, layout="constrained")
    gaps = {"wspace": 0.05, "hspace": 0.06}
    panels = figure.subplots(len(SCORES), len(COSTS), sharex="col", sharey="row", gridspec_kw=gaps)
    table = comparison.table()
    lines = {}
    for search, (line, dot) in styles(table.index, peers).items():
        peer, figures = search in peers, table.loc[search]
        lines[search] = Line2D([], [], **line, **dot)
        for row, score in zip(panels, SCORES, strict=True):
            for ax, cost in zip(row, COSTS, strict=True):
                spent, (low, median, high) = comparison.curve(search, cost, score)
                ax.step(spent, np.where(np.isfinite(median), median, np.nan), where="post", **line)
                if not peer:
                    band = {"step": "post", "color": line["color"], "alpha": 0.13, "linewidth": 0}
                    ax.fill_between(spent, low, high, np.isfinite(low), **band)
                ax.plot(figures[cost], figures[score], **line | dot | {"zorder": 4 if peer else 3})
    for row, (score, name) in zip(panels, SCORES.items(), strict=True):
        row[0].set_ylabel(f"{name}\n{label(comparison.metric, 40)}", color=INK)
        row[0].set_ylim(*_limits(table, score))
        for ax in row:
            style_axes(ax)
    for top, bottom, (cost, name) in zip(*panels, COSTS.items(), strict=True):
        mark = top.axhline(comparison.target, color=MUTED, linestyle=":", linewidth=1)
        bottom.set_xlabel(name if cost == "fits" else f"{name} (s)", color=INK)
    names = [*map(label, lines), f"within {100 * comparison.within:g}% of the best"]
    figure.legend([*lines.values(), mark], names, loc="outside right center", frameon=False)
    figure.suptitle(
        label(f"{title} {comparison.notes()[0]}".strip(), 150), x=0.01, ha="left", color=INK, size=11
    )
    return figure


def styles(searches: Iterable[str], peers: Collection[str]) -> dict[str, tuple[Style, Style]]:
    """The keywords for each search's line, and for its dot."""
    colours, markers = cycle(PALETTE), cycle("s^DvP*")
    return {
        search: (_PEER_LINE, {"marker": next(markers), **_PEER_DOT})
        if search in peers
        else ({"color": next(colours), "linewidth": 2}, {"marker": "o", "markersize": 7.5})
        for search in searches
    }


def _limits(table: "pd.DataFrame", score: str) -> tuple[float, float]:
    """Room for the final scores and the approach to them. Early leaders can be far worse."""
    ends = table[[f"{score}_low", score, f"{score}_high"]].to_numpy()
    ends = ends[np.isfinite(ends)]
    if not len(ends):
        return 0, 1
    span = max(np.ptp(ends), 0.02 * np.abs(ends).max()) or 1
    return ends.min() - 0.35 * span, ends.max() + 0.12 * span


def style_axes(ax: Any) -> None:
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(color=RULE)
    ax.spines[:].set_visible(False)
    ax.tick_params(which="both", length=0, labelcolor=MUTED, labelsize=9)
    ax.set_axisbelow(True)
