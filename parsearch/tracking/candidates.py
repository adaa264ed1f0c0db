"""Gathers each candidate's folds, for ``on_candidate``."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from parsearch.core.records import Outcome

Status = Literal["complete", "failed", "raced out", "unfinished"]


@dataclass(frozen=True, slots=True)
class CandidateResult:
    """What ``on_candidate`` receives: one candidate, once nothing more will be run for it.

    Attributes
    ----------
    params : dict
        The candidate's parameters.
    status : "complete", "failed", "raced out" or "unfinished"
        It is "failed" if any fit or scorer failed, and "unfinished" if ``time_budget`` ran out.
    scores : dict of lists
        Test scores by metric, with ``"score"`` for a single one, and then by fold.
    fit_times, score_times : list of float
        Seconds by fold. Here and in ``scores``, a fold that did not run has NaN.
    error : str or None
        The first failure.
    candidate : int
        The candidate's row in ``cv_results_``.
    """

    params: dict[str, Any]
    status: Status
    scores: dict[str, list[float]]
    fit_times: list[float]
    score_times: list[float]
    error: str | None
    candidate: int


@dataclass(frozen=True, slots=True)
class _FoldResult:
    scores: Mapping[str, float]
    fit_time: float
    score_time: float
    error: str | None


_NOT_RUN = _FoldResult({}, math.nan, math.nan, None)


class CandidateReporter:
    """Calls ``callback`` once for each candidate that has a result."""

    def __init__(self, callback: Callable[[CandidateResult], object]) -> None:
        self._callback = callback
        self._open: dict[int, tuple[dict[str, Any], list[_FoldResult]]] = {}

    def add(
        self,
        outcome: Outcome,
        params: Mapping[str, Any],
        scores: Mapping[str, float],
        fold: int,
        n_splits: int,
    ) -> None:
        if outcome.candidate not in self._open:
            self._open[outcome.candidate] = dict(params), [_NOT_RUN] * n_splits
        _, folds = self._open[outcome.candidate]
        folds[fold] = _FoldResult(dict(scores), outcome.fit_time, outcome.score_time, outcome.error)
        if not any(each is _NOT_RUN for each in reversed(folds)):
            self._report(outcome.candidate, "complete")

    def report_the_rest(self, raced_out: Collection[int]) -> None:
        """For the end of a race. Until then, a candidate that was dropped may return."""
        for candidate in sorted(self._open):
            self._report(candidate, "raced out" if candidate in raced_out else "unfinished")

    def _report(self, candidate: int, status: Status) -> None:
        params, folds = self._open.pop(candidate)
        metrics = dict.fromkeys(metric for fold in folds for metric in fold.scores)
        error = next(filter(None, (fold.error for fold in folds)), None)
        self._callback(
            CandidateResult(
                params,
                status if error is None else "failed",
                {metric: [fold.scores.get(metric, math.nan) for fold in folds] for metric in metrics},
                [fold.fit_time for fold in folds],
                [fold.score_time for fold in folds],
                error,
                candidate,
            )
        )
