"""What can be learnt from a finished search beyond its winner."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import takewhile
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from parsearch._compat.sklearn import Interval, StrOptions, validate_parameter_constraints
from parsearch.core import specs
from parsearch.core.history import History
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array
from parsearch.ensemble.blend import blend
from parsearch.metrics.bootstrap import draw_resamples
from parsearch.results import corrected_score
from parsearch.results.importances import importances
from parsearch.results.out_of_fold import FitInputs, OutOfFold, PredictionStore, out_of_fold
from parsearch.results.ranked_candidates import RESAMPLES, RankedCandidates
from parsearch.results.search_result import SearchDetails, SearchResult
from parsearch.results.simplest import By, metric_among, simplest_within, standard_error
from parsearch.results.ties import compare_with_best
from parsearch.runtime.settings import Settings
from parsearch.tracking.work import Work

if TYPE_CHECKING:
    import pandas as pd

_FRACTION = [Interval(Real, 0, 1, closed="neither")]
_CONSTRAINTS = {
    "confidence": _FRACTION,
    "method": [StrOptions({"predict", "predict_proba", "decision_function"})],
    "alpha": _FRACTION,
    "n_resamples": [Interval(Integral, 20, 5000, closed="both")],
    "max_members": [Interval(Integral, 1, None, closed="left")],
}


class AnalysisMixin:
    """The methods of a search that read its `SearchResult`."""

    estimator: Estimator
    scoring: Any
    refit: Any
    pos_label: Any
    best_index_: int
    cv_results_: dict[str, Any]
    history_: History
    n_splits_: int
    scorer_: Any
    work_: Work
    _checked_cv_orig: BaseCrossValidator
    _memory: PredictionStore

    def _search_result(self) -> SearchResult:
        """Built from the fitted attributes, so that it needs nothing of its own in a pickle."""
        if not hasattr(self, "cv_results_"):
            raise NotFittedError(f"This {type(self).__name__} has no results yet. Call fit first.")
        columns = getattr(self, "all_cv_results_", self.cv_results_)
        first_row = len(columns["params"]) - len(self.cv_results_["params"])
        scorers = self.scorer_
        if not isinstance(scorers, dict):
            scorers = dict.fromkeys(self.history_.metrics, scorers)
        resource = getattr(self, "resource", None) if "iter" in columns else None
        return SearchResult(
            self.history_,
            columns["params"],
            self.n_splits_,
            refit=self.refit,
            train_scores=any(name.startswith("mean_train_") for name in columns),
            extra={name: columns[name] for name in takewhile(lambda name: name != "mean_fit_time", columns)},
            raced_out=np.flatnonzero(columns.get("status") == "raced out").tolist(),
            always_status="status" in columns,
            winner=first_row + int(self.best_index_) if hasattr(self, "best_index_") else None,
            first_row=first_row,
            work=self.work_,
            details=SearchDetails(
                type(self).__name__,
                self.estimator,
                self.scoring,
                scorers,
                self._memory,
                resource=None if resource == "n_samples" else resource,
                pos_label=self.pos_label,
            ),
        )

    def _fit_inputs(
        self, X: Any, y: Any, params: Mapping[str, Any], error_score: float | str = "raise"
    ) -> FitInputs | None:
        if X is None:
            return None
        # Its own cv may be a spent generator.
        built = specs.replaced(self, cv=self._checked_cv_orig, error_score=error_score)._build_job(
            X, y, params
        )
        settings = replace(Settings.of(self).silent(), journal=None, time_budget=None)
        return FitInputs(built, settings, bool(params), partial(self._splitter_of, built.splitter))

    def _splitter_of(self, splitter: BaseCrossValidator, round_number: int) -> Any:
        """What splits the rows in a round. Halving samples them."""
        return splitter

    @property
    def labels_(self) -> Array:
        """The classes, in the order of the confusion matrices."""
        if not hasattr(self, "_memory") or self._memory.labels is None:
            raise AttributeError("Only a fitted search over a classifier has labels_.")
        return self._memory.labels

    @property
    def confusion_matrix_(self) -> Array:
        """The winner's counts over all folds, with a row for each true class."""
        row = self.best_index_  # Without a winner, this is the AttributeError.
        winner = _candidate(self._search_result(), row)
        matrix = self._memory.confusions.matrix(winner, len(self.labels_))
        if matrix is None:
            raise AttributeError(
                "The winner's confusion matrix was not kept. Call confusion_matrix(X=X, y=y)."
            )
        return matrix

    @property
    def out_of_fold_(self) -> OutOfFold:
        """The winner's :meth:`out_of_fold` predictions, if they were kept."""
        try:
            return self.out_of_fold(int(self.best_index_))
        except ValueError as error:
            raise AttributeError(f"{error} Call out_of_fold(X=X, y=y).") from None

    def out_of_fold(
        self,
        candidate: int | None = None,
        X: Any = None,
        y: Any = None,
        *,
        method: str = "predict",
        **params: Any,
    ) -> OutOfFold:
        """One candidate's predictions of the rows that it was tested on.

        Parameters
        ----------
        candidate : int, default=None
            A row of ``cv_results_``. None is the winner.
        X, y, **params
            As given to ``fit``. They are needed only for predictions that were not kept.
        method : "predict", "predict_proba" or "decision_function", default="predict"
            What to give as ``predicted``. Probabilities have a column for each class in ``labels_``.

        Returns
        -------
        OutOfFold
            ``rows``, ``actual`` and ``predicted``, in the order of the rows.
        """
        validate_parameter_constraints(_CONSTRAINTS, locals(), "out_of_fold")
        result = self._search_result()
        return out_of_fold(result, _candidate(result, candidate), self._fit_inputs(X, y, params), method)

    def confusion_matrix(
        self, candidate: int | None = None, X: Any = None, y: Any = None, **params: Any
    ) -> Array:
        """One candidate's counts over the folds that it ran, with a row for each true class in ``labels_``.

        Parameters
        ----------
        candidate, X, y, **params
            As for :meth:`out_of_fold`. Matrices are dropped, worst candidates first, only past 16 MiB.
        """
        from sklearn.metrics import confusion_matrix

        index = _candidate(self._search_result(), candidate)
        if not self._memory.classified:
            raise ValueError(
                "Confusion matrices need a classifier with one of at most 1,000 labels for each row."
            )
        matrix = self._memory.confusions.matrix(index, len(self.labels_))
        if matrix is None:
            return confusion_matrix(*self.out_of_fold(candidate, X, y, **params)[1:], labels=self.labels_)
        return matrix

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

        It bootstraps the out-of-fold predictions of all candidates. Those that a race or halving dropped
        first get the folds that they lack, which can take a few times as long as the search did.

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
        candidates, random = (
            RankedCandidates.of(self._search_result(), metric),
            check_random_state(random_state),
        )
        ranked, dropped = candidates.ranked.tolist(), candidates.dropped()
        if dropped and X is None and self._memory.data is not None:
            X, y, params = self._memory.data  # type: ignore[assignment]
        needed = dropped or candidates.scorer is not None
        inputs = self._fit_inputs(X, y, params, error_score=np.nan) if needed else None
        measure = candidates.measure(inputs)
        resampled: Any
        if measure is None:
            resampled, table = "folds", candidates.scores[ranked]
            if dropped:
                table = np.vstack([table, candidates.predictions(inputs).scores(dropped, candidates.metric)])
            scorings, count = corrected_score.by_folds(table, ranked + dropped), table.shape[1]
        else:
            units = measure.units(random)
            resampled, count = "rows" if measure.tested.truth.groups is None else "groups", units.max() + 1
            scorings = corrected_score.by_rows(measure, ranked, units, dropped)
        winners = corrected_score.resampled_winners(scorings, draw_resamples(count, n_resamples, random))
        best = float(candidates.scores[ranked[0]].mean())
        bounds = winners.interval(confidence, ceiling=best if dropped else np.inf)
        return corrected_score.CorrectedScore(*bounds, best, confidence, winners.entered, resampled)

    def compare(
        self,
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
        validate_parameter_constraints(_CONSTRAINTS, locals(), "compare")
        candidates = RankedCandidates.of(self._search_result(), metric)
        inputs = self._fit_inputs(X, y, params) if self.n_splits_ == 1 else None
        return compare_with_best(candidates, alpha, inputs)

    def importances(self, *, metric: str | None = None) -> "pd.Series":
        """How much each parameter moves the score, over the values that were tried.

        Parameters
        ----------
        metric : str, default=None
            One of the search's metrics. None is the one that ``refit`` names, or else the first.

        Returns
        -------
        Series
            Shares that sum to 1, by parameter name, largest first. A parameter is left out wherever it has
            no effect, as ``gamma`` with a linear kernel, and altogether if it took only one value.
        """
        result = self._search_result()
        return importances(result, metric and metric_among(result.history.metrics, metric))

    def simplest(
        self, by: By = None, X: Any = None, y: Any = None, *, metric: str | None = None, **params: Any
    ) -> dict[str, Any]:
        """The parameters of the simplest candidate within one standard error of the best.

        Parameters
        ----------
        by : str, list of str or callable, default=None
            What simple means, as for :func:`parsearch.one_standard_error`.
        X, y, metric, **params
            As for :meth:`compare`.
        """
        candidates = RankedCandidates.of(self._search_result(), metric)
        if candidates.scores.shape[1] > 1:
            error = standard_error(candidates.scores[candidates.ranked[0]])
        else:
            error = float(np.nanstd(candidates.resampled(self._fit_inputs(X, y, params))[0]))
        tried, means = candidates.result.params, candidates.scores.mean(axis=1)
        return dict(tried[simplest_within(tried, means, candidates.ranked, error, by)])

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
        candidates = RankedCandidates.of(self._search_result(), metric)
        if y is None or (inputs := self._fit_inputs(X, y, params)) is None:
            raise ValueError("A blend is fitted on X and y, so both are needed.")
        return blend(candidates, inputs, max_members)


def _candidate(result: SearchResult, row: int | None) -> int:
    """The candidate in a row of ``cv_results_``. None is the winner, or else the best so far."""
    if row is None:
        return int(RankedCandidates.of(result, None).ranked[0]) if result.winner is None else result.winner
    count = len(result.params) - result.first_row
    if not isinstance(row, Integral) or not 0 <= row < count:
        raise ValueError(f"candidate must be a row of cv_results_, from 0 to {count - 1}, not {row!r}.")
    return int(row) + result.first_row
