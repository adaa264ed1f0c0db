"""One job on one executor: runs strategies on it, and passes each result to whoever keeps track."""

import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from itertools import count
from time import monotonic
from typing import Any, Self

import cloudpickle
import numpy as np

from parsearch._compat.scorers import MultimetricScorer
from parsearch._compat.sklearn import count_rows
from parsearch.core.history import History
from parsearch.core.records import REFIT, Candidate, Fold, Outcome, RepeatedFold, cv_fold
from parsearch.core.strategy import Strategy
from parsearch.engine import loop
from parsearch.engine.coordinator import Coordinator
from parsearch.engine.events import Executor, RuleDropped
from parsearch.executors.choose import open_executor, prepare
from parsearch.executors.inline import InlineExecutor
from parsearch.executors.isolation.messages import caller
from parsearch.journal.store import Journal
from parsearch.metrics.deciding_metric import deciding_metric
from parsearch.planning.job import Job
from parsearch.planning.plan import TaskReport
from parsearch.planning.planner import Planner
from parsearch.runtime.limits import read_folds
from parsearch.runtime.resuming import Resumer, Resuming
from parsearch.runtime.settings import Settings
from parsearch.tracking.aggregator import Aggregator, Result, Standing
from parsearch.tracking.candidates import CandidateReporter
from parsearch.tracking.progress import Progress
from parsearch.tracking.verbose import describe_fit
from parsearch.tracking.work import Work


class Session:
    """A context manager. The data travels once, however many strategies are run.

    ``refit`` is a search's argument, which may name the metric that the leader is chosen by.
    """

    def __init__(self, job: Job, settings: Settings, refit: object = None) -> None:
        self.job = job
        self.settings = settings
        self.candidates: list[Candidate] = []
        #: Parameter values that candidates may get in the middle of a run.
        self.possible_values: list[object] = []
        self.folds: list[Fold] = []
        self.history = History(np.nan if job.raises else job.error_score)
        self.history.declare(list(job.scorers), isinstance(job.scorer, MultimetricScorer))
        self.aggregator = Aggregator()
        self.work = Work()
        #: Each is called with every outcome but a refit's, resumed ones included. Outcomes that arrive
        #: together are all in ``history`` and ``work`` before the first call.
        self.listeners: list[Callable[[Outcome], None]] = []
        #: False where candidates run on different data, as in nested cross-validation.
        self.has_leader = True
        #: Once a search has chosen its winner, the bar ends on it.
        self.winner: int | None = None
        self._reporter = None if settings.on_candidate is None else CandidateReporter(settings.on_candidate)
        self._refit = refit
        self._deadline = monotonic() + (settings.time_budget or float("inf"))
        self.progress = Progress(settings.progress, settings.time_budget)
        self._planner = Planner(job, settings.share)
        self._task_ids = count()
        self._executor: Executor | None = None
        self._resumer: Resumer | None = None
        self._folds_sent = 0
        self._candidates_checked = 0
        self._n_splits = 0
        self._warned: set[tuple[str, type[Warning]]] = set()
        self._exit = ExitStack()
        self._open_executors = ExitStack()

    def __enter__(self) -> Self:
        settings = self.settings
        with ExitStack() as stack:
            if settings.journal is not None:
                # First, because a process with an open journal cannot be forked, and so starts them slowly.
                prepare(self.job, settings.n_jobs, settings.client, settings.fit_timeout)
                journal = stack.enter_context(closing(Journal(settings.journal, caller())))
                self._resumer = Resumer(journal, self.job, settings)
            stack.callback(lambda: self.progress.close(self.work, lambda: self._leader(final=True)))
            stack.push(self._open_executors)
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._exit.close()

    def drawing(self, purpose: str = "candidates") -> AbstractContextManager[None]:
        """Surrounds every use of the global random generators, so that a journal can repeat it."""
        return nullcontext() if self._resumer is None else self._resumer.drawing(purpose)

    def remembered(self, name: str, value: int) -> int:
        """``value``, or the one that had this name when the journal was first used for this job."""
        return value if self._resumer is None else self._resumer.remembered(name, value)

    @property
    def resumer(self) -> Resumer | None:
        """The link to the journal, while one is open."""
        return self._resumer

    def seconds_left(self) -> float:
        """Of ``time_budget``."""
        return self._deadline - monotonic()

    def add_candidate(self, params: Any, hooks: Any = None) -> Candidate:
        self.candidates.append(Candidate(len(self.candidates), params, hooks))
        return self.candidates[-1]

    def add_folds(self, splits: Iterable[tuple[Any, Any]]) -> range:
        """Gives their ids, for use in requests. A split with no test rows trains on every row."""
        with self.drawing("folds"):
            folds = read_folds(splits, count_rows(self.job.X))
        return self._register_folds(folds)

    def _register_folds(self, folds: Sequence[Fold]) -> range:
        first, self._n_splits = len(self.folds), len(folds)
        self.folds += folds
        if self._resumer is not None:
            self._resumer.add_folds(folds)
        return range(first, len(self.folds))

    def forget_folds(self) -> None:
        """Free the folds so far, here and on the workers. No later request may name them."""
        self._open_executors.close()
        self._executor = None
        self.folds = [Fold(fold.number, None, np.arange(0)) for fold in self.folds]

    def run(self, strategy: Strategy, budgeted: bool = True) -> bool:
        """Return whether the strategy finished. ``time_budget`` applies unless ``budgeted`` is False."""
        executor = self._executor_for(self._new_values())
        if self._folds_sent < len(self.folds):
            executor.add_folds(dict(list(enumerate(self.folds))[self._folds_sent :]))
            self._folds_sent = len(self.folds)
        if self._resumer is not None:
            strategy = Resuming(strategy, self._resumer, self._planner, self._replay)
        by_candidate = self.settings.by_candidate
        coordinator = Coordinator(strategy, self._planner, self._task_ids, executor.exports, by_candidate)
        return loop.run(coordinator, executor, self, self._deadline if budgeted else float("inf"))

    def _new_values(self) -> list[object]:
        """The parameter values since the last run, each once: a grid of a million candidates has few."""
        new, self._candidates_checked = self.candidates[self._candidates_checked :], len(self.candidates)
        values = {id(value): value for candidate in new for value in candidate.params.values()}
        found = (*values.values(), *self.possible_values)
        return [value for value in found if not isinstance(value, int | float | str)]

    def _executor_for(self, extras: list[object]) -> Executor:
        """The open executor, unless it would have to pickle a value and cannot."""
        if self._executor is None:
            with self.drawing("seed"):
                self.job = replace(self.job, seed=int(np.random.randint(2**31)))
        elif isinstance(self._executor, InlineExecutor) or _can_pickle(extras):
            return self._executor
        settings, self._folds_sent = self.settings, 0
        self._executor = open_executor(
            self.job, settings.n_jobs, settings.client, settings.fit_timeout, extras
        )
        self._open_executors.callback(self._executor.close)
        return self._executor

    def reported(self, report: TaskReport) -> None:
        if report.fatal is not None:
            raise report.fatal
        self.work.cpu_seconds += report.cpu_seconds
        if not any(isinstance(outcome.fold, RepeatedFold) for outcome in report.outcomes):
            self.work.steps_run += report.steps_run
        self.work.checks += report.checks
        self.work.fallbacks += report.fallbacks
        for message, category, file, line in report.warnings:
            if (message, category) not in self._warned:
                self._warned.add((message, category))
                warnings.warn_explicit(_warning(category, message), category, file, line)

    def rule_dropped(self, dropped: RuleDropped) -> None:
        self.work.fallbacks += dropped.fallbacks
        warnings.warn(
            f"The sharing rule {dropped.rule} is not used in this search, and its candidates are fitted "
            f"one by one. The cause: {dropped.reason}",
            UserWarning,
            stacklevel=1,
        )

    def deliver(self, outcomes: Sequence[Outcome]) -> None:
        self.work.checks += sum(isinstance(outcome.fold, RepeatedFold) for outcome in outcomes)
        outcomes = [
            each for each in outcomes if each.fold is not REFIT and not isinstance(each.fold, RepeatedFold)
        ]
        try:
            if self._resumer is not None:
                self._resumer.store(outcomes)
        finally:  # If the disk is full, the results are still left on the search.
            outcomes = [outcome for outcome in outcomes if not outcome.skipped]
            for outcome in outcomes:
                if outcome.chosen:
                    self.candidates[outcome.candidate] = self.candidates[outcome.candidate].with_chosen(
                        outcome.chosen
                    )
                if outcome.fit_error is not None and self.job.raises:
                    params = self.candidates[outcome.candidate].params
                    raise RuntimeError(f"{outcome.fit_error} Parameters: {dict(params)}")
                self.history.add(outcome, self.folds[cv_fold(outcome.fold)].number)
                self.work.count(outcome)
            for outcome in outcomes:
                for listener in self.listeners:
                    listener(outcome)
        # Only now, so that nothing is lost if the user's function raises.
        for outcome in outcomes:
            self._announce(outcome)

    def _replay(self, outcomes: Sequence[Outcome]) -> None:
        self.deliver(outcomes)
        self.tick()

    def _announce(self, outcome: Outcome) -> None:
        params, number = self.candidates[outcome.candidate].params, self.folds[cv_fold(outcome.fold)].number
        scores = {**dict.fromkeys(self.history.metrics, self.history.error_score), **outcome.scores}
        if scores:
            leading = scores[deciding_metric(scores, self._refit)]
            self.aggregator.add(outcome.candidate, params, number, self._n_splits, leading)
        if self.settings.verbose > 1:
            shown = replace(outcome, scores=scores, named=self.history.multimetric)
            print(
                describe_fit(
                    self.settings.verbose, shown, params, (number, self._n_splits), len(self.candidates)
                )
            )
        if self.settings.on_result is not None:
            standing, leader = self.aggregator.standing(outcome.candidate), self.aggregator.leader()
            self.settings.on_result(
                Result(dict(params), number, scores, outcome.error, outcome.candidate, standing, leader)
            )
        if self._reporter is not None:
            self._reporter.add(outcome, params, scores, number, self._n_splits)

    def announce_incomplete(self, raced_out: Collection[int]) -> None:
        """Tell ``on_candidate`` of those that lack folds, once a strategy has ended."""
        if self._reporter is not None:
            self._reporter.report_the_rest(raced_out)

    def tick(self) -> None:
        if self._resumer is not None:
            self._resumer.journal.flush()
        self.progress.update(self.work, self._leader)

    def _leader(self, final: bool = False) -> Standing | None:
        if self.winner is not None:
            return self.aggregator.standing(self.winner)
        return self.aggregator.leader(final) if self.has_leader else None


def _can_pickle(value: object) -> bool:
    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True


def _warning(category: type[Warning], message: str) -> Warning:
    try:
        return category(message)
    except TypeError:  # Its constructor takes something other than a message.
        return UserWarning(message)
