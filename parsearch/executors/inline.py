"""Runs tasks in the caller's own thread, where a debugger can see them."""

import random
from collections import deque
from collections.abc import Mapping
from time import monotonic

import numpy as np

from parsearch.core.records import Fold
from parsearch.engine.events import Event, Finished, Resized
from parsearch.executors.machine import memory_bytes
from parsearch.planning.job import Job
from parsearch.planning.plan import Task
from parsearch.worker.context import WorkerContext
from parsearch.worker.runner import run_task


class InlineExecutor:
    exports = False

    def __init__(self, job: Job) -> None:
        self._context = WorkerContext(job.loaded(), memory_bytes(), heartbeat=lambda: None)
        self._tasks: deque[Task] = deque()

    def size(self) -> Resized:
        return Resized(1)

    def add_folds(self, folds: Mapping[int, Fold]) -> None:
        self._context.folds.update(folds)

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def wait(self, timeout: float) -> list[Event]:
        task = self._tasks.popleft()
        # Fits reseed the global generators, which here are the caller's.
        numpy_state, python_state = np.random.get_state(), random.getstate()
        try:
            report, _ = run_task(self._context, task, (), "caller", on_unit=lambda position: None)
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)
        return [Finished(task.id, report)]

    def release(self, task: int) -> None:
        """Nothing is exported."""

    def expect(self, tasks: int, seconds: float) -> None:
        """There is nothing to grow."""

    def cancel(self) -> None:
        self._tasks.clear()

    def close(self) -> None:
        self.cancel()

    def now(self) -> float:
        return monotonic()
