"""Decides which fit to stop before a worker runs out of memory."""

import os
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from time import monotonic

import psutil

_MEMORY_FRACTION = 0.9
_MIN_FREE_FRACTION = 0.03
_ESTIMATE_SECONDS = 0.04
_MEASURE_SECONDS = 1.0


class MemoryGuard:
    """Each child leads a process group, which also holds the processes that its fit has started.

    The quick estimate counts a page once for each fork that shares it. So before a fit is stopped, the memory
    is measured properly, which takes longer.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._estimates: dict[int, int] = {}
        self._estimated_at = self._measured_at = -float("inf")
        self._counted_twice = 0

    def excess(self, child: int, busy: Collection[int], limit: int, cores: int) -> int | None:
        """The bytes that this child holds, if it must be stopped. ``busy`` has the children that run fits."""
        with self._lock:
            if monotonic() - self._estimated_at > _ESTIMATE_SECONDS:
                self._estimates, self._estimated_at = dict.fromkeys(busy, 0), monotonic()
                for group, process in _members(busy):
                    self._estimates[group] += _estimate(process)
            sizes = {group: self._estimates.get(group, 0) for group in busy}
            size = sizes[child]
            if size < max(sizes.values()):
                return None
            machine = psutil.virtual_memory()
            if machine.available < _MIN_FREE_FRACTION * machine.total and size > limit // (4 * cores):
                return size
            used, allowed = sum(sizes.values()) + psutil.Process().memory_info().rss, _MEMORY_FRACTION * limit
            if monotonic() - self._measured_at > _MEASURE_SECONDS:
                self._counted_twice = 0
            if used - self._counted_twice <= allowed or size <= limit // (4 * cores):
                return None
            measured = _measure(psutil.Process()) + sum(_measure(process) for _, process in _members(busy))
            self._counted_twice, self._measured_at = used - measured, monotonic()
            return size if measured > allowed else None


def _members(groups: Collection[int]) -> Iterator[tuple[int, psutil.Process]]:
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if (group := os.getpgid(pid)) in groups:
                yield group, psutil.Process(pid)


def _estimate(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        memory = process.memory_info()
        return memory.rss - getattr(memory, "shared", 0)
    return 0


def _measure(process: psutil.Process) -> int:
    """Its own pages, and its part of those that it shares."""
    with suppress(psutil.Error):
        memory = process.memory_full_info()
        return getattr(memory, "pss", memory.uss)
    return _estimate(process)
