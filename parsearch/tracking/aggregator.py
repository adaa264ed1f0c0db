"""The leader, and each candidate's standing, as results stream in."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from parsearch.metrics.fold_difficulty import estimated_means, fold_effects

# Estimating reads the whole table, so a large one waits for one new result in this many cells.
_CELLS_PER_RESULT = 500


@dataclass(frozen=True, slots=True)
class Standing:
    """A candidate's mean score, and the standard deviation over the ``folds`` that it has finished.

    While it lacks folds, ``mean`` is an estimate that allows for how hard its folds were.
    """

    candidate: int
    params: Mapping[str, Any]
    folds: int
    mean: float
    std: float


@dataclass(frozen=True, slots=True)
class Result:
    """What ``on_result`` receives: one candidate on one fold.

    Attributes
    ----------
    params : dict
        The candidate's parameters.
    fold : int
        The number of the split.
    scores : dict
        Test scores by metric, with ``"score"`` for a single one. A failure gives ``error_score``.
    error : str or None
        Why the fit or a scorer failed.
    candidate : int
        The candidate's row in ``cv_results_``.
    standing, leader : Standing or None
        ``params``, ``folds``, ``mean`` and ``std`` so far, for this candidate and for the best.
    """

    params: dict[str, Any]
    fold: int
    scores: dict[str, float]
    error: str | None
    candidate: int
    standing: Standing | None
    leader: Standing | None


class Aggregator:
    """Holds the scores on the metric that counts, with a row for each candidate."""

    def __init__(self) -> None:
        #: Whether every candidate will get every fold. If not, a lucky start must not lead for good, so the
        #: leader is a complete candidate as soon as there is one.
        self.all_will_finish = False
        #: Called whenever there is a new best among the complete candidates.
        self.on_best: Callable[[Standing], None] | None = None
        #: -1 if lower scores are better.
        self.direction = 1
        self._params: dict[int, Mapping[str, Any]] = {}
        self._scores = np.full((0, 0), np.nan)
        self._counts = np.zeros(0, int)
        self._failed: set[int] = set()
        self._incomplete = 0
        self._round_start = 0
        #: The round's first candidate, the mean, and minus the candidate, so that the greatest is the best.
        self._best: tuple[int, float, int] | None = None
        self._effects = np.zeros(0)
        self._likeliest: int | None = None
        self._new_results = 0

    def start_round(self, first_candidate: int) -> None:
        """Candidates from this one on have more resources, so they are not compared with those before."""
        self._round_start, self._likeliest = first_candidate, None

    def add(self, candidate: int, params: Mapping[str, Any], fold: int, n_splits: int, score: float) -> None:
        self._make_room(candidate + 1, max(n_splits, fold + 1))
        self._params[candidate] = params
        self._scores[candidate, fold] = score
        self._counts[candidate] = count = int(self._counts[candidate]) + 1
        self._incomplete += (count == 1) - (count == n_splits)
        self._new_results += 1
        if math.isnan(score):
            self._failed.add(candidate)
        if count == n_splits and candidate not in self._failed:
            entry = (self._round_start, self.direction * self._mean(candidate), -candidate)
            if self._best is None or entry > self._best:
                self._best = entry
                if self.on_best is not None:
                    self.on_best(self._standing(candidate))

    def _make_room(self, rows: int, columns: int) -> None:
        height, width = self._scores.shape
        if rows > height or columns > width:
            more = max(rows - height, height) if rows > height else 0
            pads = (0, more), (0, max(columns - width, 0))
            self._scores = np.pad(self._scores, pads, constant_values=np.nan)
            self._counts, self._effects = np.pad(self._counts, pads[0]), np.pad(self._effects, pads[1])

    def _mean(self, candidate: int) -> float:
        """Of a complete candidate, to the same last digit as in ``cv_results_``."""
        scores = self._scores[candidate]
        return float(scores.sum()) / len(scores)

    def _standing(self, candidate: int) -> Standing:
        params, folds = self._params[candidate], int(self._counts[candidate])
        if candidate in self._failed:
            return Standing(candidate, params, folds, math.nan, math.nan)
        seen = ~np.isnan(self._scores[candidate])
        scores = self._scores[candidate][seen]
        mean = float(scores.sum()) / folds
        # Python's floats are quicker for a few folds, and take infinite scores without a warning.
        spread = math.hypot(*(score - mean for score in scores.tolist())) / math.sqrt(folds)
        if folds < len(seen):
            mean -= float(self._effects[seen].sum()) / folds
        return Standing(candidate, params, folds, mean, spread)

    def _estimate(self) -> None:
        """Bring the folds' effects, and the candidate with the best estimate, up to date."""
        scores = self._scores[self._round_start :]
        lost = self._likeliest is None or self._likeliest in self._failed
        lost &= len(self._failed) < len(self._params)
        if not self._new_results or (self._new_results < scores.size // _CELLS_PER_RESULT and not lost):
            return
        self._new_results, self._effects = 0, fold_effects(scores)
        means = self.direction * estimated_means(scores, self._effects)
        means[[each - self._round_start for each in self._failed if each >= self._round_start]] = np.nan
        self._likeliest = None if np.isnan(means).all() else self._round_start + int(np.nanargmax(means))

    def standing(self, candidate: int) -> Standing | None:
        if candidate not in self._params:
            return None
        self._estimate()
        return self._standing(candidate)

    def leader(self, final: bool = False) -> Standing | None:
        """The best complete candidate, or the best estimate while that may still become the winner."""
        if self._best is None or (self.all_will_finish and self._incomplete and not final):
            self._estimate()
            if self._likeliest is not None:
                return self._standing(self._likeliest)
        return None if self._best is None else self._standing(-self._best[2])
