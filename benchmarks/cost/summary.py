"""The comparisons of several tables as one table and one plot."""

from collections.abc import Collection, Mapping
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common.harness import markdown_table
from parsearch.report.cost import COSTS, SCORES, SearchComparison
from parsearch.report.cost_plot import style_axes, styles
from parsearch.report.figures import INK

_COLUMNS = 4
_RESAMPLES = 2000


def summary_table(comparisons: Mapping[str, SearchComparison], reference: str) -> str:
    """Each search against `reference`: means over the tables, with 90% intervals from resampling them."""
    tables = {name: comparison.table() for name, comparison in comparisons.items()}
    figures, random = pd.concat(tables).swaplevel(), np.random.default_rng(0)
    base, rows = figures.loc[reference], []
    for search in figures.index.unique(level=0):
        own = figures.loc[search]
        cells = [f"{np.exp(np.log(own[cost] / base[cost]).mean()):.2f}" for cost in COSTS]
        for score in SCORES:
            gains = (100 * (own[score] - base[score]) / base[score].abs()).to_numpy()
            low, high = np.quantile(random.choice(gains, (_RESAMPLES, len(gains))).mean(axis=1), [0.05, 0.95])
            cells.append(f"{gains.mean():+.1f}% ({low:+.1f} to {high:+.1f})" if gains.any() else "the same")
        rows.append([search, *cells, f"{own['reached'].sum():.0f} of {own['seeds'].sum():.0f}"])
    header = [f"against {reference}", *COSTS.values(), *SCORES.values(), "runs within 1% of the best"]
    return markdown_table(header, rows)


def summary_plot(comparisons: Mapping[str, SearchComparison], peers: Collection[str]) -> Figure:
    """A panel for each table: each search's held-out score against its wall time, with their intervals."""
    n_rows = ceil(len(comparisons) / _COLUMNS)
    figure = Figure(figsize=(13, 2.9 * n_rows), dpi=110, layout="constrained")
    for at, (name, comparison) in enumerate(comparisons.items(), start=1):
        ax, table = figure.add_subplot(n_rows, _COLUMNS, at), comparison.table()
        for search, (line, dot) in styles(table.index, peers).items():
            row = table.loc[search]
            ax.vlines(
                row["seconds"], row["held_out_score_low"], row["held_out_score_high"], line["color"], lw=1
            )
            ax.plot(row["seconds"], row["held_out_score"], **line | dot | {"linestyle": ""}, label=search)
        style_axes(ax)
        ax.set_title(f"{name}: {comparison.metric}", loc="left", color=INK, size=10)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.supxlabel("wall time (s)", color=INK, size=10)
    figure.supylabel("held-out score (higher is better)", color=INK, size=10)
    return figure
