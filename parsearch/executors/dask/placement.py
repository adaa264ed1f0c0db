"""Which workers may run a search's fits, and which gets the next."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import dask
from distributed import Client


@dataclass(frozen=True)
class Restrictions:
    """What ``dask.annotate`` asks of each fit."""

    resources: Mapping[str, float]
    #: Names, addresses or hosts. Empty allows every worker.
    workers: frozenset[str]
    allow_other_workers: bool

    @classmethod
    def annotated(cls) -> Self:
        def given(name: str) -> Any:
            value = dask.get_annotations().get(name)
            return value("parsearch") if callable(value) else value

        workers = given("workers")
        workers = [workers] if isinstance(workers, str | int) else workers or ()
        return cls(given("resources") or {}, frozenset(map(str, workers)), bool(given("allow_other_workers")))

    def __bool__(self) -> bool:
        return bool(self.resources or self.workers)

    async def slots(self, client: Client) -> dict[str, int]:
        """How many fits each worker that is allowed can run at once."""
        if not self:
            return await client.scheduler.ncores()
        workers = (await client.scheduler.identity())["workers"]
        able = {address: slots for address, about in workers.items() if (slots := self._capacity(about))}
        named = {address: slots for address, slots in able.items() if self._names(address, workers[address])}
        return named if self.workers and (named or not self.allow_other_workers) else able

    def _capacity(self, worker: Mapping[str, Any]) -> int:
        held = worker["resources"]
        units = (held.get(name, 0) / needed for name, needed in self.resources.items() if needed)
        return int(min([worker["nthreads"], *units]))

    def _names(self, address: str, worker: Mapping[str, Any]) -> bool:
        names = {address, address.partition("://")[2], str(worker["name"]), worker["host"]}
        return not self.workers.isdisjoint(names)


class Placement:
    """Left alone, Dask would keep every task on the one worker that holds the data."""

    def __init__(self, slots: Mapping[str, int]) -> None:
        self.slots = slots
        self._assigned: dict[int, str] = {}
        self._load: Counter[str] = Counter()
        #: The workers of each task and of the prefixes that it builds on, which Dask may have to make again.
        self._needs: dict[int, set[str]] = {}

    def assign(self, task: int, prefixes: Iterable[int]) -> str:
        """The least busy worker."""
        worker = min(self.slots, key=lambda worker: self._load[worker] / self.slots[worker])
        self._assigned[task] = worker
        self._load[worker] += 1
        self._needs[task] = {worker}.union(*(self._needs[prefix] for prefix in prefixes))
        return worker

    def finish(self, task: int) -> None:
        if task in self._assigned:
            self._load[self._assigned.pop(task)] -= 1

    def forget(self, task: int) -> None:
        """Nothing more will build on it."""
        self.finish(task)
        self._needs.pop(task, None)

    def stranded(self) -> list[int]:
        """The tasks that need a worker which has gone."""
        return [task for task, workers in self._needs.items() if not workers <= self.slots.keys()]
