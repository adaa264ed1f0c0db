"""Nested cross-validation: the inner fits of every outer fold share one queue.

Each outer fold runs the real search on the caller, with a session that hands its requests to one host. So
any kind of search nests, and a crash costs one inner fit. The winners are then refitted and scored by
ordinary cross-validation.
"""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import BaseEstimator, clone

from parsearch._compat.sklearn import count_rows, slice_parameters, split_rows
from parsearch.core import specs
from parsearch.core.records import Array, Candidate, Estimator, Fold, positions
from parsearch.core.remote import RemoteData
from parsearch.core.strategy import Strategy
from parsearch.planning.job import Job
from parsearch.runtime.groups import GroupCheck
from parsearch.runtime.session import Session
from parsearch.runtime.settings import Settings
from parsearch.search import grid as searches
from parsearch.search.base import Search
from parsearch.search.run import SearchRun
from parsearch.strategies.interleaved import Interleaved, Lane
from parsearch.validation.coroutine import Coroutine

# With this many, whole searches are tasks enough for any cluster, and their inner folds would fill memory.
MAX_OUTER_FOLDS = 200
_OURS = {
    model_selection.GridSearchCV: searches.GridSearchCV,
    model_selection.RandomizedSearchCV: searches.RandomizedSearchCV,
}


@dataclass(frozen=True)
class Tuned:
    """One outer fold's search: either finished but for its refit, or failed."""

    search: Estimator
    error: Exception | None
    seconds: float

    def __sklearn_clone__(self) -> Self:
        return self


class Refitter(BaseEstimator):
    """The outer folds' estimator. Given a `Tuned`, it becomes that search, whose ``fit`` only refits."""

    def __init__(self, tuned: Tuned | None = None) -> None:
        self.tuned = tuned

    def set_params(self, **params: Tuned) -> Estimator:
        search = specs.replaced(params["tuned"].search)
        search.fit = partial(_refit, search, params["tuned"].error)
        return search


def _refit(search: Estimator, error: Exception | None, *data: Any, **params: Any) -> Estimator:
    del search.fit
    if error is not None:
        raise error
    if search.refit:
        best, began = specs.instantiate(search.estimator, search.best_params_), perf_counter()
        best.fit(*data, **search._get_routed_params_for_fit(params).estimator.fit)
        search.best_estimator_, search.refit_time_ = best, perf_counter() - began
        if hasattr(best, "feature_names_in_"):
            search.feature_names_in_ = best.feature_names_in_
    return search


def placement(search: Estimator, outer: Settings) -> Settings:
    """The outer call's keywords, and the search's own where the call has none."""
    inner = Settings.of(search)
    names = ("n_jobs", "client", "journal", "fit_timeout", "progress")
    chosen = {name: getattr(inner, name) for name in names if getattr(outer, name) is None}
    return replace(outer, **chosen, share=inner.share if outer.share is True else outer.share)


def open_host(job: Job, settings: Settings) -> Session | None:
    """The session for the inner fits, or None unless the estimator is a search that can be opened up."""
    if not isinstance(job.estimator, Search) and type(job.estimator) not in _OURS:
        return None
    search = _as_ours(job.estimator)
    # A budget is the time of one search, and an inner error must end only its own outer fold.
    apart = search.time_budget is not None or (isinstance(search.error_score, str) and not job.raises)
    # These would need the data or the hooks of each outer fold on the caller.
    custom = not type(search).fit.__module__.startswith("parsearch.") or getattr(search, "fit_params", None)
    if apart or custom or hasattr(job.estimator, "_skl_callbacks"):
        return None
    try:
        search._validate_params()
        run, _ = search._begin(job.X, job.y, dict(job.fit_params))
    except Exception:  # Whatever is wrong with the search, its own fit will say it best.
        return None
    return Session(run.session.job, replace(placement(search, settings), on_result=None, verbose=0))


def _as_ours(search: Estimator) -> Estimator:
    twin = clone(search)
    return _OURS[type(twin)](**twin.get_params(deep=False)) if type(twin) in _OURS else twin


def tune(host: Session, job: Job, folds: Sequence[Fold]) -> list[Tuned]:
    """Run the job's search on the training rows of each fold."""
    with ExitStack() as stack:
        guests = []
        for fold in folds:
            guests.append(_Guest(host, job, positions(fold.train_rows(count_rows(job.X)))))
            stack.callback(guests[-1].coroutine.close)
        paused = guests
        while paused:
            # Searches advance together and in order, so that timing cannot change what each one draws.
            with host.drawing():
                wanted = {guest: each for guest in paused if (each := guest.coroutine.advance()) is not None}
            paused = list(wanted)
            if paused:
                host.run(_Counted([guest.lane(each) for guest, each in wanted.items()], host, guests))
    return [guest.tuned() for guest in guests]


class _Counted(Interleaved):
    """Keeps the host's progress bar up to date."""

    def __init__(self, lanes: Sequence[Lane], host: Session, guests: Sequence["_Guest"]) -> None:
        super().__init__(lanes)
        self._work = host.work
        self._parts = [guest.session.work for guest in guests if guest.session is not None]

    def propose(self, slots: int, running: int) -> Any:
        requests = super().propose(slots, running)
        self._work.asked = sum(work.asked for work in self._parts)
        self._work.raced_out = sum(work.raced_out for work in self._parts)
        return requests


class _Guest:
    """The search of one outer fold."""

    def __init__(self, host: Session, job: Job, rows: Array) -> None:
        self.session: Session | None = None
        self.coroutine: Coroutine[Strategy] = Coroutine(self._search)
        self.host = host
        self._job = job
        self._rows = rows
        self._twin = _as_ours(job.estimator)
        self._folds: list[int] = []
        self._candidates: dict[int, int] = {}

    def _search(self) -> None:
        X, y, params = self._data()
        self._twin._begin = self._begin
        self._twin.fit(X, y, **params)

    def _begin(self, *arguments: Any) -> tuple[SearchRun, Any]:
        """Stands in for the search's own method, to give its run a guest session."""
        twin = self._twin
        del twin._begin
        run, metric = twin._begin(*arguments)
        settings = replace(run.session.settings, journal=self.host.settings.journal, progress=False)
        leading = twin.refit if isinstance(twin.refit, str) else None
        run.session = self.session = _GuestSession(self.coroutine, run.session.job, settings, leading)
        return run, metric

    def _data(self) -> tuple[Any, Any, dict[str, Any]]:
        """The fold's rows. X is left out where only its shape is needed, since all folds are held at once."""
        job, rows, cv = self._job, self._rows, self._twin.cv
        params = slice_parameters(job.X, job.fit_params, rows)
        cv = cv.cv if isinstance(cv, GroupCheck) else cv
        own_splitter = hasattr(cv, "split") and not type(cv).__module__.startswith(("sklearn.", "parsearch."))
        if own_splitter and not isinstance(job.X, RemoteData):
            return (*split_rows(self._twin, job.X, job.y, rows), params)
        y = None if job.y is None else split_rows(BaseEstimator(), job.y, None, rows)[0]
        return np.broadcast_to(0.0, (len(rows), *getattr(job.X, "shape", (0,))[1:])), y, params

    def lane(self, strategy: Strategy) -> Lane:
        session = self.session
        assert session is not None
        rows, new = self._rows, session.folds[len(self._folds) :]
        if new:
            self._folds += self.host.add_folds(
                (rows[fold.train_rows(len(rows))], rows[fold.test]) for fold in new
            )
        for candidate in session.candidates:  # The host looks through them before it chooses where to run.
            self._adopt(candidate)
        self.host.possible_values += session.possible_values
        return Lane(strategy, self._folds, self._adopt, session.deliver)

    def _adopt(self, candidate: Candidate) -> Candidate:
        if candidate.index not in self._candidates:
            self._candidates[candidate.index] = self.host.add_candidate(candidate.params).index
        return replace(candidate, index=self._candidates[candidate.index])

    def tuned(self) -> Tuned:
        search, seconds = self._twin, 0.0
        if self.session is not None:
            history = self.session.history
            seconds = float(history.column("fit_time").sum() + history.column("score_time").sum())
            self.session.work.cpu_seconds = float(history.column("cpu_seconds").sum())
        if type(search) is not type(self._job.estimator):  # The user's was scikit-learn's, and stays so.
            fitted = {name: value for name, value in vars(search).items() if name.endswith("_")}
            search = clone(self._job.estimator)
            search.__dict__.update({name: fitted[name] for name in fitted.keys() - {"work_", "history_"}})
        return Tuned(search, self.coroutine.error, seconds)


class _GuestSession(Session):
    """Keeps a search's own records, but has the host run its strategies."""

    refits = False

    def __init__(
        self, coroutine: Coroutine[Strategy], job: Job, settings: Settings, metric: str | None
    ) -> None:
        super().__init__(job, settings, metric)
        self._coroutine = coroutine

    def __enter__(self) -> Self:
        """The journal is the host's to open."""
        return self

    def run(self, strategy: Strategy, budgeted: bool = True) -> bool:
        self._coroutine.pause(strategy)
        return True


def outer_folds(host: Session, splits: Iterable[tuple[Any, Any]]) -> list[Fold]:
    with host.drawing("folds"):
        return [Fold.of(number, *split, count_rows(host.job.X)) for number, split in enumerate(splits)]
