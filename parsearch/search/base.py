"""What every search shares: scikit-learn's contract for ``fit``, run on the engine."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from inspect import signature
from typing import Any, ClassVar, Self

from sklearn import model_selection
from sklearn.base import clone, is_classifier

from parsearch._compat.sklearn import BaseSearchCV, MultimetricScorer, fit_context, slice_parameters
from parsearch.core.records import Candidate, Request
from parsearch.core.specs import replaced
from parsearch.executors.machine import core_count
from parsearch.metrics.pos_label import with_pos_label
from parsearch.planning.explain import Explanation
from parsearch.planning.job import Job
from parsearch.planning.planner import Planner
from parsearch.results.cv_results import require_a_winner
from parsearch.runtime.inputs import checked_inputs, splittable
from parsearch.runtime.search_job import SearchJob
from parsearch.runtime.session import Session, check_size
from parsearch.runtime.settings import CONSTRAINTS, HoldsLiveObjects, Settings
from parsearch.search.analysis import AnalysisMixin
from parsearch.search.run import SearchRun
from parsearch.strategies.exhaustive import Exhaustive

SEARCH_CONSTRAINTS = {**CONSTRAINTS, "race": ["boolean"], "pos_label": "no_validation"}

_FITTED = (
    "all_cv_results_",
    "best_estimator_",
    "best_index_",
    "best_params_",
    "best_score_",
    "cv_results_",
    "feature_names_in_",
    "refit_time_",
)


def _hook_params(routed: Any, params: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """scikit-learn routes metadata to its callbacks from 1.10 on. Before, they all get the weights."""
    weights = {} if params.get("sample_weight") is None else {"sample_weight": params["sample_weight"]}
    hooks = ("on_fit_task_begin", "on_fit_task_end")
    return {hook: dict(routed.callback[hook]) if "callback" in routed else weights for hook in hooks}


class Search(AnalysisMixin, HoldsLiveObjects, BaseSearchCV):
    """Comes before a scikit-learn search class, whose ``_run_search`` then chooses the candidates."""

    _parameter_constraints: ClassVar[dict[str, Any]]
    cv: Any

    def _planned_candidates(self) -> Any:
        """The candidates of the first round, with a length, for `explain` and the size limit."""
        raise NotImplementedError

    def _count_candidates(self) -> int:
        return len(self._planned_candidates())

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Evaluate the candidates, then refit the best on all the data.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            The training rows, or a square matrix for an estimator that takes pairwise input.
        y : array-like, default=None
            The target, or None for unsupervised learning.
        **params : dict
            ``groups``, ``sample_weight`` and other metadata, routed as scikit-learn routes them.

        Returns
        -------
        self
            If the search is interrupted or fails, the finished results are left in ``cv_results_``.
        """
        run, metric = self._begin(X, y, params)
        for name in _FITTED:
            self.__dict__.pop(name, None)
        job = run.session.job
        seen = {"estimator": self, "X": job.X, "y": job.y}
        context = None
        if hasattr(self, "_init_callback_context"):  # scikit-learn 1.9 and later.
            context = self._init_callback_context(max_subtasks=1 + (self.refit is not False))
            context.call_on_fit_task_begin(**seen, metadata=job.hook_params["on_fit_task_begin"] or None)
        with run.session:
            self._watch(run)
            try:
                self._search(run, context)
            finally:
                self._publish(run)
            self._choose(run, metric)
            if self.refit:
                outcome = run.refit(int(self.best_index_), context)
                self.best_estimator_, self.refit_time_ = outcome.model, outcome.fit_time
                with suppress(AttributeError):
                    self.feature_names_in_ = self.best_estimator_.feature_names_in_
        if context is not None:
            context.call_on_fit_task_end(**seen, metadata=job.hook_params["on_fit_task_end"] or None)
        return self

    def _build_job(self, X: Any, y: Any, params: Mapping[str, Any]) -> SearchJob:
        """The first step of ``fit``. It starts nothing, and does not change the search."""
        scorer, _ = self._get_scorers()
        X, y, params = checked_inputs(X, y, params, self.client)
        routed = self._get_routed_params_for_fit(slice_parameters(X, params=params))
        splitter = model_selection.check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        job = Job(
            clone(self.estimator),
            X,
            y,
            with_pos_label(scorer, self.pos_label, y),
            dict(routed.estimator.fit),
            dict(routed.scorer.score),
            self.error_score,
            hook_params=_hook_params(routed, params),
        )
        split_params = dict(routed.splitter.split)
        return SearchJob(job, splitter, split_params, splitter.get_n_splits(splittable(X), y, **split_params))

    def _begin(self, X: Any, y: Any, params: dict[str, Any]) -> tuple[SearchRun, Any]:
        built = self._build_job(X, y, params)
        job, self._checked_cv_orig, self.n_splits_ = built.job, built.splitter, built.n_splits
        if hasattr(self, "_check_input_parameters"):
            self._check_input_parameters(X=splittable(job.X), y=job.y, split_params=built.split_params)
        check_size(self._count_candidates(), self.n_splits_)
        session = Session(job, Settings.of(self), self.refit if isinstance(self.refit, str) else None)
        return SearchRun(self, session, built.split_params), self._get_scorers()[1]

    def _search(self, run: SearchRun, context: Any) -> None:
        """Evaluate every candidate. An adaptive search overrides this to run a strategy of its own."""
        if "callback_ctx" in signature(self._run_search).parameters:
            self._run_search(run.evaluate, callback_ctx=context)
        else:
            self._run_search(run.evaluate)

    def _evaluate(self, run: SearchRun, request: Request) -> bool:
        """Run one batch of candidates, and say whether it finished in time."""
        if self.race:
            from parsearch.search.racing import race

            return race(run, request)
        if self._has_one_batch() and run.may_refit_early(request):
            return run.evaluate_and_refit(request)
        return run.session.run(Exhaustive(request))

    def _has_one_batch(self) -> bool:
        plain = (model_selection.GridSearchCV, model_selection.RandomizedSearchCV)
        return any(type(self)._run_search is kind._run_search for kind in plain)

    def _publish(self, run: SearchRun) -> None:
        session = run.session
        if not session.candidates or not (len(session.history) or run.out_of_time):
            return
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # A search that ran to its end has warned already.
            self.cv_results_ = run.results()
        scorer = session.job.scorer
        self.scorer_ = scorer._scorers if isinstance(scorer, MultimetricScorer) else scorer
        self.multimetric_ = session.history.multimetric
        self.history_ = session.history
        self.work_ = session.work
        self._memory.conclude(session, self.n_splits_, run._split_params.get("groups"))

    def _choose(self, run: SearchRun, metric: Any) -> None:
        results = self.cv_results_
        if callable(self.scoring) and self.multimetric_:
            self._check_refit_for_multimetric(run.session.history.metrics)
            metric = self.refit
        if self.multimetric_ and not self.refit:
            return
        if not callable(self.refit):
            require_a_winner(run.session.history, results, metric)
        self.best_index_ = self._select_best_index(self.refit, metric, results)
        if not callable(self.refit):
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]

    def explain(self, X: Any, y: Any = None, **params: Any) -> Explanation:
        """Say what ``fit`` would share, without fitting anything.

        Parameters
        ----------
        X, y, **params
            As for ``fit``.

        Returns
        -------
        Explanation
            Prints as a few lines, and holds the same figures as attributes.
        """
        if isinstance(self.cv, Iterator):  # It can be read only once, and fit needs it too.
            self.cv = list(self.cv)
        twin = replaced(self, random_state=deepcopy(getattr(self, "random_state", None)))
        twin._validate_params()
        run, _ = twin._begin(X, y, params)
        candidates = [Candidate(index, each) for index, each in enumerate(twin._planned_candidates())]
        request = Request(candidates, range(twin.n_splits_), run.ask)
        groups = Planner(run.session.job, self.share).plan(request, core_count())
        return Explanation.of(groups, twin.n_splits_)

    def report(self, path: str | os.PathLike[str]) -> Any:
        """Write the results as one HTML file that needs no network.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        from parsearch.report import write_search_report

        return write_search_report(self, path)
