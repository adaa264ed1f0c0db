"""Successive halving, with the same rounds and results as scikit-learn's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import resample

from parsearch._compat.sklearn import VERSION, BaseSearchCV, count_rows, successive_halving
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array, Request
from parsearch.results.cv_results import from_round
from parsearch.results.search_result import SearchResult
from parsearch.runtime.search_job import SearchJob
from parsearch.runtime.settings import Journal, OnCandidate, OnResult
from parsearch.search.base import SEARCH_CONSTRAINTS, Search
from parsearch.search.callbacks import CallbackTask
from parsearch.search.grid import GridSearchCV
from parsearch.search.run import SearchRun
from parsearch.strategies.halving import Halving, Params, Round, Schedule

_CONSTRAINTS = {
    **{name: rule for name, rule in SEARCH_CONSTRAINTS.items() if name != "race"},
    "scoring": BaseSearchCV._parameter_constraints["scoring"],
}


def _print(**figures: object) -> None:
    for name, value in figures.items():
        print(f"{name}: {value}")


@dataclass(frozen=True)
class _Subsampled:
    """A splitter that keeps a random share of each side of another's splits."""

    splitter: BaseCrossValidator
    share: float
    random_state: int | np.random.RandomState | None

    def split(self, X: Any, y: Any, **params: Any) -> Iterator[tuple[Array, Array]]:
        for train, test in self.splitter.split(X, y, **params):
            yield self._sample(train), self._sample(test)

    def _sample(self, rows: Array) -> Array:
        count = int(self.share * len(rows))
        return resample(rows, n_samples=count, replace=False, random_state=self.random_state)


class _Halving(Search):
    race = False
    min_resources_: int

    def _check_job(self, job: SearchJob) -> None:
        super()._check_job(job)
        self._n_samples_orig = count_rows(job.job.X)

    def _planned_candidates(self) -> Any:
        return self._generate_candidate_params()

    def _build_strategy(self, run: SearchRun, task: CallbackTask, refit_early: bool = False) -> Halving:
        by_rows, planned = self.resource == "n_samples", self._planned_candidates()
        # scikit-learn draws the candidates once more for this check, which moves a RandomState on.
        if not by_rows and any(self.resource in params for params in run.draw(planned)):
            raise ValueError(
                f"Cannot use parameter {self.resource} as the resource since it is part of the searched "
                "parameters."
            )
        candidates = run.draw(planned)
        rounds = self._schedule(len(candidates)).rounds
        folds = [run.add_folds(self._splitter_of(run.job.splitter, each.number)) for each in rounds]
        run.expect(sum(each.n_candidates for each in rounds) * run.job.n_splits)
        task = task.begin("search", len(rounds), sequential=True)

        def start(this: Round, entrants: Sequence[Params]) -> Request:
            own = task.begin("halving-iteration", len(entrants) * run.job.n_splits)
            if self.verbose:
                print("-" * 10)
                _print(iter=this.number, n_candidates=len(entrants), n_resources=this.n_resources)
            if not by_rows:
                entrants = [{**params, self.resource: this.n_resources} for params in entrants]
            columns = {
                "iter": [this.number] * len(entrants),
                "n_resources": [this.n_resources] * len(entrants),
            }
            return run.request(entrants, folds[this.number], own, columns)

        def means(request: Request) -> Array:
            return run.checked_results()[f"mean_test_{run.result().metric}"][request.candidates[0].index :]

        return Halving(rounds, candidates, start, means)

    def _splitter_of(self, splitter: BaseCrossValidator, round_number: int) -> Any:
        if self.resource != "n_samples":
            return splitter
        return _Subsampled(
            splitter, self.n_resources_[round_number] / self._n_samples_orig, self.random_state
        )

    def _schedule(self, n_candidates: int) -> Schedule:
        """Work out the rounds, and set the attributes that describe them."""
        schedule = Schedule.of(
            n_candidates,
            self.factor,
            self.min_resources_,
            self.max_resources_,
            exhaust=self.min_resources == "exhaust",
            aggressive=self.aggressive_elimination,
        )
        self.min_resources_, self.n_remaining_candidates_ = schedule.min_resources, schedule.remaining
        self.n_required_iterations_, self.n_possible_iterations_ = schedule.required, schedule.possible
        self.n_iterations_ = len(schedule.rounds)
        self.n_resources_ = [each.n_resources for each in schedule.rounds]
        self.n_candidates_ = [each.n_candidates for each in schedule.rounds]
        if self.verbose:
            _print(
                n_iterations=self.n_iterations_,
                n_required_iterations=schedule.required,
                n_possible_iterations=schedule.possible,
                min_resources_=self.min_resources_,
                max_resources_=self.max_resources_,
                aggressive_elimination=self.aggressive_elimination,
                factor=self.factor,
            )
        return schedule

    def _shown_to_run_search(self, results: dict[str, Any], metric: str) -> dict[str, Any]:
        """A subclass may call scikit-learn's schedule, which knows only one metric."""
        return {**results, "mean_test_score": results[f"mean_test_{metric}"]}

    def _finish(self, result: SearchResult) -> int | None:
        winner, results = super()._finish(result), self.cv_results_
        if winner is not None:
            self.best_score_ = results[f"mean_test_{result.metric}"][winner]
        if VERSION >= (1, 10):  # Its cv_results_ holds only the round that chose the winner.
            self.all_cv_results_ = {k: v for k, v in results.items() if not k.startswith("rank_")}
            self.cv_results_ = from_round(
                self.all_cv_results_, results["iter"][-1 if winner is None else winner]
            )
            if winner is not None:
                self.best_index_ -= len(results["params"]) - len(self.cv_results_["params"])
        return winner

    @staticmethod
    def _select_best_index(
        refit: bool | str | Callable[..., int], metric: str, results: Mapping[str, Any]
    ) -> int:
        """The best of the last round that has a score, since rounds are not comparable."""
        if callable(refit):
            return BaseSearchCV._select_best_index(refit, metric, results)
        scores, rounds = results[f"mean_test_{metric or 'score'}"], results["iter"]
        last = rounds[~np.isnan(scores)].max()
        return int(np.nanargmax(np.where(rounds == last, scores, np.nan)))


class HalvingGridSearchCV(_Halving, successive_halving.HalvingGridSearchCV):
    """Try every combination with few resources, and give more to the best in each round.

    It has the parameters, attributes and methods of :class:`sklearn.model_selection.HalvingGridSearchCV`,
    gives the same results for a ``random_state``, and has the additions of :class:`GridSearchCV` except
    ``race``. ``scoring`` may name several metrics: the one that ``refit`` names decides who goes on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from parsearch import HalvingGridSearchCV
    >>> grid = {"C": [0.1, 1, 10], "gamma": [0.01, 0.1, 1]}
    >>> search = HalvingGridSearchCV(SVC(), grid, random_state=0).fit(*load_iris(return_X_y=True))
    >>> search.n_candidates_, search.n_resources_
    ([9, 3], [30, 90])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **successive_halving.HalvingGridSearchCV._parameter_constraints,
        **_CONSTRAINTS,
    }

    def __init__(
        self,
        estimator: Estimator,
        param_grid: Any,
        *,
        factor: float = 3,
        resource: str = "n_samples",
        max_resources: int | str = "auto",
        min_resources: int | str = "exhaust",
        aggressive_elimination: bool = False,
        cv: Any = 5,
        scoring: Any = None,
        refit: Any = True,
        error_score: float | str = np.nan,
        return_train_score: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        client: Any = None,
        share: bool | str = True,
        journal: Journal | None = None,
        fit_timeout: float | None = None,
        time_budget: float | None = None,
        pos_label: Any = None,
        on_result: OnResult | None = None,
        on_candidate: OnCandidate | None = None,
        progress: bool | None = None,
    ) -> None:
        self._keep(locals())

    _count_candidates = GridSearchCV._count_candidates


class HalvingRandomSearchCV(_Halving, successive_halving.HalvingRandomSearchCV):
    """Try random candidates with few resources, and give more to the best in each round.

    It has the parameters, attributes and methods of :class:`sklearn.model_selection.HalvingRandomSearchCV`,
    gives the same results for a ``random_state``, and has the additions of :class:`HalvingGridSearchCV`.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from parsearch import HalvingRandomSearchCV
    >>> search = HalvingRandomSearchCV(SVC(), {"C": loguniform(0.1, 100)}, random_state=0)
    >>> search.fit(*load_iris(return_X_y=True)).n_candidates_
    [5, 2]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **successive_halving.HalvingRandomSearchCV._parameter_constraints,
        **_CONSTRAINTS,
    }

    def __init__(
        self,
        estimator: Estimator,
        param_distributions: Any,
        *,
        n_candidates: int | str = "exhaust",
        factor: float = 3,
        resource: str = "n_samples",
        max_resources: int | str = "auto",
        min_resources: int | str = "smallest",
        aggressive_elimination: bool = False,
        cv: Any = 5,
        scoring: Any = None,
        refit: Any = True,
        error_score: float | str = np.nan,
        return_train_score: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        client: Any = None,
        share: bool | str = True,
        journal: Journal | None = None,
        fit_timeout: float | None = None,
        time_budget: float | None = None,
        pos_label: Any = None,
        on_result: OnResult | None = None,
        on_candidate: OnCandidate | None = None,
        progress: bool | None = None,
    ) -> None:
        self._keep(locals())
