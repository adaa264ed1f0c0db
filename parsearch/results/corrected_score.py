"""A search's best score without its optimism.

This is the bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018). Each resample of the
tested rows chooses its own winner, which is then scored on the rows that the resample left out.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse, stats

from parsearch.core.ignoring import ignore_warnings
from parsearch.core.records import Array
from parsearch.metrics.bootstrap import ScoreResamples, percentile_interval
from parsearch.results.out_of_fold_scorer import OutOfFoldScorer
from parsearch.tracking.predictions import methods_of

# Over resamples, a score on the rows left out has e - 1 times the variance of a score on all rows.
_LEFT_OUT_SPREAD = math.sqrt(math.e - 1)
# Each row also trains the models that test the others. So luck sets candidates apart with up to twice the
# variance that resampling their predictions shows, and one candidate's error is a little larger too.
_SHARED_TRAINING_APART = 2.0
_SHARED_TRAINING_ERROR = 1.05


@dataclass(frozen=True)
class CorrectedScore:
    """What to expect of a search's winner on new data.

    Attributes
    ----------
    estimate, low, high : float
        The corrected score, and its interval.
    best_score : float
        The best mean test score, which is optimistic.
    confidence : float
        The interval's level.
    candidates : int
        How many competed: all that were tried, but for those that failed or ran out of time.
    resampled : "rows", "groups" or "folds"
        What was drawn. A scorer that needs the model itself leaves only the folds, which is coarser.
    """

    estimate: float
    low: float
    high: float
    best_score: float
    confidence: float
    candidates: int
    resampled: Literal["rows", "groups", "folds"]

    def __str__(self) -> str:
        return (
            f"{self.estimate:.4g} ({self.confidence:.0%} interval {self.low:.4g} to {self.high:.4g}), "
            f"where the best of {self.candidates:,} candidates scored {self.best_score:.4g}"
        )


def by_rows(
    scorer: OutOfFoldScorer, candidates: Sequence[int], units: Array, dropped: Sequence[int] = ()
) -> Iterator[tuple[int, ScoreResamples]]:
    """Each candidate's scoring of resamples, on the scale of its mean over folds."""
    tested = scorer.tested
    each_fold = sparse.eye_array(len(tested.folds), format="csr")
    responses = tested.of([*candidates, *dropped], methods_of(scorer.scorer), scorer.labels, set(dropped))
    for candidate, method, response in responses:
        summed, (resampled, by_fold) = scorer.over(method, response, units, tested.fold_of)
        # A pooled R² or F1 is not the mean of the folds' own, and the search chose by that mean.
        shift = np.nan_to_num(by_fold(each_fold).mean() - resampled(np.ones((1, units.max() + 1)))[0])
        ceiling = max(scorer.sign, 0) if summed else np.inf
        yield candidate, _shifted(resampled, shift, ceiling)


def _shifted(scores: ScoreResamples, shift: float, ceiling: float) -> ScoreResamples:
    return lambda draws: np.minimum(scores(draws) + shift, ceiling)


def by_folds(table: Array, candidates: Sequence[int]) -> Iterator[tuple[int, ScoreResamples]]:
    """``table`` has a row of scores for each of ``candidates``."""

    def mean_of(scores: Array) -> ScoreResamples:
        return lambda draws: draws @ scores / draws.sum(axis=1)

    return zip(candidates, map(mean_of, table), strict=True)


class ResampledWinners:
    """Each resample's winner, and its score on what the resample left out. Candidates enter one at a time."""

    def __init__(self, draws: Array) -> None:
        self._draws = draws
        self._best, self._winner = np.full(len(draws), -np.inf), np.full(len(draws), -1)
        self._left_out = np.full(len(draws), np.nan)
        #: The scores on every resample of those who lead on any.
        self._leaders: dict[int, Array] = {}
        self._means: list[float] = []
        self._noise = np.zeros((2, len(draws)))

    def enter(self, candidate: int, scores: ScoreResamples) -> None:
        drawn = scores(self._draws)
        known = np.isfinite(drawn)
        if not known.any():
            return
        self._means.append(drawn[known].mean())
        noise = np.where(known, drawn - self._means[-1], 0)
        self._noise += noise, noise**2
        ahead = (drawn > self._best) | ((drawn == self._best) & (candidate < self._winner))
        if ahead.any():
            self._best[ahead], self._winner[ahead] = drawn[ahead], candidate
            self._left_out[ahead] = scores((self._draws[ahead] == 0).astype(float))
            self._leaders[candidate] = noise
            self._leaders = {each: self._leaders[each] for each in np.unique(self._winner[self._winner >= 0])}

    @property
    def entered(self) -> int:
        return len(self._means)

    def interval(self, confidence: float, ceiling: float = np.inf) -> tuple[float, float, float]:
        """The estimate and its bounds.

        ``ceiling`` is the winner's own score, if a candidate that the search dropped may prove better.
        """
        scores = self._left_out[np.isfinite(self._left_out) & (self._draws == 0).any(axis=1)]
        if len(scores) < len(self._draws) / 4:
            raise ValueError(
                "The metric is undefined on most resamples of the tested rows. There are too few."
            )
        estimate = float(scores.mean())
        offsets = percentile_interval(scores, confidence) - estimate
        low, high = offsets * _SHARED_TRAINING_ERROR * self._widening(confidence) / _LEFT_OUT_SPREAD
        # Only the lower side narrows: the search's one winner may well be better than the average winner.
        low *= self._narrowing(scores.std() / _LEFT_OUT_SPREAD)
        estimate = min(estimate, ceiling)
        return estimate, estimate + min(float(low), 0), estimate + max(float(high), 0)

    def _widening(self, confidence: float) -> float:
        """Student's allowance for a spread that is estimated from few groups or folds."""
        units, level = self._draws.shape[1], (1 + confidence) / 2
        return float(stats.t.ppf(level, units - 1) / stats.norm.ppf(level)) * math.sqrt(units / (units - 1))

    def _narrowing(self, single: float) -> float:
        """The share of one candidate's error, ``single``, that the estimate has.

        The estimate averages over winners, whose errors partly cancel. In simulation its own error lies
        between one winner's and that of their average, nearer the latter. The rest counts as far as the
        candidates truly differ, because only then does it matter which of them won.
        """
        average = sum(noise * np.mean(self._winner == each) for each, noise in self._leaders.items())
        own = min(np.std(average) / single, 1) ** 1.5 if single else 1
        mean, mean_square = self._noise / len(self._means)
        apart = np.var(self._means)
        real = max(1 - _SHARED_TRAINING_APART * np.mean(mean_square - mean**2) / apart, 0) if apart else 0
        return math.sqrt(own + (1 - own) * real)


def resampled_winners(candidates: Iterable[tuple[int, ScoreResamples]], draws: Array) -> ResampledWinners:
    winners = ResampledWinners(draws)
    with ignore_warnings():  # Some resamples lack a class. The search has warned of its own folds.
        for candidate, scores in candidates:
            winners.enter(candidate, scores)
    return winners
