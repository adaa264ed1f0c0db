"""The state of a search between its start and its result."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sklearn.model_selection import BaseCrossValidator

from parsearch._compat.sklearn import report_fit_failures
from parsearch.core.records import Array, Request, ReturnOptions
from parsearch.core.strategy import Strategy
from parsearch.results.out_of_fold import PredictionStore, keep_predictions
from parsearch.results.search_result import SearchResult
from parsearch.runtime.limits import check_size
from parsearch.runtime.random_states import recording
from parsearch.runtime.search_job import SearchJob
from parsearch.runtime.session import Session
from parsearch.runtime.settings import Settings
from parsearch.search.callbacks import CallbackTask
from parsearch.search.stopping import ListedStopping


class SearchRun:
    """Holds the session, and what the result needs beyond the session's history.

    ``refit`` and ``race`` are the search's arguments of those names.
    """

    def __init__(
        self,
        job: SearchJob,
        settings: Settings,
        *,
        refit: object,
        race: bool,
        train_scores: bool,
        planned_fits: int,
    ) -> None:
        self.job = job
        self.refit = refit
        self.race = race
        self.session = Session(job.job, settings, refit)
        self.session.aggregator.all_will_finish = not race and settings.time_budget is None
        self.returns = keep_predictions(
            ReturnOptions(train_scores=train_scores), job.job, refit, planned_fits
        )
        self.predictions = PredictionStore(self.session, job.split_params.get("groups"))
        #: Further columns of ``cv_results_``, with a value for each candidate.
        self.extra: dict[str, list[Any]] = defaultdict(list)
        #: The indices of candidates that were dropped for being behind.
        self.raced_out: set[int] = set()
        #: Whether ``time_budget`` has run out.
        self.out_of_time = False
        #: Each is called by `stop`, however the search ended.
        self.on_stop: list[Callable[[], None]] = []
        #: For a grid or random search with ``early_stopping``.
        self.stopping: ListedStopping | None = None
        self._checked_rows = 0
        self._expected = 0

    def expect(self, fits: int) -> None:
        """Count the fits of requests that are still to come, so that the bar has its total from the start."""
        self.session.work.asked += fits
        self._expected += fits

    def add_folds(self, splitter: BaseCrossValidator | None = None) -> range:
        """Split the rows, with the search's own splitter unless one is given."""
        states: dict[int, Any] = {}
        self.predictions.random_states = (*self.predictions.random_states, states)

        def splits() -> Iterator[tuple[Array, Array]]:  # Lazy, because a journal sets the global state first.
            with recording(splitter or self.job.splitter, states):
                yield from self.job.splits(splitter)

        folds = self.session.add_folds(splits())
        if len(folds) != self.job.n_splits:
            raise ValueError(
                "cv.split and cv.get_n_splits return inconsistent results. "
                f"Expected {self.job.n_splits} splits, got {len(folds)}"
            )
        return folds

    def draw(self, candidates: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        """Read candidates that may come from the global generators, in a way that a journal repeats."""
        with self.session.drawing():
            drawn = list(candidates)
        check_size(len(drawn), self.job.n_splits)
        return drawn if self.stopping is None else self.stopping.at_ceiling(drawn)

    def request(
        self,
        candidates: Sequence[Mapping[str, Any]],
        folds: Sequence[int],
        task: CallbackTask,
        columns: Mapping[str, Sequence[Any]] | None = None,
    ) -> Request:
        """Add a batch of candidates, with their values for further ``columns`` of ``cv_results_``."""
        session, fits = self.session, len(candidates) * len(folds)
        if session.settings.verbose > 0:
            print(
                f"Fitting {len(folds)} folds for each of {len(candidates)} candidates, totalling {fits} fits"
            )
        if not fits:
            raise ValueError("No fits were performed. Was the CV iterator empty? Were there no candidates?")
        added = [
            session.add_candidate(params, task.evaluation_hooks(folds, position))
            for position, params in enumerate(candidates)
        ]
        if self.stopping is not None:
            added = [replace(each, stopping=self.stopping.of(each.params)) for each in added]
        for name, values in (columns or {}).items():
            self.extra[name].extend(values)
        if "iter" in (columns or {}):
            session.aggregator.start_round(added[0].index)
        foreseen = min(fits, self._expected)
        self._expected -= foreseen
        session.work.asked += fits - foreseen
        return Request(added, folds, self.returns)

    def evaluate(self, strategy: Strategy) -> None:
        """Run a strategy to its end, or until the time is up."""
        self.out_of_time |= not self.session.run(strategy)
        self.session.announce_incomplete(self.raced_out)

    def checked_results(self) -> dict[str, Any]:
        """``cv_results_`` so far, after warning about new failed fits. Raises if they all failed."""
        history = self.session.history
        rows, self._checked_rows = range(self._checked_rows, len(history)), len(history)
        if history.fit_errors:
            fits = [{"fit_error": history.fit_errors.get(row)} for row in rows]
            report_fit_failures(fits, self.job.job.error_score)
        return self.result().cv_results()

    def result(self) -> SearchResult:
        """What has been found so far."""
        session = self.session
        return SearchResult(
            session.history,
            [candidate.params for candidate in session.candidates],
            self.job.n_splits,
            refit=self.refit,
            train_scores=self.returns.train_scores,
            extra=self.extra,
            raced_out=self.raced_out,
            always_status=bool(self.race or session.settings.time_budget),
            work=session.work,
        )

    def stop(self) -> SearchResult:
        """Called once, when nothing more will be evaluated."""
        while self.on_stop:
            self.on_stop.pop(0)()
        self.predictions.conclude(self.session, self.job.n_splits, self.job.split_params.get("groups"))
        return self.result()
