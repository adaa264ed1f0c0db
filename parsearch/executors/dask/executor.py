"""Runs the tasks of one job on a Dask cluster."""

import asyncio
import concurrent.futures
import logging
import operator
import pickle
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from parsearch.core.records import Array, Fold
from parsearch.engine.events import Crashed, Event, Finished, Resized
from parsearch.executors.dask.autoscaling import AutoscalerDemand
from parsearch.executors.dask.shared_memory import to_scatter
from parsearch.executors.dask.worker import entry_point, run_message, versions
from parsearch.executors.isolation import blobs
from parsearch.executors.isolation.messages import TaskMessage, caller
from parsearch.executors.isolation.returns import load_returned
from parsearch.executors.modules.sending import Packer
from parsearch.planning.plan import FitTask, PrefixTask, Task

logger = logging.getLogger("parsearch")

_POLL_SECONDS = 0.5
_MAX_RESENDS = 10
_WORKER_LIST = -1
_CANCELLED = (asyncio.CancelledError, concurrent.futures.CancelledError)
_LOSSES = (KilledWorker, CommClosedError, *_CANCELLED)
# A refit has more rows than any fold, and should not fail where the folds narrowly passed.
_REFIT_ALLOWANCE = 3


@dataclass
class _ScatteredData:
    """Data that is sent once, and again only if the cluster loses it."""

    array: Array
    #: Stands in for scattering, where the cluster already holds a part of the data.
    send: Callable[[Client, Array], Future] | None = None
    future: Future | None = None


@dataclass(frozen=True)
class ClusterOptions:
    client: Client
    #: The cluster is this process's own, so it never changes.
    local: bool
    close_client: bool
    max_slots: int | None
    fit_timeout: float | None
    modules: tuple[str, ...]
    send: Callable[[Client, Array], Future] | None


class DaskExecutor:
    def __init__(
        self, job: Array, packer: Packer, cluster_options: ClusterOptions, exports: bool, small: bool
    ) -> None:
        """For ``small`` data, starting BLAS's and OpenMP's threads costs more than they save."""
        self.exports = exports
        self._options = cluster_options
        self._client = cluster_options.client
        self._run = uuid4().hex[:16]
        self._entry = run_message if cluster_options.local else entry_point()
        self._caller = caller()
        self._scattered = [_ScatteredData(job, cluster_options.send)]
        self._packer = packer
        #: The state of the user's modules, if the run uses any.
        self._modules: list[_ScatteredData] = []
        #: The folds in each scattered item after the first.
        self._fold_batches: list[Mapping[int, Fold]] = []
        self._small = small
        #: Counted until the first result, which shows that workers can hold the data.
        self._resends: int | None = 0
        self._unsent: list[tuple[Task, bytes]] = []
        self._futures: dict[int, Future] = {}
        self._exports: dict[int, Future] = {}
        self._assigned: dict[int, str] = {}
        self._arrivals: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        self._workers: dict[str, int] = self._client.nthreads()
        self._polled_at = monotonic()
        self._demand = AutoscalerDemand(self._client, cluster_options.max_slots)
        self._call_for_workers: Future | None = None

    def size(self) -> Resized:
        slots, most = sum(self._workers.values()), self._options.max_slots
        if most is not None and most < slots:
            return Resized(most, "never", self._options.local)
        return Resized(slots, "always" if len(self._workers) == 1 else "while plenty", self._options.local)

    def add_folds(self, folds: Mapping[int, Fold]) -> None:
        # Each batch is an open file, and one message to a child holds at most 250. Merging batches of like
        # size leaves a logarithm of their number.
        while self._fold_batches and len(self._fold_batches[-1]) < 2 * len(folds):
            folds = {**self._fold_batches.pop(), **folds}
            self._scattered.pop()
        self._fold_batches.append(folds)
        self._scattered.append(_ScatteredData(blobs.as_array(blobs.write(folds))))

    def submit(self, task: Task) -> None:
        self._unsent.append((task, self._packer.pack_task(task)))
        state = self._packer.modules
        if state is not None and not any(item.array is state for item in self._modules):
            self._modules = [_ScatteredData(state)]
        self._send()

    def release(self, task: int) -> None:
        self._exports.pop(task, None)

    def expect(self, tasks: int, seconds: float) -> None:
        if not self._options.local:
            self._demand.show(tasks, seconds, sum(self._workers.values()))

    def wait(self, timeout: float) -> list[Event]:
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
        if not self._options.local and monotonic() - self._polled_at > _POLL_SECONDS:
            self._polled_at = float("inf")
            self._client.loop.add_callback(self._poll_workers)
        if not events:
            self._check_connection()
            self._send()
        return events

    def cancel(self) -> None:
        self._demand.clear()
        # A worker kills the child of a task that nobody wants.
        for future in (*self._futures.values(), *self._exports.values()):
            future.release()
        self._unsent, self._futures, self._exports, self._assigned = [], {}, {}, {}

    def close(self) -> None:
        self.cancel()
        self._scattered, self._modules, self._call_for_workers = [], [], None
        self._packer.modules = None
        if self._options.close_client:
            self._client.close()

    def now(self) -> float:
        return monotonic()

    def _send(self) -> None:
        if self._unsent and self._scatter():
            tasks, self._unsent = self._unsent, []
            for task, pickled in tasks:
                try:
                    self._submit(task, pickled)
                except _CANCELLED:  # An input was lost just now.
                    self._unsent.append((task, pickled))

    def _scatter(self) -> bool:
        """Make sure that the cluster holds the data, and say whether it does."""
        self._check_connection()
        if not self._workers:
            if self._call_for_workers is None:
                logger.warning(
                    "Waiting for workers to join the Dask cluster at %s.", self._client.scheduler.address
                )
                # An adaptive cluster starts its first worker only for a task.
                self._call_for_workers = self._client.submit(int, key=f"parsearch-{uuid4().hex}")
            return False
        self._call_for_workers = None
        for item in self._scattered + self._modules:
            if item.future is None or item.future.status != "finished":
                if item.future is not None and item is self._scattered[0]:
                    self._count_resend()
                item.future = None
                key = f"parsearch_data-{uuid4().hex}"
                try:
                    if item.send is not None:
                        item.future = item.send(self._client, item.array)
                    else:
                        data = to_scatter(self._client, item.array)
                        item.future = self._client.scatter({key: data}, timeout=1)[key]
                except (OSError, *_CANCELLED):  # The workers have gone since the last poll.
                    return False
        return True

    def _count_resend(self) -> None:
        if self._resends is not None:
            self._resends += 1
            if self._resends > _MAX_RESENDS:
                raise RuntimeError("Workers keep dying once they hold the data. They may need more memory.")

    def _submit(self, task: Task, pickled: bytes) -> None:
        cluster_options = self._options
        exports = [self._exports[key] for key in task.inputs if key in self._exports]
        inputs = [item.future for item in self._scattered + self._modules]
        inputs += [future for future in exports if future.status in ("finished", "lost")]
        timeout = cluster_options.fit_timeout
        if timeout is not None and isinstance(task, FitTask) and task.is_refit:
            timeout *= _REFIT_ALLOWANCE
        # Like joblib, give the cores that n_jobs leaves unused to the threads within each fit.
        spare = sum(self._workers.values()) // self.size().slots if cluster_options.local else 1
        message = TaskMessage(
            run=self._run,
            task=pickled,
            inputs=tuple(str(future.key) for future in inputs if future),
            fold_batches=len(self._scattered) - 1,
            has_module_state=bool(self._modules),
            timeout=timeout,
            threads=1 if self._small else task.threads * spare,
            closing=task.closing and cluster_options.max_slots is None,
            modules=cluster_options.modules,
            caller=self._caller,
        )
        key = f"parsearch-{self._run}{task.id:08x}{uuid4().hex[:8]}"
        options = {"key": key, "priority": -task.id, **self._preference(task)}
        future = self._client.submit(self._entry, versions(), pickle.dumps(message), *inputs, **options)
        if isinstance(task, PrefixTask):
            self._exports[task.id] = future
        if isinstance(task, PrefixTask) and not cluster_options.local:
            # The prefix stays on the cluster, and only the report comes back.
            future = self._client.submit(
                operator.getitem, future, slice(1), key=f"parsearch_report{key[9:]}", priority=1
            )
        self._futures[task.id] = future
        self._client.loop.add_callback(self._collect, task.id, future)

    def _preference(self, task: Task) -> dict[str, Any]:
        """Left alone, Dask would keep every task on the one worker that holds the data."""
        if len(self._workers) == 1:
            return {}
        load = Counter(self._assigned.values())
        self._assigned[task.id] = min(self._workers, key=lambda worker: load[worker] / self._workers[worker])
        return {"workers": [self._assigned[task.id]], "allow_other_workers": True}

    async def _collect(self, task: int, future: Future) -> None:
        try:
            result = (await future)[0]
        except (Exception, asyncio.CancelledError) as error:
            result = error.with_traceback(None)
        self._arrivals.put((task, result))

    def _forget(self, task: int) -> bool:
        self._assigned.pop(task, None)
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
        return Crashed(task, *details) if kind == "died" else Finished(task, load_returned(details[0]))

    async def _poll_workers(self) -> None:
        """On the client's loop, so that a scheduler that does not answer cannot hold up the caller."""
        workers = self._workers
        with suppress(Exception):
            workers = await self._client.scheduler.ncores()
        self._arrivals.put((_WORKER_LIST, workers))

    def _update_workers(self, workers: dict[str, int]) -> list[Event]:
        """Notice workers that came or went, and tasks whose data went with them."""
        before, self._workers = self._workers, workers
        self._polled_at = monotonic()
        events: list[Event] = [self.size()] if before != self._workers else []
        scattered = self._scattered + self._modules
        if any(item.future and item.future.status != "finished" for item in scattered):
            events += [_lost(task) for task in list(self._futures) if self._forget(task)]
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
