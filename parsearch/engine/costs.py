"""Measured and guessed costs of units."""

from math import sqrt

from parsearch.planning.plan import Group

_SHORTEST_BATCH = 0.02
_LONGEST_BATCH = 0.25
# A task costs the caller a few milliseconds, so batches lengthen with the cluster's width.
_BATCH_PER_SLOT = 0.01
_TASK_SECONDS = 0.004


class Costs:
    def __init__(self) -> None:
        self._measured: dict[Group, float] = {}
        self._seconds = 0.0
        self._weight = 0.0
        self._units = 0

    @property
    def known(self) -> bool:
        return self._units > 0

    def record(self, group: Group, seconds: float) -> bool:
        """Note one unit's time, and say whether it is the group's first."""
        self._seconds += seconds
        self._weight += group.weight
        self._units += 1
        earlier = self._measured.get(group)
        self._measured[group] = seconds if earlier is None else (earlier + seconds) / 2
        return earlier is None

    def of(self, group: Group) -> float:
        """Seconds for one unit. Infinite until something has been measured."""
        if group in self._measured:
            return self._measured[group]
        return group.weight * self._seconds / self._weight if self._units else float("inf")

    def mean(self) -> float:
        return self._seconds / self._units if self._units else 0.0

    def batch_seconds(self, units_left: int, slots: int, idle: int = 0) -> float:
        """How long a batch should be: long enough to hide its overhead, and shorter towards the end."""
        left = units_left * self.mean()
        # Below this, handing out more batches takes the caller longer than the shorter batches save.
        dispatch = min(sqrt(left * _TASK_SECONDS), slots * _TASK_SECONDS)
        shortest = min(_SHORTEST_BATCH, left / idle) if left and idle > 1 else _SHORTEST_BATCH
        return min(max(left / (2 * slots), dispatch, shortest), max(_LONGEST_BATCH, _BATCH_PER_SLOT * slots))
