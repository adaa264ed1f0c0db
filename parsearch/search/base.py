"""What every search shares: scikit-learn's contract for ``fit``, in three steps that others can call.

1. `Search._build_job` checks the data and makes the job. `Search._start` opens a `SearchRun` for it.
2. `Search._build_strategy` makes the strategy that chooses what to evaluate, for a session to run.
3. `Search._finish` sets the fitted attributes from the run's `SearchResult`.

``fit`` then refits the winner.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier

from parsearch._compat.mlflow import autologged
from parsearch._compat.scorers import MultimetricScorer
from parsearch._compat.sklearn import BaseSearchCV, fit_context, slice_parameters
from parsearch.core.ignoring import ignore_warnings
from parsearch.core.interrupts import delay_interrupt
from parsearch.core.records import Candidate, Outcome, Request, ReturnOptions
from parsearch.core.specs import replaced
from parsearch.core.strategy import Strategy
from parsearch.executors.machine import core_count
from parsearch.metrics.pos_label import with_pos_label
from parsearch.planning.explain import Explanation
from parsearch.planning.job import Job
from parsearch.planning.planner import Planner
from parsearch.results.cv_results import require_a_winner
from parsearch.results.search_result import SearchResult
from parsearch.runtime.inputs import checked_inputs, splittable
from parsearch.runtime.limits import check_cv, check_size
from parsearch.runtime.refit import refit
from parsearch.runtime.search_job import SearchJob
from parsearch.runtime.settings import CONSTRAINTS, HoldsLiveObjects, OnCandidate, Settings
from parsearch.search.analysis import AnalysisMixin
from parsearch.search.callbacks import CallbackTask
from parsearch.search.refitting import early_refit, refit_winner
from parsearch.search.run import SearchRun
from parsearch.strategies.exhaustive import Exhaustive
from parsearch.tracking.aggregator import Standing

SEARCH_CONSTRAINTS = {**CONSTRAINTS, "race": ["boolean"], "pos_label": "no_validation"}

_BEST = ("best_index_", "best_params_", "best_score_")
_FITTED = (
    *_BEST,
    "all_cv_results_",
    "best_estimator_",
    "cv_results_",
    "feature_names_in_",
    "refit_time_",
)


def _hook_params(routed: Any, params: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """scikit-learn routes metadata to its callbacks from 1.10 on. Before, they all get the weights."""
    weights = {} if params.get("sample_weight") is None else {"sample_weight": params["sample_weight"]}
    hooks = ("on_fit_task_begin", "on_fit_task_end")
    return {hook: dict(routed.callback[hook]) if "callback" in routed else weights for hook in hooks}


def _batch(run: SearchRun, request: Request) -> Strategy:
    """The strategy for a fixed batch of candidates."""
    if not run.race:
        return Exhaustive(request)
    from parsearch.search.racing import race

    return race(run, request)


@dataclass(frozen=True)
class Finished:
    """A search whose three steps ran elsewhere, as in nested cross-validation.

    After ``set_params(_finished=...)``, the next ``fit`` of a search takes these attributes and only refits.
    """

    attributes: Mapping[str, object]
    #: Why the search failed, if it did.
    error: Exception | None

    @classmethod
    def of(cls, search: "Search", error: Exception | None) -> Self:
        params = search.get_params(deep=False)
        return cls({name: value for name, value in vars(search).items() if name not in params}, error)

    def __sklearn_clone__(self) -> Self:
        return self


class Search(AnalysisMixin, HoldsLiveObjects, BaseSearchCV):
    """The base of every search. It comes before a scikit-learn search class among a search's bases."""

    _parameter_constraints: ClassVar[dict[str, Any]]
    cv: Any
    #: For a search that was pickled before it had this parameter.
    on_candidate: OnCandidate | None = None

    def _planned_candidates(self) -> Any:
        """The candidates of the first round, with a length, for `explain` and the size limit."""
        raise NotImplementedError

    def _count_candidates(self) -> int:
        return len(self._planned_candidates())

    def _races(self) -> bool:
        return bool(self.race)

    @autologged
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
        job = self._build_job(X, y, params)
        finished: Finished | None = self.__dict__.pop("_finished", None)
        if finished is None:
            self._run(run := self._start(job, Settings.of(self)))
            if run.raced_out or any(run.extra.get("iter", ())):
                run.predictions.keep_data(job.job, params)
        else:
            self._refit_finished(job, finished)
        return self

    def set_params(self, **params: Any) -> Self:
        """Set the parameters of the search, or of its estimator with the prefix ``estimator__``."""
        if "_finished" in params:
            self._finished = params.pop("_finished")
        return super().set_params(**params)

    def _run(self, run: SearchRun) -> None:
        """The rest of ``fit``: evaluate the candidates in the run's own session, finish and refit."""
        job, context = run.job.job, None
        seen = {"estimator": self, "X": job.X, "y": job.y}
        if hasattr(self, "_init_callback_context"):  # scikit-learn 1.9 and later.
            context = self._init_callback_context(max_subtasks=1 + (self.refit is not False))
            context.call_on_fit_task_begin(**seen, metadata=job.hook_params["on_fit_task_begin"] or None)
        task, strategy = CallbackTask(self, context), None

        def on_best(best: Standing) -> None:
            self._set_best_so_far(run, best.candidate, best.mean)

        run.session.aggregator.on_best = on_best
        with run.session:
            try:
                if self._has_own_run_search():
                    self._call_run_search(run, task)
                else:
                    strategy = self._build_strategy(run, task, refit_early=True)
                    run.evaluate(strategy)
                    run.checked_results()
                    task.end_subtask()
            except BaseException:
                with delay_interrupt():  # A second Ctrl-C must not cost the results.
                    result = run.stop()
                    self._forget(_BEST)
                    if result.params and (len(result.history) or run.out_of_time):
                        self._publish(result)
                        if (best := result.leader) is not None:
                            self._set_best_so_far(run, best, result.estimates(result.metric)[best])
                raise
            finally:
                run.session.aggregator.on_best = None  # A cycle would keep the data until a collection.
            self._forget(_BEST)
            run.session.winner = winner = self._finish(run.stop())
            if self.refit and winner is not None:
                self._set_best_estimator(refit_winner(run, winner, strategy, task))
        if context is not None:
            context.call_on_fit_task_end(**seen, metadata=job.hook_params["on_fit_task_end"] or None)

    def _set_best_so_far(self, run: SearchRun, candidate: int, score: float) -> None:
        """For callbacks, and for a search that is interrupted."""
        if self.refit or not run.session.history.multimetric:
            self.best_index_, self.best_score_ = candidate, np.float64(score)
            self.best_params_ = run.session.candidates[candidate].params

    def _forget(self, attributes: Iterable[str]) -> None:
        for name in attributes:
            self.__dict__.pop(name, None)

    def _refit_finished(self, job: SearchJob, finished: Finished) -> None:
        if finished.error is not None:
            raise finished.error
        self.__dict__.update(finished.attributes)
        if self.refit:
            self._set_best_estimator(
                refit(job.job, Settings(n_jobs=1, progress=False), [self.best_params_])[0]
            )

    def _set_best_estimator(self, outcome: Outcome) -> None:
        self.best_estimator_, self.refit_time_ = outcome.model, outcome.fit_time
        with suppress(AttributeError):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_

    def _build_job(self, X: Any, y: Any, params: Mapping[str, Any]) -> SearchJob:
        """The first step of ``fit``. It starts nothing, and does not change the search."""
        scorer, _ = self._get_scorers()
        X, y, params = checked_inputs(X, y, params, self.client)
        routed = self._get_routed_params_for_fit(slice_parameters(X, params=params))
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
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

    def _check_job(self, job: SearchJob) -> None:
        """Refuse a search that does not suit its data, or that is too large."""
        self._checked_cv_orig, self.n_splits_ = job.splitter, job.n_splits
        if hasattr(self, "_check_input_parameters"):
            self._check_input_parameters(X=splittable(job.job.X), y=job.job.y, split_params=job.split_params)
        check_size(self._count_candidates(), job.n_splits)

    def _start(self, job: SearchJob, settings: Settings) -> SearchRun:
        """Drop the results of an earlier ``fit``, and make a run whose session is not yet open."""
        self._check_job(job)
        self._forget(_FITTED)
        run = SearchRun(
            job,
            settings,
            refit=self.refit,
            race=self._races(),
            train_scores=bool(self.return_train_score),
            planned_fits=self._count_candidates() * job.n_splits,
        )
        scorer = job.job.scorer
        self.scorer_ = dict(job.job.scorers) if isinstance(scorer, MultimetricScorer) else scorer
        self._memory = run.predictions
        return run

    def _build_strategy(self, run: SearchRun, task: CallbackTask, refit_early: bool = False) -> Strategy:
        """The second step. It adds all the folds to the run, and makes every draw from a global generator.

        ``refit_early`` allows the strategy to ask for the refit too, if the run's own session will run it.
        """
        candidates = run.draw(self._planned_candidates())
        task = task.begin("search", len(candidates) * run.job.n_splits)
        request = run.request(candidates, run.add_folds(), task)
        by_rank = bool(self.refit) and not callable(self.refit) and not callable(self.scoring)
        undisturbed = not (
            self.race or run.job.job.raises or self.time_budget or task.has_callbacks or run.stopping
        )
        return early_refit(run, request) if refit_early and by_rank and undisturbed else _batch(run, request)

    def _has_own_run_search(self) -> bool:
        """Whether a subclass chooses its candidates through scikit-learn's hook, in place of a strategy."""
        return not type(self)._run_search.__module__.startswith("sklearn.")

    def _call_run_search(self, run: SearchRun, task: CallbackTask) -> None:
        def evaluate_candidates(
            candidate_params: Iterable[Mapping[str, Any]],
            cv: Any = None,
            more_results: Mapping[str, Sequence[Any]] | None = None,
            callback_ctx: Any = None,
        ) -> dict[str, Any]:
            candidates, parent = run.draw(candidate_params), CallbackTask(self, callback_ctx)
            run.evaluate(_batch(run, run.request(candidates, run.add_folds(cv), parent, more_results)))
            return self._shown_to_run_search(run.checked_results(), run.result().metric)

        if "callback_ctx" in signature(self._run_search).parameters:
            self._run_search(evaluate_candidates, callback_ctx=task.context)
        else:
            self._run_search(evaluate_candidates)

    def _shown_to_run_search(self, results: dict[str, Any], metric: str) -> dict[str, Any]:
        return results

    def _finish(self, result: SearchResult) -> int | None:
        """The third step. It gives the winner's position in the result, if the search chooses one."""
        self._publish(result)
        results, metric = self.cv_results_, result.metric
        if callable(self.scoring) and self.multimetric_:
            self._check_refit_for_multimetric(result.history.metrics)
        if self.multimetric_ and not self.refit:
            return None
        if not callable(self.refit):
            require_a_winner(result.history, results, metric)
        self.best_index_ = self._select_best_index(self.refit, metric, results)
        if not callable(self.refit):
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]
        return int(self.best_index_)

    def _publish(self, result: SearchResult) -> None:
        """The attributes that even an interrupted search has."""
        assert result.work is not None
        with ignore_warnings():  # A search that ran to its end has warned already.
            self.cv_results_ = result.cv_results()
        self.multimetric_ = result.history.multimetric
        self.history_, self.work_ = result.history, result.work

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
            self.cv = list(check_cv(self.cv, y, classifier=False).split())
        twin = replaced(self, random_state=deepcopy(getattr(self, "random_state", None)))
        twin._validate_params()
        job = twin._build_job(X, y, params)
        twin._check_job(job)
        candidates = [Candidate(index, each) for index, each in enumerate(twin._planned_candidates())]
        request = Request(
            candidates, range(twin.n_splits_), ReturnOptions(train_scores=bool(self.return_train_score))
        )
        groups = Planner(job.job, self.share).plan(request, core_count())
        return Explanation.of(groups, twin.n_splits_)

    def report(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Write the results as one HTML file that needs no network.

        Parameters
        ----------
        path : str or path, default=None
            The file to write. With or without it, a notebook shows what is returned as the page.
        """
        from parsearch.report import write_search_report

        return write_search_report(self, path)
