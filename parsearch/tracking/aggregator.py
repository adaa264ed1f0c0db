"""Running figures for each candidate, as results stream in.

They depend on the order of arrival in their last digits, so they guide displays and never ``cv_results_``.
"""

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Standing:
    """A candidate's mean and standard deviation over the folds that it has finished."""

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
    def __init__(self) -> None:
        self._running: dict[int, tuple[int, float, float, Mapping[str, Any]]] = {}
        self._ranking: list[tuple[float, int, int]] = []

    def add(self, candidate: int, params: Mapping[str, Any], score: float) -> None:
        folds, mean, squares, _ = self._running.get(candidate, (0, 0.0, 0.0, params))
        folds += 1
        step = score - mean
        mean += step / folds
        self._running[candidate] = (folds, mean, squares + step * (score - mean), params)
        if not math.isnan(mean):
            heapq.heappush(self._ranking, (-mean, candidate, folds))
        if len(self._ranking) > 2 * len(self._running):
            self._ranking = sorted(entry for entry in self._ranking if self._is_current(entry))

    def _is_current(self, entry: tuple[float, int, int]) -> bool:
        return self._running[entry[1]][0] == entry[2]

    def standing(self, candidate: int) -> Standing | None:
        if candidate not in self._running:
            return None
        folds, mean, squares, params = self._running[candidate]
        return Standing(candidate, params, folds, mean, math.sqrt(max(squares, 0.0) / folds))

    def leader(self) -> Standing | None:
        """The candidate with the best running mean."""
        while self._ranking and not self._is_current(self._ranking[0]):
            heapq.heappop(self._ranking)
        return self.standing(self._ranking[0][1]) if self._ranking else None
