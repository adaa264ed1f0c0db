"""Grid and random search."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn import model_selection

from parsearch.core.protocols import Estimator
from parsearch.runtime.search_job import SearchJob
from parsearch.runtime.settings import Journal, OnCandidate, OnResult, Settings
from parsearch.search.base import SEARCH_CONSTRAINTS, Search
from parsearch.search.run import SearchRun
from parsearch.search.stopping import STOPPING_CONSTRAINTS, ListedStopping


class _ListedSearch(Search):
    """A search whose candidates are all known at the start."""

    early_stopping: int | None = None

    def _start(self, job: SearchJob, settings: Settings) -> SearchRun:
        run = super()._start(job, settings)
        if self.early_stopping:
            spaces = self.param_grid if hasattr(self, "param_grid") else self.param_distributions
            run.stopping = ListedStopping(job.job.estimator, spaces, self.early_stopping, self.refit)
        return run


class GridSearchCV(_ListedSearch, model_selection.GridSearchCV):
    """Evaluate every combination of parameter values, on Dask.

    It has the parameters, attributes and methods of :class:`sklearn.model_selection.GridSearchCV`, and
    gives the same ``cv_results_``. Only the additions are listed here.

    Parameters
    ----------
    n_jobs : int, default=None
        None or -1 uses the active Dask client, or else every local core. Another number is the most fits
        at once. 1 runs them in this process.
    client : Client, cluster or str, default=None
        The Dask cluster to use. It is never closed or reconfigured.
    share : bool or "approximate", default=True
        Whether candidates share work. "approximate" also allows shortcuts that change scores slightly.
    race : bool, default=False
        Stop giving folds to candidates that are clearly behind.
    early_stopping : int, default=None
        Rounds of patience. Each booster gets the number of rounds at which its mean score over the folds is
        best, up to the most in the grid, or else the estimator's own. True suits the patience to the
        learning rate.
    journal : str or path, default=None
        A file that stores each result as it arrives. The same call then resumes from it.
    fit_timeout : float, default=None
        Seconds after which one fit is killed and given ``error_score``.
    time_budget : float, default=None
        Seconds after which the search ends, and refits the best complete candidate.
    pos_label : label, default=None
        The positive class, for the scorers that take one.
    on_result : callable, default=None
        Called in this process with a :class:`parsearch.Result` for each candidate and fold.
    on_candidate : callable, default=None
        Called in this process with a :class:`parsearch.CandidateResult`, once for each candidate.
    progress : bool, default=None
        Whether to show a live bar. None shows it on a terminal or in a notebook.

    Attributes
    ----------
    work_ : Work
        The fits asked for, run, shared, raced out, resumed and failed, and the CPU seconds.
    history_ : History
        Its ``to_frame()`` has a row for each candidate and fold, with times, worker and any error.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from parsearch import GridSearchCV
    >>> forest = RandomForestClassifier(random_state=0)
    >>> search = GridSearchCV(forest, {"n_estimators": [5, 10, 20]}).fit(*load_iris(return_X_y=True))
    >>> search.work_.asked, search.work_.run
    (15, 5)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **model_selection.GridSearchCV._parameter_constraints,
        **SEARCH_CONSTRAINTS,
        **STOPPING_CONSTRAINTS,
    }

    def __init__(
        self,
        estimator: Estimator,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        client: Any = None,
        share: bool | str = True,
        race: bool = False,
        early_stopping: int | None = None,
        journal: Journal | None = None,
        fit_timeout: float | None = None,
        time_budget: float | None = None,
        pos_label: Any = None,
        on_result: OnResult | None = None,
        on_candidate: OnCandidate | None = None,
        progress: bool | None = None,
    ) -> None:
        self._keep(locals())

    def _planned_candidates(self) -> Any:
        return model_selection.ParameterGrid(self.param_grid)

    def _count_candidates(self) -> int:
        grids = self._planned_candidates().param_grid  # len() cannot hold the size of a huge grid.
        return sum(math.prod(map(len, grid.values())) for grid in grids if isinstance(grid, Mapping))


class RandomizedSearchCV(_ListedSearch, model_selection.RandomizedSearchCV):
    """Evaluate parameter values drawn at random, on Dask.

    It has the parameters, attributes and methods of :class:`sklearn.model_selection.RandomizedSearchCV`,
    draws the same candidates for a ``random_state``, and has the additions of :class:`GridSearchCV`.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from parsearch import RandomizedSearchCV
    >>> search = RandomizedSearchCV(SVC(), {"C": loguniform(0.1, 100)}, n_iter=4, random_state=0)
    >>> round(float(search.fit(*load_iris(return_X_y=True)).best_score_), 2)
    0.99
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **model_selection.RandomizedSearchCV._parameter_constraints,
        **SEARCH_CONSTRAINTS,
        **STOPPING_CONSTRAINTS,
    }

    def __init__(
        self,
        estimator: Estimator,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        client: Any = None,
        share: bool | str = True,
        race: bool = False,
        early_stopping: int | None = None,
        journal: Journal | None = None,
        fit_timeout: float | None = None,
        time_budget: float | None = None,
        pos_label: Any = None,
        on_result: OnResult | None = None,
        on_candidate: OnCandidate | None = None,
        progress: bool | None = None,
    ) -> None:
        self._keep(locals())

    def _planned_candidates(self) -> Any:
        return model_selection.ParameterSampler(
            self.param_distributions, self.n_iter, random_state=self.random_state
        )
