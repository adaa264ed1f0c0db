"""What searches cost and what they found, summarised over seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb, inf, isfinite, nan
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from parsearch.core.records import Array
from parsearch.report.text import duration, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COSTS = {"seconds": "wall time", "cpu_seconds": "CPU time", "fits": "fits"}
SCORES = {"cv_score": "best CV score", "held_out_score": "held-out score"}

_MIN_CONFIDENCE = 0.9


@dataclass(frozen=True)
class Leader:
    """The candidate that a search would have returned, and what it had spent when that was known."""

    seconds: float
    cpu_seconds: float
    fits: int
    params: Mapping[str, Any]
    cv_score: float = nan
    held_out_score: float = nan


@dataclass(frozen=True)
class Run:
    """One search with one seed: what it spent in all, and its leaders in turn. A failed one has none."""

    search: str
    seed: int
    seconds: float
    cpu_seconds: float
    fits: int
    leaders: Sequence[Leader]
    error: str | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of ``dataclasses.asdict``. JSON spells NaN as null."""
        leaders = [
            Leader(**{name: value for name, value in leader.items() if value is not None})
            for leader in stored["leaders"]
        ]
        return replace(cls(**stored), leaders=leaders)

    def score_after(self, cost: str, spent: Array, score: str) -> Array:
        """The leader's score when so much had been spent. With no usable leader, it is minus infinity."""
        scores = np.array([-inf, *(getattr(leader, score) for leader in self.leaders)])
        reached = np.searchsorted([getattr(leader, cost) for leader in self.leaders], spent, side="right")
        return np.where(np.isnan(scores), -inf, scores)[reached]

    def seconds_to(self, target: float) -> float:
        """When the leader's CV score reached the target for good. Halving's can fall again."""
        seconds = inf
        for leader in reversed(self.leaders):
            if not leader.cv_score >= target:
                break
            seconds = leader.seconds
        return seconds


class Spread(NamedTuple):
    low: Any
    median: Any
    high: Any


def confidence(n_seeds: int, trimmed: int) -> float:
    """The chance that the true median lies among n values, after dropping so many from each end."""
    return 1 - 2 * sum(comb(n_seeds, below) for below in range(trimmed + 1)) / 2**n_seeds


def trimming(n_seeds: int) -> int:
    """How many values an interval can drop from each end."""
    return sum(confidence(n_seeds, trimmed) >= _MIN_CONFIDENCE for trimmed in range(1, n_seeds // 2))


def spread(values: Any) -> Spread:
    """Over the first axis. Ranks assume no distribution, and have a place for runs that never arrived."""
    ordered, trimmed = np.sort(values, axis=0), trimming(len(values))
    return Spread(ordered[trimmed], np.median(ordered, axis=0), ordered[-1 - trimmed])


@dataclass(frozen=True, repr=False)
class SearchComparison:
    """What :func:`parsearch.compare_searches` returns. It prints as a table.

    Attributes
    ----------
    runs : list of Run
        One for each search and seed, with ``seconds``, ``cpu_seconds``, ``fits``, ``leaders`` and ``error``.
    metric : str
        The name of the score.
    within : float
        How near to the best CV score counts as arriving, as a share of that score's size.
    """

    runs: Sequence[Run]
    metric: str = "score"
    within: float = 0.01

    @property
    def by_search(self) -> dict[str, list[Run]]:
        """Each search's runs."""
        grouped: dict[str, list[Run]] = {}
        for run in self.runs:
            grouped.setdefault(run.search, []).append(run)
        return grouped

    @property
    def best_score(self) -> float:
        """The best CV score that any run found."""
        scores = (leader.cv_score for run in self.runs for leader in run.leaders)
        return max(filter(isfinite, scores), default=nan)

    @property
    def target(self) -> float:
        """The lowest CV score that is ``within`` reach of the best."""
        return self.best_score - self.within * abs(self.best_score)

    def curve(self, search: str, cost: str, score: str) -> tuple[Array, Spread]:
        """The costs at which any seed's leader changed, and the spread of the leaders' scores at each."""
        runs = self.by_search[search]
        spent = np.unique([getattr(each, cost) for run in runs for each in (*run.leaders, run)])
        return spent, spread([run.score_after(cost, spent, score) for run in runs])

    def table(self) -> pd.DataFrame:
        """A row for each search, with medians over seeds and their intervals in ``_low`` and ``_high``.

        The figures are ``cv_score``, ``held_out_score``, ``seconds``, ``cpu_seconds``, ``fits`` and
        ``seconds_to_target``, which is infinite for never. ``reached`` and ``failed`` count seeds.
        """
        rows, target = {}, self.target
        for search, runs in self.by_search.items():
            arrivals = [run.seconds_to(target) for run in runs]
            figures = {
                name: [run.score_after("fits", np.array(inf), name) for run in runs] for name in SCORES
            }
            figures |= {name: [getattr(run, name) for run in runs] for name in COSTS}
            row: dict[str, float] = {}
            for name, values in (*figures.items(), ("seconds_to_target", arrivals)):
                low, median, high = (nan if end == -inf else float(end) for end in spread(values))
                row |= {name: median, f"{name}_low": low, f"{name}_high": high}
            failed = sum(run.error is not None for run in runs)
            rows[search] = row | {
                "reached": sum(map(isfinite, arrivals)),
                "failed": failed,
                "seeds": len(runs),
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("search")

    def to_frame(self) -> pd.DataFrame:
        """A row for each leader of each run: its costs, ``params``, ``cv_score`` and ``held_out_score``."""
        return pd.DataFrame(
            {"search": run.search, "seed": run.seed, **vars(leader)}
            for run in self.runs
            for leader in run.leaders
        )

    def plot(self) -> "Figure":
        """Draw both scores against wall time, CPU time and fits. Save it with ``savefig``."""
        from parsearch.report.cost_plot import plot_costs

        return plot_costs(self)

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """The table's header and rows as text."""
        spellings: dict[str, Any] = dict.fromkeys(SCORES, number)
        spellings |= {"seconds": duration, "cpu_seconds": duration, "fits": "{:,.0f}".format}
        rows = []
        for search, row in self.table().iterrows():
            cells = [str(search)]
            for name, spell in spellings.items():
                cells.append(_with_interval(row, name, spell) if name in SCORES else spell(row[name]))
            arrival = _with_interval(
                row, "seconds_to_target", lambda at: duration(at) if at < inf else "never"
            )
            rows.append([*cells, arrival])
        return ["search", *SCORES.values(), *COSTS.values(), f"time to within {100 * self.within:g}%"], rows

    def notes(self) -> list[str]:
        """How to read the table, and why any search failed."""
        seeds = min(map(len, self.by_search.values()))
        chance = confidence(seeds, trimming(seeds))
        basis = f"Medians of {seeds} seeds, with {chance:.0%} intervals." if seeds > 1 else "One seed only."
        failures = {run.search: run.error for run in self.runs if run.error is not None}
        return [
            f"{basis} The best CV score ({self.metric}) was {number(self.best_score)}.",
            *(f"{search} failed: {error}" for search, error in failures.items()),
        ]

    def __repr__(self) -> str:
        header, rows = self.cells()
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows)]
        return "\n".join([*lines, "", *self.notes()])


def _with_interval(row: pd.Series, name: str, spell: Any) -> str:
    median, low, high = (spell(row[name + end]) for end in ("", "_low", "_high"))
    return median if low == high else f"{median} ({low} to {high})"
