"""Runs the tasks of one job on a Dask cluster."""

import asyncio
import concurrent.futures
import logging
import operator
import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any
from uuid import uuid4

import dask
from dask.task_spec import Task as DaskTask
from dask.task_spec import TaskRef
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from parsearch.core.records import Array, Fold
from parsearch.engine.events import Crashed, Event, Finished, Resized
from parsearch.executors.dask.autoscaling import AutoscalerDemand
from parsearch.executors.dask.placement import Placement, Restrictions
from parsearch.executors.dask.shared_memory import to_scatter
from parsearch.executors.dask.worker import entry_point, versions
from parsearch.executors.isolation.returns import load_returned
from parsearch.executors.packing import Input, PackedRun
from parsearch.planning.plan import PrefixTask, Task

logger = logging.getLogger("parsearch")

_POLL_SECONDS = 0.5
_MAX_RESENDS = 10
_WORKER_LIST = -1
_CANCELLED = (asyncio.CancelledError, concurrent.futures.CancelledError)
_LOSSES = (KilledWorker, CommClosedError, *_CANCELLED)


class DaskExecutor:
    """``send_job`` stands in for scattering the job, where the cluster already holds a part of it."""

    def __init__(
        self,
        run: PackedRun,
        client: Client,
        close_client: bool,
        send_job: Callable[[Client, Array], Future] | None,
    ) -> None:
        self.exports = run.options.exports
        self._run = run
        self._client = client
        self._close_client = close_client
        self._send_job = send_job
        self._entry = entry_point()
        #: The run's inputs are sent once, and again only if the cluster loses them.
        self._scattered: dict[Input, Future] = {}
        #: Counted until the first result, which shows that workers can hold the data.
        self._resends: int | None = 0
        self._unsent: list[tuple[Task, bytes]] = []
        self._futures: dict[int, Future] = {}
        self._exports: dict[int, Future] = {}
        self._arrivals: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        self._restrictions = Restrictions.annotated()
        self._placement = Placement(client.sync(self._restrictions.slots, client))
        self._polled_at = monotonic()
        self._demand = AutoscalerDemand(client, run.options.max_slots)
        self._call_for_workers: Future | None = None

    def size(self) -> Resized:
        workers, most = self._placement.slots, self._run.options.max_slots
        if most is not None and most < sum(workers.values()):
            return Resized(most, "never")
        return Resized(sum(workers.values()), "always" if len(workers) == 1 else "while plenty")

    def add_folds(self, folds: Mapping[int, Fold]) -> None:
        self._run.add_folds(folds)

    def submit(self, task: Task) -> None:
        """It is sent by the next `wait`, in one graph with the others."""
        self._unsent.append((task, self._run.pack(task)))

    def release(self, task: int) -> None:
        if any(task in unsent.inputs for unsent, _ in self._unsent):
            self._send()
        self._exports.pop(task, None)
        if task not in self._futures:
            self._placement.forget(task)

    def expect(self, tasks: int, seconds: float) -> None:
        self._demand.show(tasks, seconds, sum(self._placement.slots.values()))

    def wait(self, timeout: float) -> list[Event]:
        self._send()
        arrivals = []
        with suppress(Empty):
            arrivals.append(self._arrivals.get(timeout=timeout))
            while True:
                arrivals.append(self._arrivals.get_nowait())
        events: list[Event] = []
        for position, (task, result) in enumerate(arrivals):
            if task == _WORKER_LIST:
                events += self._update_workers(result)
            elif task in self._futures:
                if events and _is_fatal(result):  # Finished work is handed over first, so that it is kept.
                    for arrival in arrivals[position:]:
                        self._arrivals.put(arrival)
                    break
                self._forget(task)
                events.append(self._event(task, result))
        if monotonic() - self._polled_at > _POLL_SECONDS:
            self._polled_at = float("inf")
            self._client.loop.add_callback(self._poll_workers)
        if not events:
            self._check_connection()
        return events

    def cancel(self) -> None:
        self._demand.clear()
        # A worker kills the child of a task that nobody wants.
        for future in (*self._futures.values(), *self._exports.values()):
            future.release()
        self._unsent, self._futures, self._exports = [], {}, {}
        self._placement = Placement(self._placement.slots)

    def close(self) -> None:
        self.cancel()
        self._scattered, self._call_for_workers = {}, None
        self._run.close()
        if self._close_client:
            self._client.close()

    def now(self) -> float:
        return monotonic()

    def _send(self) -> None:
        if self._unsent and self._scatter():
            tasks, self._unsent = self._unsent, []
            try:
                self._submit(tasks)
            except _CANCELLED:  # An input was lost just now.
                self._unsent = tasks
                for task, _ in tasks:
                    self._placement.forget(task.id)

    def _scatter(self) -> bool:
        """Make sure that the cluster holds the data, and say whether it does."""
        self._check_connection()
        if not self._placement.slots:
            if self._call_for_workers is None:
                kind = "workers that match dask.annotate" if self._restrictions else "workers"
                logger.warning(
                    "Waiting for %s to join the Dask cluster at %s.", kind, self._client.scheduler.address
                )
                # An adaptive cluster starts its first worker only for a task.
                self._call_for_workers = self._client.submit(int, key=f"parsearch-{uuid4().hex}")
            return False
        self._call_for_workers = None
        inputs = self._run.inputs
        self._scattered = {item: self._scattered[item] for item in inputs if item in self._scattered}
        for item in inputs:
            if item in self._scattered and self._scattered[item].status != "finished":
                del self._scattered[item]
                if item is inputs[0]:
                    self._count_resend()
            if item not in self._scattered:
                try:
                    self._scattered[item] = self._scatter_one(item.array, is_job=item is inputs[0])
                except (OSError, *_CANCELLED):  # The workers have gone since the last poll.
                    return False
        return True

    def _scatter_one(self, array: Array, is_job: bool) -> Future:
        if is_job and self._send_job is not None:
            return self._send_job(self._client, array)
        key = f"parsearch_data-{uuid4().hex}"
        workers = list(self._placement.slots) if self._restrictions else None
        return self._client.scatter({key: to_scatter(self._client, array)}, workers=workers, timeout=1)[key]

    def _count_resend(self) -> None:
        if self._resends is not None:
            self._resends += 1
            if self._resends > _MAX_RESENDS:
                raise RuntimeError("Workers keep dying once they hold the data. They may need more memory.")

    def _submit(self, tasks: Sequence[tuple[Task, bytes]]) -> None:
        """One graph for them all costs this process and the scheduler much less than one for each."""
        data = [self._scattered[item] for item in self._run.inputs]
        graph, workers, priorities = {}, {}, {}
        for task, pickled in tasks:
            ready = {key: self._exports[key] for key in task.inputs if key in self._exports}
            ready = {key: future for key, future in ready.items() if future.status in ("finished", "lost")}
            message = pickle.dumps(self._run.message(task, pickled, list(ready)))
            inputs = [TaskRef(future.key) for future in (*data, *ready.values())]
            key = f"parsearch-{self._run.id}{task.id:08x}{uuid4().hex[:8]}"
            graph[key] = DaskTask(key, self._entry, versions(), message, *inputs)
            workers[key], priorities[key] = [self._placement.assign(task.id, ready)], -task.id
        # Dask drops every restriction of a task that may run on other workers, its resources too.
        loose = not self._restrictions
        with dask.annotate(workers=workers.get, priority=priorities.get, allow_other_workers=loose):
            futures = self._client.get(graph, list(graph), sync=False, fifo_timeout="100 ms")
        for (task, _), future in zip(tasks, futures, strict=True):
            if isinstance(task, PrefixTask):
                self._exports[task.id] = future
                # The prefix stays on the cluster, and only the report comes back. That needs no resources.
                options = {"key": f"parsearch_report{future.key[9:]}", "priority": 1}
                future = Context().run(self._client.submit, operator.getitem, future, slice(1), **options)
            self._futures[task.id] = future
            self._client.loop.add_callback(self._collect, task.id, future)

    async def _collect(self, task: int, future: Future) -> None:
        try:
            result = (await future)[0]
        except (Exception, asyncio.CancelledError) as error:
            result = error.with_traceback(None)
        self._arrivals.put((task, result))

    def _forget(self, task: int) -> bool:
        self._placement.finish(task)
        if task not in self._exports:
            self._placement.forget(task)
        future = self._futures.pop(task, None)
        if future is not None and future is not self._exports.get(task):
            future.release()
        return future is not None

    def _event(self, task: int, result: Any) -> Event:
        if isinstance(result, _LOSSES):
            return _lost(task)
        if isinstance(result, BaseException):
            raise result
        kind, *details = result
        if kind == "refused":
            raise RuntimeError(details[0])
        self._resends = None
        return Crashed(task, *details) if kind == "died" else Finished(task, load_returned(details))

    async def _poll_workers(self) -> None:
        """On the client's loop, so that a scheduler that does not answer cannot hold up the caller."""
        workers = self._placement.slots
        with suppress(Exception):
            workers = await self._restrictions.slots(self._client)
        self._arrivals.put((_WORKER_LIST, workers))

    def _update_workers(self, workers: dict[str, int]) -> list[Event]:
        """Notice workers that came or went, and tasks whose data went with them."""
        before, self._placement.slots = self._placement.slots, workers
        self._polled_at = monotonic()
        events: list[Event] = [self.size()] if before != workers else []
        if any(future.status != "finished" for future in self._scattered.values()):
            events += [_lost(task) for task in list(self._futures) if self._forget(task)]
        if self._restrictions:  # Dask does not move such a task to another worker.
            for task in self._placement.stranded():
                self._exports.pop(task, None)
                events += [_lost(task)] if self._forget(task) else []
        return events

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise ConnectionError(
                "Lost the connection to the Dask scheduler. With journal=, the same call resumes."
            )


def _lost(task: int) -> Event:
    """Dask cannot tell a fit that took its worker down from one that was merely there, so each is suspect."""
    return Crashed(task, "worker", "Each worker that was given this fit died.")


def _is_fatal(result: Any) -> bool:
    return not isinstance(result, _LOSSES) and (isinstance(result, BaseException) or result[0] == "refused")
