"""Runs a function on the engine, once for each slice of some items: an ensemble's members, or rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from parsearch.core.records import Ask, Request
from parsearch.core.remote import RemoteData
from parsearch.planning.job import Job
from parsearch.runtime.session import Session
from parsearch.runtime.settings import Settings
from parsearch.strategies.exhaustive import Exhaustive

# Early slices return while later ones run, and a crash repeats little.
_MIN_SLICES = 12
# A journal recognises a slice by its bounds, so they must not depend on the cluster of the day.
_JOURNAL_SLOTS = 32


@dataclass(frozen=True)
class Slice:
    start: int
    stop: int
    #: Whether this is all of the items, with no other slot to share them.
    alone: bool
    #: What ``draw`` gave.
    drawn: Any


@dataclass(frozen=True)
class _MapInput:
    """Holds the function and its data, so that they travel once and are never copied for a fit."""

    function: Callable[[Slice, Any], Any]
    X: Any

    def __sklearn_clone__(self) -> Self:
        return self


class _MapTask(BaseEstimator):
    def __init__(self, cargo: _MapInput, part: Slice | None = None) -> None:
        self.cargo = cargo
        self.part = part

    def fit(self, remote: Any) -> Self:
        assert self.part is not None
        self.result_ = self.cargo.function(self.part, remote if self.cargo.X is None else self.cargo.X)
        return self

    def result(self, X: None) -> Any:
        return self.result_


def shrinking(count: int, slots: int) -> Iterator[tuple[int, int]]:
    """Bounds of slices that grow smaller, so that they are few and yet all slots finish together."""
    start = 0
    while start < count:
        size = count if slots == 1 else min(ceil(count / _MIN_SLICES), ceil((count - start) / (2 * slots)))
        yield start, start + size
        start += size


def equal(count: int, slots: int) -> Iterator[tuple[int, int]]:
    size = ceil(count / slots)
    return ((start, min(start + size, count)) for start in range(0, count, size))


class _Slices(Exhaustive):
    """Cuts the slices once it knows how wide the cluster is."""

    def __init__(self, cut: Callable[[int], Request]) -> None:
        super().__init__(keep=True)
        self._cut: Callable[[int], Request] | None = cut

    def propose(self, slots: int, running: int) -> Sequence[Request]:
        cut, self._cut = self._cut, None
        return [cut(slots)] if cut else []


def map_slices(
    function: Callable[[Slice, Any], Any],
    X: Any,
    bounds: Callable[[int], Iterator[tuple[int, int]]],
    settings: Settings,
    draw: Callable[[], Any] = lambda: None,
) -> list[Any]:
    """``function(slice, X)`` for each of ``bounds(slots)``, in order. The first error is raised.

    ``draw`` may use the global random generators, in a way that a journal repeats.
    """
    remote = isinstance(X, RemoteData)
    errand = _MapTask(_MapInput(function, None if remote else X))
    job = Job(errand, X if remote else np.empty((1, 0)), None, error_score="raise")
    with Session(job, replace(settings, share=False, verbose=0)) as session:
        with session.drawing():
            drawn = draw()
        every_row = session.add_folds([(np.arange(len(job.X)), np.arange(0))])

        def cut(slots: int) -> Request:
            found = list(bounds(slots if settings.journal is None else _JOURNAL_SLOTS))
            parts = [session.add_candidate({"part": Slice(*each, len(found) == 1, drawn)}) for each in found]
            session.work.asked += len(parts)
            return Request(parts, every_row, Ask(scores=False, responses=("result",)))

        strategy = _Slices(cut)
        session.run(strategy)
    return [(outcome.responses or {})["result"] for outcome in strategy.outcomes]
