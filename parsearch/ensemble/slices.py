"""Cuts an ensemble's members, or the rows to predict, into slices, and runs a function on each."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any, TypeVar

import numpy as np

from parsearch.planning.job import FunctionJob
from parsearch.runtime.function_session import FunctionSession
from parsearch.runtime.settings import Settings

T = TypeVar("T")

# Early slices return while later ones run, and a crash repeats little.
_MIN_SLICES = 12


@dataclass(frozen=True)
class Slice:
    start: int
    stop: int
    #: Whether this is the only slice, and so holds all of the items.
    is_whole: bool
    #: What ``draw`` gave.
    generator: np.random.RandomState | None


def shrinking_slices(count: int, slots: int) -> Iterator[tuple[int, int]]:
    """Bounds of slices that grow smaller, so that they are few and yet all slots finish together."""
    start = 0
    while start < count:
        size = count if slots == 1 else min(ceil(count / _MIN_SLICES), ceil((count - start) / (2 * slots)))
        yield start, start + size
        start += size


def equal_slices(count: int, slots: int) -> Iterator[tuple[int, int]]:
    size = ceil(count / slots)
    return ((start, min(start + size, count)) for start in range(0, count, size))


def map_slices(
    function: Callable[[Slice, Any], T],
    X: Any,
    bounds: Callable[[int], Iterator[tuple[int, int]]],
    settings: Settings,
    draw: Callable[[], np.random.RandomState | None] = lambda: None,
) -> list[T]:
    """``function(slice, X)`` for each of ``bounds(slots)``, in order. The first error is raised.

    ``draw`` may use the global random generators, in a way that a journal repeats.
    """
    job = FunctionJob(X, function=partial(_call_on_slice, function))
    with FunctionSession(job, replace(settings, verbose=0)) as session:
        with session.drawing():
            generator = draw()

        def calls(slots: int) -> list[dict[str, Any]]:
            found = list(bounds(slots))
            return [vars(Slice(start, stop, len(found) == 1, generator)) for start, stop in found]

        return session.map(calls)


def _call_on_slice(function: Callable[[Slice, Any], T], params: Mapping[str, Any], X: Any) -> T:
    return function(Slice(**params), X)
