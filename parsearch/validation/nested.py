"""Nested cross-validation: the inner fits of the outer folds share one queue.

For each outer fold, a copy of the search builds its job and its strategy on the caller. One session runs
those strategies together, so a crash costs one inner fit, and each copy then finishes from its own result.
The refits on the outer folds are left to ordinary cross-validation.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import BaseEstimator, clone

from parsearch._compat.estimators import has_callbacks
from parsearch._compat.sklearn import count_rows, slice_parameters, split_rows
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array, Candidate, Fold, positions
from parsearch.core.remote import RemoteData
from parsearch.core.sizes import size_of
from parsearch.planning.job import Job
from parsearch.runtime.groups import GroupCheck
from parsearch.runtime.limits import check_fits
from parsearch.runtime.session import Session
from parsearch.runtime.settings import Settings
from parsearch.search.base import Finished, Search
from parsearch.search.callbacks import CallbackTask
from parsearch.search.grid import GridSearchCV, RandomizedSearchCV
from parsearch.search.run import SearchRun
from parsearch.strategies.interleaved import Interleaved, Part

# With this many, whole searches are tasks enough for any cluster.
MAX_OUTER_FOLDS = 200
#: Once the started searches hold this many bytes of row numbers and data, further outer folds wait for them.
MAX_HELD_BYTES = 64 * 2**20

_OURS = {model_selection.GridSearchCV: GridSearchCV, model_selection.RandomizedSearchCV: RandomizedSearchCV}


@dataclass(frozen=True)
class Tuned:
    """One outer fold's search, up to its refit."""

    search: Search
    finished: Finished
    #: What its fits and their scoring took.
    seconds: float


def placement(search: Estimator, outer: Settings) -> Settings:
    """The outer call's keywords, and the search's own where the call has none."""
    inner = Settings.of(search)
    names = ("n_jobs", "client", "journal", "fit_timeout", "progress")
    chosen = {name: getattr(inner, name) for name in names if getattr(outer, name) is None}
    return replace(outer, **chosen, share=inner.share if outer.share is True else outer.share)


def as_ours(search: Any) -> Search:
    """An unfitted copy, which is parsearch's search of that name if it was scikit-learn's."""
    twin = clone(search)
    return _OURS[type(twin)](**twin.get_params(deep=False)) if type(twin) in _OURS else twin


def as_given(given: Estimator, fitted: Any) -> Estimator:
    """Undo `as_ours` for a fitted search."""
    if type(given) not in _OURS:
        return fitted
    search, ours_only = clone(given), ("work_", "history_")
    vars(search).update({k: v for k, v in vars(fitted).items() if k.endswith("_") and k not in ours_only})
    return search


def inner_session(job: Job, settings: Settings) -> Session | None:
    """The session for all inner fits, or None unless the estimator is a search that can be run in steps."""
    if not isinstance(job.estimator, Search) and type(job.estimator) not in _OURS:
        return None
    search = as_ours(job.estimator)
    # A budget is the time of one search, and an inner error must end only its own outer fold.
    apart = search.time_budget is not None or (isinstance(search.error_score, str) and not job.raises)
    own_fit = not type(search).fit.__module__.startswith("parsearch.") or search._has_own_run_search()
    # These would need the data or the callbacks of each outer fold on the caller.
    needs_data = getattr(search, "fit_params", None) or has_callbacks(job.estimator)
    if apart or own_fit or needs_data:
        return None
    try:
        search._validate_params()
        whole = search._build_job(job.X, job.y, job.fit_params)
        search._check_job(whole)
    except Exception:  # Whatever is wrong with the search, its own fit will say it best.
        return None
    session = Session(whole.job, placement(search, settings).silent(), search.refit)
    session.has_leader = False
    return session


def check_total_size(job: Job, folds: Sequence[Fold]) -> None:
    """The limit on fits counts those of all the outer folds together."""
    search = as_ours(job.estimator)
    n_splits = search._build_job(job.X, job.y, job.fit_params).n_splits
    check_fits(search._count_candidates(), n_splits * len(folds))


def tune(session: Session, job: Job, folds: Sequence[Fold], keep_predictions: bool) -> list[Tuned]:
    """Run the job's search on the training rows of each fold."""
    tuned: list[Tuned] = []
    while len(tuned) < len(folds):
        batch = list(_start_some(session, job, folds[len(tuned) :]))
        _run_together(session, batch, later=len(folds) - len(tuned) - len(batch))
        tuned += [each.finish(keep_predictions) for each in batch]
        batch.clear()
        if len(tuned) < len(folds):
            session.forget_folds()
    return tuned


def _start_some(session: Session, job: Job, folds: Sequence[Fold]) -> Iterator["_InnerSearch"]:
    held = 0
    for fold in folds:
        inner = _InnerSearch(session, job, positions(fold.train_rows(count_rows(job.X))))
        yield inner
        held += inner.held_bytes
        if held >= MAX_HELD_BYTES:
            return


def _run_together(session: Session, batch: Sequence["_InnerSearch"], later: int) -> None:
    """``later`` outer folds have yet to start. The bar's total expects them to be like these."""
    parts = [inner.part for inner in batch if inner.part is not None]
    counts = [inner.run.session.work for inner in batch if inner.run is not None]
    work, asked, raced_out = session.work, session.work.asked, session.work.raced_out

    def update_progress() -> None:
        own = sum(each.asked for each in counts)
        work.asked = asked + own + own * later // len(batch)
        work.raced_out = raced_out + sum(each.raced_out for each in counts)

    if parts:
        session.run(Interleaved(parts, cache(partial(session.remembered, "race width")), update_progress))
        work.asked = asked + sum(each.asked for each in counts)


class _InnerSearch:
    """The search of one outer fold. Its own session only keeps its records: ``shared`` runs its fits."""

    def __init__(self, shared: Session, job: Job, rows: Array) -> None:
        self.run: SearchRun | None = None
        self.part: Part | None = None
        self.held_bytes = 0
        self._shared = shared
        self._search = as_ours(job.estimator)
        self._error: Exception | None = None
        self._candidates: dict[int, int] = {}
        search = self._search
        # With a journal, a race asks in a fixed order.
        settings = replace(Settings.of(search), journal=shared.settings.journal, progress=False)
        with shared.drawing():
            try:
                self.run = search._start(search._build_job(*_training_data(search, job, rows)), settings)
                strategy = search._build_strategy(self.run, CallbackTask(search))
            except Exception as error:  # It costs this outer fold alone.
                self._error = error
                return
        own, n_rows = self.run.session, len(rows)
        rows = rows.astype(np.int32) if count_rows(job.X) < 2**31 else rows
        folds: list[int] = []
        for first in range(0, len(own.folds), self.run.job.n_splits):  # Halving has folds for each round.
            splits = own.folds[first : first + self.run.job.n_splits]
            folds += shared.add_folds((rows[each.train_rows(n_rows)], rows[each.test]) for each in splits)
        for candidate in own.candidates:  # The session looks through them before it chooses where to run.
            self._register(candidate)
        shared.possible_values += own.possible_values
        self.part = Part(strategy, folds, self._register, own.deliver)
        held = [*own.folds, *(shared.folds[fold] for fold in folds)]
        self.held_bytes = size_of((own.job.X, own.job.y)) + sum(size_of((f.train, f.test)) for f in held)

    def _register(self, candidate: Candidate) -> Candidate:
        if candidate.index not in self._candidates:
            self._candidates[candidate.index] = self._shared.add_candidate(candidate.params).index
        return replace(candidate, index=self._candidates[candidate.index])

    def finish(self, keep_predictions: bool) -> Tuned:
        search, run, seconds = self._search, self.run, 0.0
        error = self._error if self.part is None else self.part.error
        self.part = None  # It refers back to this object, which would keep the folds until a collection.
        if run is not None:
            history = run.session.history
            seconds = float(history.column("fit_time").sum() + history.column("score_time").sum())
            run.session.work.cpu_seconds = float(history.column("cpu_seconds").sum())
        if run is not None and error is None:
            try:
                run.session.announce_incomplete(run.raced_out)
                run.checked_results()
                search._finish(run.stop())
            except Exception as raised:
                error = raised
            if not keep_predictions:  # A copy leaves out all that grows with the rows.
                search._memory = copy(search._memory)
        return Tuned(search, Finished.of(search, error), seconds)


def _training_data(search: Search, job: Job, rows: Array) -> tuple[Any, Any, dict[str, Any]]:
    """X, y and the further arguments of an outer fold. X is a reference, unless a splitter may read it."""
    params = slice_parameters(job.X, job.fit_params, rows)
    cv = search.cv.cv if isinstance(search.cv, GroupCheck) else search.cv
    own_splitter = hasattr(cv, "split") and not type(cv).__module__.startswith(("sklearn.", "parsearch."))
    if own_splitter and not isinstance(job.X, RemoteData):
        return (*split_rows(search, job.X, job.y, rows), params)
    shape = (len(rows), *getattr(job.X, "shape", (0,))[1:])
    X = RemoteData(lambda: split_rows(search, job.loaded().X, None, rows)[0], shape, fingerprint="")
    return X, None if job.y is None else split_rows(BaseEstimator(), job.y, None, rows)[0], params
