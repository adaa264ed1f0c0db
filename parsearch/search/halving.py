"""Successive halving: scikit-learn's own schedule, with each round run on the engine."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from parsearch._compat.sklearn import VERSION, BaseSearchCV, count_rows, successive_halving
from parsearch.core.records import Estimator
from parsearch.results.cv_results import from_round
from parsearch.runtime.settings import Journal, OnResult
from parsearch.search.base import SEARCH_CONSTRAINTS, Search
from parsearch.search.grid import GridSearchCV
from parsearch.search.run import SearchRun

_CONSTRAINTS = {
    **{name: rule for name, rule in SEARCH_CONSTRAINTS.items() if name != "race"},
    "scoring": BaseSearchCV._parameter_constraints["scoring"],
}


class _Halving(Search):
    race = False

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the rounds, then refit the best candidate, as :meth:`GridSearchCV.fit` does."""
        super().fit(X, y, **params)
        if VERSION >= (1, 10):  # Its cv_results_ holds only the round that chose the winner.
            results = self.cv_results_
            self.all_cv_results_ = {
                name: each for name, each in results.items() if not name.startswith("rank_")
            }
            self.cv_results_ = from_round(
                self.all_cv_results_, results["iter"][getattr(self, "best_index_", -1)]
            )
            if hasattr(self, "best_index_"):
                self.best_index_ -= len(results["params"]) - len(self.cv_results_["params"])
        return self

    def _begin(self, X: Any, y: Any, params: dict[str, Any]) -> tuple[SearchRun, Any]:
        run, metric = super()._begin(X, y, params)
        self._n_samples_orig = count_rows(run.session.job.X)
        return run, metric

    def _planned_candidates(self) -> Any:
        return self._generate_candidate_params()

    def _search(self, run: SearchRun, context: Any) -> None:
        def evaluate(*arguments: Any, **keywords: Any) -> dict[str, Any]:
            # The schedule has no way to stop early. Rounds past the time budget are left out of the results.
            results = run.results() if run.out_of_time else run.evaluate(*arguments, **keywords)
            metric = self._guiding_metric(run)
            return {**results, "mean_test_score": results[f"mean_test_{metric}"]}

        self._run_search(evaluate, **({} if context is None else {"callback_ctx": context}))

    def _guiding_metric(self, run: SearchRun) -> str:
        metrics = run.session.history.metrics
        named = getattr(self.refit, "metric", self.refit)
        return named if isinstance(named, str) and named in metrics else next(iter(metrics))

    def _choose(self, run: SearchRun, metric: Any) -> None:
        super()._choose(run, metric)
        if hasattr(self, "best_index_"):
            self.best_score_ = self.cv_results_[f"mean_test_{self._guiding_metric(run)}"][self.best_index_]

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
        progress: bool | None = None,
    ) -> None:
        self._keep(locals())
