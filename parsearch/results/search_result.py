"""What a search found. ``cv_results_``, the analysis methods, the report and the command all read this.

Importing it loads neither scikit-learn nor SciPy, so that reading a journal stays quick.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from parsearch.core.history import History
from parsearch.core.protocols import Estimator, Scorer
from parsearch.core.records import Array
from parsearch.metrics.deciding_metric import deciding_metric, direction
from parsearch.metrics.fold_difficulty import estimated_means, fold_effects
from parsearch.results.ranking import best_first
from parsearch.tracking.work import Work

if TYPE_CHECKING:
    import pandas as pd

    from parsearch.results.out_of_fold import PredictionStore


@dataclass(frozen=True)
class SearchDetails:
    """What a fitted search holds and a journal does not."""

    #: The name of the search's class.
    name: str
    estimator: Estimator
    #: The search's ``scoring`` argument, and the scorer that it gave for each metric.
    scoring: object
    scorers: Mapping[str, Scorer]
    predictions: "PredictionStore"
    #: The parameter that halving raises from round to round, unless it raises the number of rows.
    resource: str | None = None
    pos_label: object = None


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The result of a search, finished or not. A candidate is known by its position in ``params``."""

    history: History
    params: Sequence[Mapping[str, Any]]
    n_splits: int
    #: The search's ``refit`` argument, which may name the metric that counts.
    refit: object = None
    train_scores: bool = False
    #: Further columns of ``cv_results_``, with a value for each candidate. Halving's round is ``iter``.
    extra: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    raced_out: Collection[int] = ()
    #: Whether ``cv_results_`` has its ``status`` and ``partial_mean_*`` columns even if no fold is missing.
    always_status: bool = False
    winner: int | None = None
    #: The candidate in the first row of ``cv_results_``. From scikit-learn 1.10, halving leaves rounds out.
    first_row: int = 0
    #: All zero for a journal.
    work: Work = field(default_factory=Work)
    details: SearchDetails | None = None

    @property
    def metric(self) -> str:
        """The metric that counts."""
        return deciding_metric(self.history.metrics, self.refit)

    @cached_property
    def rounds(self) -> Array:
        """Each candidate's round of halving. Other searches have only round 0."""
        rounds, known = np.zeros(len(self.params), int), self.extra.get("iter", ())
        rounds[: len(known)] = known
        return rounds

    @cached_property
    def ran(self) -> Array:
        """By candidate and fold, whether there is a result, good or bad."""
        return self.table(np.ones(len(self.history))) == 1

    def require_details(self) -> SearchDetails:
        if self.details is None:
            raise ValueError("This needs the fitted search. A journal holds no estimator.")
        return self.details

    def table(self, values: Array) -> Array:
        """One value for each row of the history, by candidate and fold, with NaN where nothing ran."""
        return self.history.table(values, len(self.params), self.n_splits)

    def scores(self, metric: str) -> Array:
        """Test scores by candidate and fold, with NaN where nothing ran or there is no usable score."""
        scores = self.history.column(f"test_{metric}")
        # With a numeric error_score, a failure looks like any other score.
        scores[self.history.failed_rows(metric)] = np.nan
        return self.table(np.where(np.isfinite(scores), scores, np.nan))

    def estimates(self, metric: str) -> Array:
        """The score to show for each candidate: its mean, or if it lacks folds, the mean to expect of it.

        The race found a dropped candidate to be behind, so it is never put above the best complete one.
        """
        scores, means = self.scores(metric), np.full(len(self.params), np.nan)
        for number in np.unique(self.rounds):
            rows = self.rounds == number
            means[rows] = estimated_means(scores[rows], fold_effects(scores[rows]))
        if metric == self.metric and len(ranked := self.ranked(metric)):
            dropped = list(self.raced_out)
            means[dropped] = np.minimum(means[dropped], means[ranked[0]])
        return means

    def ranked(self, metric: str) -> Array:
        """The candidates that have a score on every fold, best first. In halving, those of the last round."""
        return best_first(direction(metric) * self.scores(metric).mean(axis=1), self.rounds)

    @property
    def leader(self) -> int | None:
        """The winner, or else the best candidate so far that has all its folds."""
        if self.winner is not None:
            return self.winner
        return next(map(int, self.ranked(self.metric)), None)

    def cv_results(self) -> dict[str, Any]:
        """scikit-learn's table, with a row for every candidate."""
        from parsearch.results.cv_results import cv_results

        return cv_results(self)

    @cached_property
    def leaderboard(self) -> "pd.DataFrame":
        """A row for each candidate that has a result, indexed by candidate, the winner first.

        ``status`` is ``complete``, ``partial`` (raced out, not finished, or from an earlier round of
        halving) or ``failed``. ``mean`` is from `estimates`, and ``error`` is the standard error over the
        ``folds`` with a score.
        """
        import pandas as pd

        scores, means = pd.DataFrame(self.scores(self.metric)), self.estimates(self.metric)
        folds = scores.count(axis=1)
        seconds = self.table(self.history.column("fit_time") + self.history.column("score_time"))
        stage = np.where(folds < self.ran.sum(axis=1), 2, 1)
        stage[self.ranked(self.metric)] = 0
        board = pd.DataFrame(
            {
                "mean": means,
                "error": scores.sem(axis=1),
                "folds": folds,
                "seconds": pd.DataFrame(seconds).mean(axis=1),
                "round": self.rounds,
                "status": np.array(["complete", "partial", "failed"])[stage],
            }
        ).rename_axis("candidate")
        order = np.lexsort((-direction(self.metric) * means, -self.rounds, stage, board.index != self.winner))
        return board.iloc[order[self.ran[order].any(axis=1)]]


class FittedSearch(Protocol):
    """Any of parsearch's searches, after a ``fit`` that ended or was interrupted."""

    def _search_result(self) -> SearchResult: ...


def result_of(search: FittedSearch) -> SearchResult:
    if not hasattr(search, "_search_result"):
        raise ValueError(
            f"This {type(search).__name__} has no results. Pass a parsearch search after its fit."
        )
    return search._search_result()
