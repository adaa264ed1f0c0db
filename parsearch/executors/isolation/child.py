"""The process in which fits run."""

import ctypes
import gc
import os
import pickle
import socket
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import invalidate_caches
from typing import IO, Any

import cloudpickle
import joblib
from threadpoolctl import ThreadpoolController

from parsearch.executors.isolation import blobs, channel
from parsearch.executors.isolation.messages import (
    IN_CHILD,
    ChildSettings,
    Filter,
    Heartbeat,
    TaskMessage,
    install_filters,
)
from parsearch.executors.isolation.returns import dump_returned
from parsearch.executors.machine import free_cores
from parsearch.executors.modules.mismatch import Mismatch
from parsearch.executors.modules.restore import OwnModules
from parsearch.planning.plan import Task, TaskReport
from parsearch.worker.context import WorkerContext
from parsearch.worker.prefixes import Export
from parsearch.worker.runner import run_task

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


class Child:
    def __init__(self, link: socket.socket, heartbeat: Heartbeat, modules: OwnModules) -> None:
        self._modules = modules
        #: The name of the input that the modules were last restored from.
        self._module_state: str | None = None
        self._link = link
        self._heartbeat = heartbeat
        self._context: WorkerContext | None = None
        self._filters: Sequence[Filter] = ()
        self._loaded: set[str] = set()
        self._threads = 1
        self._most_threads = sys.maxsize

    def serve(self) -> None:
        """Run tasks until the worker hangs up. A message of None means that the run is over."""
        while True:
            try:
                received, descriptors = channel.receive(self._link)
            except (EOFError, ConnectionError):
                return
            if received is None:
                self._context = None
                _give_memory_back()
                continue
            message, settings = received
            self._answer(message, settings, descriptors)

    def _answer(self, message: TaskMessage, settings: ChildSettings, descriptors: list[int]) -> None:
        report, export = self._run(message, settings, descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        self._heartbeat.enter(-1)  # Pickling runs user code too, but of no unit in particular.
        parts, exported = _pickled(report, export)
        files = [part for part in parts if not isinstance(part, bytes)]
        if files:  # A large model leaves this process before it enters the next.
            report.outcomes.clear()
            _give_memory_back()
        self._heartbeat.clear()
        inline = [part if isinstance(part, bytes) else None for part in parts]
        channel.send(self._link, inline, [*(file.fileno() for file in files), *exported])
        for file in files:
            file.close()
        for descriptor in exported:
            os.close(descriptor)

    def _run(
        self, message: TaskMessage, settings: ChildSettings, descriptors: list[int]
    ) -> tuple[TaskReport, Export | None]:
        loaded = False
        try:
            context, task = self._load(message, settings, descriptors)
            loaded = True
            exports = descriptors[1 + message.fold_batches + message.has_module_state :]
            imports = [self._importer(descriptor) for descriptor in exports]
            threads = min(message.threads, settings.cores)
            self._limit_threads(threads)
            context.cores = settings.cores if message.closing else threads
            # Pools of processes inside a fit would fight the other fits for cores.
            with warnings.catch_warnings(record=True) as caught, joblib.parallel_config(backend="threading"):
                install_filters(self._filters)
                report, export = run_task(context, task, imports, settings.name, self._heartbeat.enter)
            self._modules.check_imports()
            found = ((str(item.message), item.category, item.filename, item.lineno) for item in caught)
            report.warnings = list(dict.fromkeys(found))
            return report, export
        except Mismatch as mismatch:
            return TaskReport(fatal=RuntimeError(str(mismatch))), None
        except BaseException as error:
            if loaded and isinstance(error, SystemExit):  # It ends this process, and must not end the caller.
                raise
            return TaskReport(fatal=_portable(error) if loaded else _unloadable(error, settings.name)), None
        finally:
            with suppress(OSError, ValueError):
                sys.stdout.flush()
                sys.stderr.flush()

    def _load(
        self, message: TaskMessage, settings: ChildSettings, descriptors: list[int]
    ) -> tuple[WorkerContext, Task]:
        position = 1 + message.fold_batches
        state = message.inputs[position] if message.has_module_state else None
        if settings.process_state is not None or self._context is None or state != self._module_state:
            self._context, self._loaded = None, set()
            self._apply_settings(settings, message.caller)
            self._modules.restore(blobs.read(descriptors[position]) if state else None, settings.name)
            self._module_state = state
            job, self._filters = blobs.read(descriptors[0])
            self._context = WorkerContext(job.loaded(), settings.memory, self._heartbeat.beat)
        for name, descriptor in list(zip(message.inputs, descriptors, strict=True))[1:position]:
            if name not in self._loaded:
                self._context.folds.update(blobs.read(descriptor))
                self._loaded.add(name)
        return self._context, pickle.loads(message.task)

    def _apply_settings(self, settings: ChildSettings, caller: str) -> None:
        if settings.process_state is None:
            return
        sys.path[:], folder, environment = settings.process_state
        invalidate_caches()
        with suppress(OSError):
            os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment, **{IN_CHILD: caller})
        limit = environment.get("OMP_NUM_THREADS", "")
        self._most_threads = max(int(limit), 1) if limit.isdigit() else sys.maxsize
        self._limit_threads(1)  # Unpickling the job may load a library, which reads its limit then.

    @staticmethod
    def _importer(descriptor: int) -> Callable[[], Export]:
        return cache(partial(blobs.read, descriptor))

    def _limit_threads(self, threads: int) -> None:
        # OpenMP's threads spin while they wait for each other, so one without a core stalls them all.
        threads = free_cores(min(threads, self._most_threads))
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))  # For libraries not yet loaded.
        if threads != self._threads:
            _controller(len(sys.modules)).limit(limits=threads)
            self._threads = threads


def _pickled(report: TaskReport, export: Export | None) -> tuple[list[bytes | IO[bytes]], list[int]]:
    descriptors = []
    if export is not None:
        try:
            descriptors = [blobs.write(export)]
        except (Exception, Mismatch):  # A step that cannot be pickled is fitted again where needed.
            report.exported = False
    try:
        return dump_returned(report), descriptors
    except (Exception, Mismatch) as error:
        cause = pickle.PicklingError(f"A fitted model or its output cannot be pickled: {error}")
        return dump_returned(TaskReport(fatal=cause)), descriptors


def _give_memory_back() -> None:
    gc.collect()
    with suppress(AttributeError):  # Only glibc has it. Without it, freed memory stays with the process.
        ctypes.CDLL(None).malloc_trim(0)


@cache
def _controller(modules: int) -> Any:
    """Looking for thread pools takes milliseconds, so look again only after further imports."""
    return ThreadpoolController()


def _portable(error: BaseException) -> Any:
    """The exception with its traceback as text, or a plain one if it does not survive pickling."""
    details = "".join(traceback.format_exception(error))
    error.add_note(f"In the worker:\n{details}")
    for form in (error, _WithoutConstructor(error)):
        with suppress(Exception):
            if isinstance(pickle.loads(cloudpickle.dumps(form)), BaseException):
                return form
    plain = RuntimeError(f"{type(error).__name__}: {error}")
    plain.__notes__ = error.__notes__
    return plain


class _WithoutConstructor:
    """Unpickles as an exception whose constructor does not take the exception's own ``args``."""

    def __init__(self, error: BaseException) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self._error), self._error.args), vars(self._error)


def _rebuilt(kind: type[BaseException], arguments: tuple[Any, ...]) -> BaseException:
    return kind.__new__(kind, *arguments)


def _unloadable(error: BaseException, worker: str) -> BaseException:
    if isinstance(error, ModuleNotFoundError):
        return ModuleNotFoundError(
            f"The worker {worker} cannot import {error.name!r}, which the estimator, scorer or data needs. "
            "Install it on every worker, or send it with client.upload_file.",
            name=error.name,
        )
    error.add_note(f"The worker {worker} could not load the estimator, scorer or data.")
    return _portable(error)
