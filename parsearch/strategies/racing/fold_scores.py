"""What a few folds say about each candidate's mean over all of them.

Each score is read against the leaders' scores on the same fold, and only what remains counts as noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from parsearch.core.records import Array
from parsearch.metrics.fold_difficulty import LEADERS, relative

_MIN_POOLED = 8
# How many of a candidate's own folds the pooled variance is worth.
_POOLED_WEIGHT = 3


@dataclass(frozen=True)
class EliminationRule:
    """How sure a race must be before it drops a candidate."""

    #: The folds that every candidate gets.
    first_folds: int
    #: How many standard deviations of allowance the remaining folds are allowed to bring.
    deviations: float
    #: A win by less than this many standard errors of the leader's mean is not worth waiting for.
    indifference: float
    #: The share of candidates, from the top, whose noise is pooled.
    pooled_share: float


@dataclass(frozen=True)
class Estimates:
    """One value for each candidate."""

    #: The expected mean over all folds. NaN before the first fold, and after a failure.
    means: Array
    #: Whether the candidate has failed, or is unlikely to catch up with the leader.
    behind: Array
    #: For each candidate and fold, whether there is a result.
    seen: Array
    #: Of the leaders' mean score.
    standard_error: float = 0.0
    #: The standard deviation of one fold's score, once the fold's difficulty is allowed for.
    noise: float = 0.0


class FoldScores:
    """The scores so far, with a row for each candidate and a column for each fold.

    The folds at the positions in ``short`` have few training rows, and so favour simple models. Nobody is
    dropped without being behind on the other folds too.
    """

    def __init__(self, n_folds: int, rule: EliminationRule, short: Sequence[int] = ()) -> None:
        self.n_folds = n_folds
        self._long = np.isin(np.arange(n_folds), short, invert=True)
        self._rule = rule
        self._rows = 0
        self._scores = np.zeros((0, n_folds))
        self._seen = np.zeros((0, n_folds), dtype=bool)
        #: For each row, the first of the rows that come from the same fit.
        self._fit_ids = np.zeros(0, dtype=int)
        self._dropped = np.zeros(0, dtype=bool)
        self._estimates: Estimates | None = None

    def enter(self, count: int, related: bool) -> range:
        """Add rows. ``related`` ones come from one fit, and so count once as evidence about noise."""
        rows = range(self._rows, self._rows + count)
        if rows.stop > len(self._fit_ids):
            room = max(rows.stop, 2 * len(self._fit_ids)) - len(self._fit_ids)
            self._scores = np.pad(self._scores, ((0, room), (0, 0)))
            self._seen = np.pad(self._seen, ((0, room), (0, 0)))
            self._fit_ids, self._dropped = np.pad(self._fit_ids, (0, room)), np.pad(self._dropped, (0, room))
        self._fit_ids[rows.start : rows.stop] = rows.start if related else rows
        self._rows, self._estimates = rows.stop, None
        return rows

    def add(self, row: int, fold: int, score: float) -> None:
        self._scores[row, fold], self._seen[row, fold] = score, True
        self._estimates = None

    def drop(self, rows: Sequence[int], dropped: bool = True) -> None:
        """Stop comparing others with these rows, since no further fold will correct a lucky start."""
        self._dropped[list(rows)] = dropped
        self._estimates = None

    @property
    def counts(self) -> Array:
        """How many folds each candidate has had."""
        return self._seen[: self._rows].sum(axis=1)

    def estimates(self) -> Estimates:
        if self._estimates is None:
            self._estimates = self._estimate()
        return self._estimates

    def _estimate(self) -> Estimates:
        counts, totals = self.counts, self._scores[: self._rows].sum(axis=1)
        behind = ~np.isfinite(totals)
        estimates = Estimates(np.full(self._rows, np.nan), behind, self._seen[: self._rows])
        rows = np.flatnonzero(~behind & (counts > 0))
        if not len(rows):
            return estimates
        scores, seen, counts, fit_ids = (
            self._scores[rows],
            self._seen[rows],
            counts[rows],
            self._fit_ids[rows],
        )
        # Those with the most folds have had every fold that any other has had.
        most_tested = np.flatnonzero(counts == counts.max())
        leaders = _best(most_tested, totals[rows], fit_ids, LEADERS)
        leader_scores, known = scores[leaders].mean(axis=0), seen[leaders[0]]
        difficulty = relative(leader_scores, known)
        means = estimates.means[rows] = (totals[rows] - seen @ difficulty) / counts
        estimates = replace(estimates, standard_error=leader_scores[known].std() / np.sqrt(self.n_folds))

        rule = self._rule
        pool_size = max(_MIN_POOLED, int(rule.pooled_share * len(rows)))
        pool = _best(np.flatnonzero(counts > 1), means, fit_ids, pool_size)
        # Where one fold may decide, the noise is unknown at first, and only a leader goes on to show it.
        if len(pool) < 2 and rule.first_folds > 1:
            return estimates
        squares = (((scores - difficulty - means[:, np.newaxis]) * seen) ** 2).sum(axis=1)
        pooled = np.median(squares[pool] / (counts[pool] - 1)) if len(pool) > 1 else 0.0
        noise = (_POOLED_WEIGHT * pooled + squares) / (_POOLED_WEIGHT + counts - 1)
        variance = noise * (1 / counts - 1 / self.n_folds)
        tolerance = rule.indifference * estimates.standard_error
        on_long = seen & self._long
        long_means = ((scores - difficulty) * on_long).sum(axis=1) / np.maximum(on_long.sum(axis=1), 1)
        for leader in (np.where(self._dropped[rows], -np.inf, means).argmax(), leaders[0]):
            allowance = rule.deviations * np.sqrt(variance + variance[leader])
            # The last term keeps rounding from separating candidates that tie.
            bar = means[leader] - 1e-12 * abs(means[leader])
            trailing = means + np.maximum(allowance - tolerance, 0) < bar
            if not self._long.all():
                trailing &= on_long.any(axis=1) & (long_means < long_means[leader])
            behind[rows] |= trailing
        return replace(estimates, noise=np.sqrt(pooled))

    def bars(self, order: Sequence[int], ignored: Sequence[int] = ()) -> tuple[float, ...]:
        """For the first of these folds, the first two and so on: the mean below which a new row is behind."""
        estimates, rule = self.estimates(), self._rule
        complete = np.flatnonzero((self.counts == self.n_folds) & ~np.isnan(estimates.means))
        complete = np.setdiff1d(complete, np.array(ignored, dtype=int))
        if len(complete) < min(rule.first_folds, 2) or not self._long.all():
            return ()
        leaders = self._scores[_best(complete, estimates.means, self._fit_ids, LEADERS)]
        counts = np.arange(1, self.n_folds)
        expected = (
            np.cumsum(leaders.mean(axis=0)[list(order[:-1])]) / counts + leaders[0].mean() - leaders.mean()
        )
        allowance = rule.deviations * estimates.noise * np.sqrt(1 / counts - 1 / self.n_folds)
        bars = expected - np.maximum(allowance - rule.indifference * estimates.standard_error, 0)
        return tuple(np.where(counts < rule.first_folds, -np.inf, bars - 1e-12 * abs(bars)).tolist())

    def contenders(self, rows: Sequence[int]) -> list[int]:
        behind = self.estimates().behind
        return [row for row in rows if not behind[row]]


def _best(rows: Array, values: Array, fit_ids: Array, count: int) -> Array:
    """Up to ``count`` of ``rows``, highest value first, with no two of them related."""
    ranked = rows[np.argsort(-values[rows], kind="stable")]
    return ranked[np.sort(np.unique(fit_ids[ranked], return_index=True)[1])[:count]]
