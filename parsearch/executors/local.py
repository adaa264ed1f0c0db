"""Runs the tasks of one job on this machine.

Tasks and results stay in this process, so nothing is scattered or gathered. A *turn* hands waiting tasks to a
child process for a short while, which spreads Dask's cost over several short tasks. Turns are tasks of the
cluster that starts by itself. Until it has started, and where it cannot run, they are plain threads.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from os import getpid
from queue import Empty, SimpleQueue
from time import monotonic

from parsearch.core.imports import without_collections
from parsearch.core.records import Array, Fold
from parsearch.engine.events import Crashed, Event, Finished, Resized
from parsearch.executors.isolation.messages import TaskMessage
from parsearch.executors.isolation.pool import ChildCrash, ChildResult, WorkerInfo, process_pool
from parsearch.executors.isolation.returns import load_returned
from parsearch.executors.machine import core_count, memory_bytes
from parsearch.executors.packing import PackedRun
from parsearch.planning.plan import Task

_TURN_SECONDS = 0.1
#: Importing and starting Dask takes half a second. It waits until each slot has this much work ahead.
_SECONDS_BEFORE_DASK = 2.0

_Arrival = tuple[int, ChildResult | ChildCrash | Exception]


class _Machine:
    """What the searches of one process share."""

    def __init__(self) -> None:
        #: Submits a call to the cluster, once that has started.
        self.submit: Callable[[Callable[[], None]], None] | None = None
        self._cores = threading.Semaphore(core_count())
        self._first_in_line = threading.Lock()

    @contextmanager
    def core(self) -> Iterator[None]:
        with self._first_in_line:  # Otherwise whoever frees a core takes it again, and other searches starve.
            self._cores.acquire()
        try:
            yield
        finally:
            self._cores.release()


_machines: dict[int, _Machine] = {}


class LocalExecutor:
    def __init__(self, run: PackedRun) -> None:
        self.exports = run.options.exports
        self._run = run
        self._machine = _machines.setdefault(getpid(), _Machine())
        self._slots = min(run.options.max_slots or core_count(), core_count())
        self._waiting: SimpleQueue[tuple[int, TaskMessage, Sequence[Array]]] = SimpleQueue()
        #: None says that a turn has ended.
        self._arrivals: SimpleQueue[_Arrival | None] = SimpleQueue()
        self._wanted: set[int] = set()
        self._exports: dict[int, Array] = {}
        self._turns = 0

    def size(self) -> Resized:
        return Resized(self._slots, "never" if self._slots < core_count() else "always", fixed=True)

    def add_folds(self, folds: Mapping[int, Fold]) -> None:
        self._run.add_folds(folds)

    def submit(self, task: Task) -> None:
        pickled = self._run.pack(task)
        prefixes = [key for key in task.inputs if key in self._exports]
        # Like joblib, give the cores that n_jobs leaves unused to the threads within each fit.
        message = self._run.message(task, pickled, prefixes, spare=core_count() // self._slots)
        arrays = [item.array for item in self._run.inputs] + [self._exports[key] for key in prefixes]
        self._wanted.add(task.id)
        self._waiting.put((task.id, message, arrays))
        self._start_turns()

    def release(self, task: int) -> None:
        self._exports.pop(task, None)

    def expect(self, tasks: int, seconds: float) -> None:
        """The cluster starts here, while the first fits run."""
        if self._machine.submit is None and seconds >= _SECONDS_BEFORE_DASK * self._slots and _dask_can_run():
            with without_collections():
                from parsearch.executors.dask.local_cluster import call_on_cluster, local_client

                local_client()
            self._machine.submit = call_on_cluster

    def wait(self, timeout: float) -> list[Event]:
        events: list[Event] = []
        with suppress(Empty):
            while True:
                arrival = self._arrivals.get(timeout=timeout)
                timeout = 0
                if arrival is None:
                    self._turns -= 1
                    self._start_turns()
                elif arrival[0] in self._wanted:
                    if events and isinstance(arrival[1], Exception):  # Finished work is handed over first.
                        self._arrivals.put(arrival)
                        break
                    events.append(self._event(*arrival))
        return events

    def cancel(self) -> None:
        self._wanted.clear()  # The pool kills the child of a task that nobody wants.
        self._exports.clear()
        with suppress(Empty):
            while True:
                self._waiting.get_nowait()

    def close(self) -> None:
        self.cancel()
        self._run.close()

    def now(self) -> float:
        return monotonic()

    def _event(self, task: int, result: ChildResult | ChildCrash | Exception) -> Event:
        self._wanted.remove(task)
        if isinstance(result, Exception):
            raise result
        if isinstance(result, ChildCrash):
            return Crashed(task, result.cause, result.reason, result.unit)
        if result.export is not None:
            self._exports[task] = result.export
        return Finished(task, load_returned(result.report))

    def _start_turns(self) -> None:
        # A second turn for each slot takes over when the first ends, without waiting for the caller.
        while self._turns < len(self._wanted):
            self._turns += 1
            if self._machine.submit is not None and _dask_can_run():
                self._machine.submit(self._turn)
            else:
                threading.Thread(target=self._turn, name="parsearch-fits", daemon=True).start()

    def _turn(self) -> None:
        end = monotonic() + _TURN_SECONDS
        with suppress(Empty):
            while (left := end - monotonic()) > 0:
                self._run_task(*self._waiting.get(timeout=left))
        self._arrivals.put(None)

    def _run_task(self, task: int, message: TaskMessage, arrays: Sequence[Array]) -> None:
        worker = WorkerInfo("local", core_count(), memory_bytes(), lambda: task not in self._wanted)
        with self._machine.core():
            try:
                if task in self._wanted:
                    self._arrivals.put((task, process_pool().run(message, arrays, worker)))
            except Exception as error:
                self._arrivals.put((task, error))


def _dask_can_run() -> bool:
    """Python stops a thread pool that Dask needs when the main thread ends, even if others are searching."""
    main = threading.main_thread()
    return threading.current_thread() is main and main.is_alive()
