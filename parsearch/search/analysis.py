"""What can be learnt from a finished search beyond its winner."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from parsearch._compat.sklearn import Interval, validate_parameter_constraints
from parsearch.core import specs
from parsearch.core.records import Array, Estimator
from parsearch.ensemble.blend import blend
from parsearch.metrics.labels import labels_of
from parsearch.results import corrected_score
from parsearch.results.out_of_fold import OutOfFold, Predictions, PredictionStore
from parsearch.results.ranked_candidates import RESAMPLES, RankedCandidates
from parsearch.results.rounds import all_results, round_of, rows_left_out, winner_of
from parsearch.results.simplest import By, simplest_within, standard_error
from parsearch.search.run import SearchRun

if TYPE_CHECKING:
    import pandas as pd

_SHARE = [Interval(Real, 0, 1, closed="neither")]
_CONSTRAINTS = {
    "confidence": _SHARE,
    "alpha": _SHARE,
    "n_resamples": [Interval(Integral, 20, 5000, closed="both")],
    "max_members": [Interval(Integral, 1, None, closed="left")],
}


class AnalysisMixin:
    """A mixin for searches."""

    _memory: PredictionStore

    def _watch(self: Any, run: SearchRun) -> None:
        """Called before the first fit."""
        metric = self.refit if isinstance(self.refit, str) else None
        self._memory = PredictionStore(run, metric, self._count_candidates() * self.n_splits_)

    @property
    def labels_(self) -> Array:
        """The classes, in the order of the confusion matrices."""
        if not hasattr(self, "_memory") or self._memory.labels is None:
            raise AttributeError("Only a fitted search over a classifier has labels_.")
        return self._memory.labels

    @property
    def confusion_matrix_(self: Any) -> Array:
        """The winner's counts over all folds, with a row for each true class."""
        matrix = self._memory.confusions.matrix(self._candidate(self.best_index_), len(self.labels_))
        if matrix is None:
            raise AttributeError(
                "The winner's confusion matrix was not kept. Call confusion_matrix(X=X, y=y)."
            )
        return matrix

    @property
    def out_of_fold_(self: Any) -> OutOfFold:
        """The winner's :meth:`out_of_fold` predictions, if they were kept."""
        try:
            return self.out_of_fold(int(self.best_index_))
        except ValueError as error:
            raise AttributeError(f"{error} Call out_of_fold(X=X, y=y).") from None

    def out_of_fold(
        self: Any, candidate: int | None = None, X: Any = None, y: Any = None, **params: Any
    ) -> OutOfFold:
        """One candidate's predictions of the rows that it was tested on.

        Parameters
        ----------
        candidate : int, default=None
            A row of ``cv_results_``. None is the winner.
        X, y, **params
            As given to ``fit``. They are needed only for predictions that were not kept.

        Returns
        -------
        OutOfFold
            ``rows``, ``actual`` and ``predicted``, in the order of the rows.
        """
        index = self._candidate(candidate)
        tested = Predictions(self, round_of(self, index), X, y, params)
        model = specs.configure(self.estimator, all_results(self)["params"][index])
        labels = labels_of(tested.truth.y) if is_classifier(model) else None
        ((_, _, predicted),) = tested.of([index], ["predict"], labels)
        order = np.argsort(tested.rows, kind="stable")
        predicted = predicted if labels is None else labels[predicted]
        return OutOfFold(tested.rows[order], tested.actual[order], predicted[order])

    def confusion_matrix(
        self: Any, candidate: int | None = None, X: Any = None, y: Any = None, **params: Any
    ) -> Array:
        """One candidate's counts over the folds that it ran, with a row for each true class in ``labels_``.

        Parameters
        ----------
        candidate, X, y, **params
            As for :meth:`out_of_fold`. Matrices are dropped, worst candidates first, only past 16 MiB.
        """
        from sklearn.metrics import confusion_matrix

        index = self._candidate(candidate)
        if not self._memory.classified:
            raise ValueError(
                "Confusion matrices need a classifier with one of at most 1,000 labels for each row."
            )
        matrix = self._memory.confusions.matrix(index, len(self.labels_))
        if matrix is None:
            return confusion_matrix(*self.out_of_fold(candidate, X, y, **params)[1:], labels=self.labels_)
        return matrix

    def _candidate(self: Any, candidate: int | None) -> int:
        """Its number in the history, from its row in ``cv_results_``."""
        if candidate is None and (winner := winner_of(self)) is not None:
            return winner
        if candidate is None or not hasattr(self, "cv_results_"):
            return int(RankedCandidates.of(self, None).ranked[0])
        count = len(self.cv_results_["params"])
        if not isinstance(candidate, Integral) or not 0 <= candidate < count:
            raise ValueError(
                f"candidate must be a row of cv_results_, from 0 to {count - 1}, not {candidate!r}."
            )
        return int(candidate) + rows_left_out(self)

    def corrected_score(
        self,
        X: Any = None,
        y: Any = None,
        *,
        metric: str | None = None,
        confidence: float = 0.95,
        n_resamples: int = RESAMPLES,
        random_state: Any = 0,
        **params: Any,
    ) -> corrected_score.CorrectedScore:
        """Estimate the winner's score on new data, without the optimism of ``best_score_``.

        It bootstraps the out-of-fold predictions of the candidates that finished.

        Parameters
        ----------
        X, y, **params
            As given to ``fit``. They are needed only for predictions that were not kept.
        metric : str, default=None
            One of the search's metrics. None is the one that ``refit`` names.
        confidence : float, default=0.95
            The level of the interval.
        n_resamples : int, default=500
            The number of bootstrap resamples.
        random_state : int, RandomState or None, default=0
            The seed of the resamples.

        Returns
        -------
        CorrectedScore
            With ``estimate``, ``low``, ``high`` and ``best_score``.
        """
        validate_parameter_constraints(_CONSTRAINTS, locals(), "corrected_score")
        candidates, random = RankedCandidates.of(self, metric), check_random_state(random_state)
        measure, ranked = candidates.measure(X, y, params), candidates.ranked.tolist()
        resampled: Any
        if measure is None:
            resampled, count = "folds", candidates.scores.shape[1]
            scorings = corrected_score.by_folds(candidates.scores, ranked)
        else:
            units = corrected_score.units_of(measure, random)
            resampled, count = "rows" if measure.tested.truth.groups is None else "groups", units.max() + 1
            scorings = corrected_score.by_rows(measure, ranked, units)
        bounds = corrected_score.corrected(
            scorings, corrected_score.draw(count, n_resamples, random), confidence
        )
        best = float(candidates.scores[ranked[0]].mean())
        return corrected_score.CorrectedScore(*bounds, best, confidence, len(ranked), resampled)

    def compare(
        self: Any,
        X: Any = None,
        y: Any = None,
        *,
        metric: str | None = None,
        alpha: float = 0.05,
        **params: Any,
    ) -> "pd.DataFrame":
        """Say which candidates cannot be told apart from the best.

        The test is Nadeau and Bengio's paired t-test, which is corrected for folds that share training rows.
        After a single split it is a paired bootstrap of the tested rows.

        Parameters
        ----------
        X, y, metric, **params
            As for :meth:`corrected_score`. X and y can be needed only after a single split.
        alpha : float, default=0.05
            The level of each two-sided test.

        Returns
        -------
        DataFrame
            The finished candidates, best first, indexed by their row in ``cv_results_``. The columns are
            ``params``, ``mean``, ``behind``, ``standard_error`` (of that gap), ``p_value`` and ``tied``.
        """
        import pandas as pd

        validate_parameter_constraints(_CONSTRAINTS, locals(), "compare")
        candidates = RankedCandidates.of(self, metric)
        scores = candidates.scores[candidates.ranked]
        gaps, folds = scores[0] - scores, scores.shape[1]
        if folds > 1:
            overlap = self._memory.test_to_train[round_of(self, candidates.ranked[0])]
            errors, freedom = gaps.std(axis=1, ddof=1) * np.sqrt(1 / folds + overlap), folds - 1
        else:
            resampled = candidates.resampled(X, y, params)
            errors, freedom = np.nanstd(resampled[0] - resampled, axis=1), RESAMPLES
        behind = gaps.mean(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            p_values = np.where(behind > 0, 2 * stats.t.sf(behind / errors, freedom), 1.0)
        columns = {
            "params": [all_results(self)["params"][index] for index in candidates.ranked],
            "mean": scores.mean(axis=1),
        }
        columns |= {
            "behind": behind,
            "standard_error": errors,
            "p_value": p_values,
            "tied": p_values >= alpha,
        }
        return pd.DataFrame(
            columns, index=pd.Index(candidates.ranked - rows_left_out(self), name="candidate")
        )

    def simplest(
        self: Any, by: By = None, X: Any = None, y: Any = None, *, metric: str | None = None, **params: Any
    ) -> dict[str, Any]:
        """The parameters of the simplest candidate within one standard error of the best.

        Parameters
        ----------
        by : str, list of str or callable, default=None
            What simple means, as for :func:`parsearch.one_standard_error`.
        X, y, metric, **params
            As for :meth:`compare`.
        """
        candidates = RankedCandidates.of(self, metric)
        if candidates.scores.shape[1] > 1:
            error = standard_error(candidates.scores[candidates.ranked[0]])
        else:
            error = float(np.nanstd(candidates.resampled(X, y, params)[0]))
        index = simplest_within(all_results(self), candidates.metric, candidates.ranked, error, by)
        return dict(all_results(self)["params"][index])

    def ensemble(
        self, X: Any, y: Any, *, metric: str | None = None, max_members: int = 10, **params: Any
    ) -> Estimator:
        """Choose a weighted blend of candidates by their out-of-fold predictions, and fit it on all rows.

        Parameters
        ----------
        X, y, **params
            As given to ``fit``.
        metric : str, default=None
            As for :meth:`corrected_score`. The blend is at least as good as the winner on it, out of fold.
        max_members : int, default=10
            The most candidates in the blend.

        Returns
        -------
        VotingClassifier or VotingRegressor
            scikit-learn's own, fitted. Each member is named by its row in ``cv_results_``.
        """
        validate_parameter_constraints(_CONSTRAINTS, locals(), "ensemble")
        if X is None or y is None:
            raise ValueError("A blend is fitted on X and y, so both are needed.")
        candidates = RankedCandidates.of(self, metric)
        tested = candidates.predictions(X, y, params)
        return blend(
            self, candidates.ranked, tested, candidates.scorer, candidates.labels(tested), max_members
        )
