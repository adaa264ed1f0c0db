"""Runs searches one at a time on the same folds, meters each, and judges their leaders afterwards."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import perf_counter, process_time
from typing import Any, NamedTuple

import numpy as np

from parsearch._compat.sklearn import slice_parameters, split_rows
from parsearch.core.ignoring import ignore_warnings
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array, Outcome, Request, ReturnOptions
from parsearch.report.cost import Leader, Run
from parsearch.report.page import failure_reason
from parsearch.results.search_result import SearchResult, result_of
from parsearch.runtime.session import Session
from parsearch.runtime.settings import Settings
from parsearch.search.base import Search
from parsearch.search.grid import GridSearchCV, RandomizedSearchCV
from parsearch.strategies.exhaustive import Exhaustive

Params = Mapping[str, Any]
Folds = Sequence[tuple[Array, Array]]
#: Makes an unfitted search from a seed.
Maker = Callable[[int], Search]

_SETTINGS = ("n_jobs", "client", "share", "fit_timeout", "time_budget")


class _Reading(NamedTuple):
    #: Results that arrive together have the same count, and so the same cost.
    results: int
    seconds: float
    caller_cpu: float
    worker_cpu: float
    fits: int


class _Meter:
    """Notes what a search has spent whenever a candidate gets a result. It starts when it is made."""

    def __init__(self) -> None:
        self.readings: dict[int, _Reading] = {}
        self._session: Session | None = None
        self._began, self._cpu_began = perf_counter(), process_time()

    def listen_to(self, session: Session) -> None:
        self._session = session
        session.listeners.append(self._note)

    def _note(self, outcome: Outcome) -> None:
        self.readings[outcome.candidate] = self.read()

    def read(self) -> _Reading:
        seconds, cpu, session = perf_counter() - self._began, process_time() - self._cpu_began, self._session
        if session is None:
            return _Reading(0, seconds, cpu, 0.0, 0)
        return _Reading(len(session.history), seconds, cpu, session.work.cpu_seconds, session.work.run)


@dataclass(frozen=True)
class ComparisonRunner:
    """The data and the rules that every search gets. The folds count positions within the training rows."""

    estimator: Estimator
    X: Any
    y: Any
    train: Array
    held_out: Array
    folds: Folds
    scoring: Any
    pos_label: Any
    settings: Settings
    #: For each search's ``fit``, over all the rows.
    params: Params = field(default_factory=dict)

    @cached_property
    def training_data(self) -> tuple[Any, Any]:
        return split_rows(self.estimator, self.X, self.y, self.train)

    @cached_property
    def _training(self) -> tuple[Any, Any, Params]:
        return *self.training_data, slice_parameters(self.X, dict(self.params), self.train)

    def runs(
        self,
        makers: Mapping[str, Maker],
        seeds: Sequence[int],
        warm_up: Sequence[Params],
        done: Collection[tuple[str, int]] = (),
    ) -> Iterator[Run]:
        """Run each search with each seed, except the pairs in ``done``.

        The candidates in ``warm_up`` are tried first, off the clock, so that no search pays for starting the
        workers or for their imports. The order turns with each seed, so that drift favours none.
        """
        names = list(makers)
        order = [
            (names[(turn + at) % len(names)], seed)
            for turn, seed in enumerate(seeds)
            for at in range(len(names))
        ]
        order = [pair for pair in order if pair not in done]
        if order:
            self._score(warm_up, *self._training, self.folds)
        for name, seed in order:
            yield self.judged(self._timed(name, seed, makers[name](seed)))

    def judged(self, run: Run) -> Run:
        """Give each leader its held-out score, and its CV score if the search did not use the whole folds."""
        leaders = list(run.leaders)
        held_out = self._score(
            [each.params for each in leaders], self.X, self.y, self.params, [(self.train, self.held_out)]
        )
        unscored = [at for at, leader in enumerate(leaders) if np.isnan(leader.cv_score)]
        scores = self._score([leaders[at].params for at in unscored], *self._training, self.folds)
        for at, score in zip(unscored, scores, strict=True):
            leaders[at] = replace(leaders[at], cv_score=score)
        judged = [replace(each, held_out_score=score) for each, score in zip(leaders, held_out, strict=True)]
        return replace(run, leaders=judged)

    def _timed(self, name: str, seed: int, search: Search) -> Run:
        """Workers keep fitted steps for one search only, so this one starts with nothing."""
        search.set_params(cv=self.folds, scoring=self.scoring, pos_label=self.pos_label, progress=False)
        search.set_params(refit=False, return_train_score=False)
        search.set_params(**{setting: getattr(self.settings, setting) for setting in _SETTINGS})
        settings = Settings.of(search)
        if isinstance(search, GridSearchCV | RandomizedSearchCV) and not search.race:
            # Fold by fold, the curve could not show what a shorter search would have found.
            settings = replace(settings, order="by_candidate")
        training, meter = self._training, _Meter()
        try:
            search._validate_params()
            run = search._start(search._build_job(*training), settings)
            meter.listen_to(run.session)
            search._run(run)
        except ValueError as error:  # One search's failure must not cost the others their results.
            end = meter.read()
            return Run(name, seed, end.seconds, end.caller_cpu, end.fits, [], failure_reason(str(error)))
        end = meter.read()
        if search.multimetric_:
            raise ValueError("Searches are compared on one metric, but scoring returns several.")
        # Fits in this process are already part of its own CPU time.
        apart = bool((search.history_.to_frame()["worker"] != "caller").any())

        def costs(reading: _Reading) -> tuple[float, float, int]:
            return reading.seconds, reading.caller_cpu + apart * reading.worker_cpu, reading.fits

        leaders = [
            Leader(*costs(reading), chosen, score)
            for reading, chosen, score in _leaders(result_of(search), meter.readings)
        ]
        return Run(name, seed, *costs(end), leaders)

    def _score(
        self, candidates: Sequence[Params], X: Any, y: Any, params: Params, folds: Folds
    ) -> list[float]:
        """Each candidate's mean score, or NaN where it fails."""
        if not candidates:
            return []
        # A search sets up the job, so that the scorer and the weights are the ones that the searches had.
        search = GridSearchCV(
            self.estimator, {}, scoring=self.scoring, pos_label=self.pos_label, cv=folds, refit=False
        )
        settings = replace(self.settings, time_budget=None, progress=False)
        with (
            ignore_warnings(),
            Session(search._build_job(X, y, params).job, settings) as session,
        ):
            request = Request(
                [session.add_candidate(each) for each in candidates],
                session.add_folds(folds),
                ReturnOptions(),
            )
            session.run(Exhaustive(request))
        scores = session.history.table(session.history.column("test_score"), len(candidates), len(folds))
        return scores.mean(axis=1).tolist()


def _leaders(result: SearchResult, readings: Mapping[int, _Reading]) -> list[tuple[_Reading, Params, float]]:
    """The best finished candidate at each moment that it changed, with ties settled as the search does.

    Halving names a leader as each round ends. Its scores come from samples of the folds, so are left out.
    """
    scores = result.table(result.history.column(f"test_{result.metric}")).mean(axis=1)
    rounds, halving = result.rounds, "iter" in result.extra
    known = {at: reading for at, reading in readings.items() if not np.isnan(scores[at])}
    if halving:
        ends = {rounds[at]: readings[at] for at in sorted(readings, key=readings.__getitem__)}
        known = {at: ends[rounds[at]] for at in known}
    leaders, best = {}, (-np.inf, -np.inf, 0)
    for at in sorted(known, key=known.__getitem__):
        if (standing := (rounds[at], scores[at], -at)) > best:
            best, score = standing, np.nan if halving else float(scores[at])
            leaders[known[at].results] = (known[at], result.params[at], score)
    return list(leaders.values())
