"""Shows an autoscaler the work that a search has not submitted yet.

Dask's autoscalers count submitted tasks, and a search submits only a small window. So for each slot that it
could keep busy, it holds marker tasks that no worker can run. Markers vanish with a client that dies.
"""

from time import monotonic

import dask
from dask.utils import parse_timedelta
from distributed import Client, Future

MARKER = "parsearch_backlog"
#: A new worker is worth starting for this many seconds of work on each of its slots.
_WORTHWHILE_SECONDS = 10
_UPDATE_SECONDS = 1.0
# Markers cost the scheduler time even where nothing scales, so a cluster is asked to grow in steps.
_GROWTH_FACTOR = 3
_FIRST_STEP = 32
_MAX_SLOTS = 2048
_MAX_MARKERS_FOR_EACH_SLOT = 20


def wanted_slots(tasks: int, seconds: float, slots: int) -> int:
    """How many slots to ask for, or 0 if the present ones will finish the waiting work soon enough."""
    useful = min(tasks, int(seconds / _WORTHWHILE_SECONDS))
    if useful <= slots and seconds > _WORTHWHILE_SECONDS * slots:
        useful = slots + tasks  # A few long tasks wait behind the long ones that are running.
    return min(useful, _GROWTH_FACTOR * slots + _FIRST_STEP, _MAX_SLOTS) if useful > slots else 0


class AutoscalerDemand:
    """The markers of one search, which never asks for more than ``max_slots``."""

    def __init__(self, client: Client, max_slots: int | None) -> None:
        self._client = client
        self._max_slots = max_slots or _MAX_SLOTS
        self._markers: list[Future] = []
        self._began = self._updated = monotonic()

    def show(self, tasks: int, seconds: float, slots: int) -> None:
        """Note that ``tasks`` wait, with ``seconds`` of work in all, or 0 if no fit has finished yet."""
        now = monotonic()
        if not slots:
            self._began = now
        if now - self._updated < _UPDATE_SECONDS:
            return
        self._updated = now
        # While the first fits run, each is known to take at least as long as they have so far.
        wanted = wanted_slots(tasks, seconds or tasks * (now - self._began), slots)
        wanted = min(wanted, self._max_slots) if slots < self._max_slots else 0
        wanted = int(wanted * _markers_for_each_slot())
        del self._markers[wanted:]
        if missing := wanted - len(self._markers):
            self._markers += self._client.map(
                int, [0] * missing, key=MARKER, pure=False, resources={MARKER: 1}
            )

    def clear(self) -> None:
        self._markers = []


def _markers_for_each_slot() -> float:
    """An autoscaler wants a slot for each ``target-duration`` of work, and has to guess a marker's length."""
    target, guess = (
        parse_timedelta(dask.config.get(f"distributed.{name}"))
        for name in ("adaptive.target-duration", "scheduler.unknown-task-duration")
    )
    return min(max(target / guess, 1), _MAX_MARKERS_FOR_EACH_SLOT)
