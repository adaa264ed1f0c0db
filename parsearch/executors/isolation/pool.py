"""The children of one worker process: gives one to each task, watches it, and replaces it if it dies."""

import atexit
import os
import signal
import socket
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from selectors import EVENT_READ, PollSelector
from time import monotonic
from typing import IO

import psutil

from parsearch.core.records import Array
from parsearch.engine.events import Cause
from parsearch.executors.isolation import blobs, channel
from parsearch.executors.isolation.launch import ForkServer
from parsearch.executors.isolation.memory_guard import MemoryGuard
from parsearch.executors.isolation.messages import ChildSettings, Heartbeat, TaskMessage
from parsearch.executors.isolation.stopwatch import Stopwatch

_POLL_SECONDS = 0.05
_IDLE_SECONDS = 8.0
_PAUSED = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
#: What imports and reading the data may take on top of ``fit_timeout``, whose clock they do not start.
LOADING_SECONDS = 600.0


@dataclass(frozen=True)
class WorkerInfo:
    """The Dask worker, as far as the pool needs to know it."""

    name: str
    cores: int
    memory: int
    cancelled: Callable[[], bool]


@dataclass(frozen=True)
class ChildCrash:
    cause: Cause
    reason: str
    unit: int | None


@dataclass(frozen=True)
class ChildResult:
    #: For `parsearch.executors.isolation.returns.load_returned`.
    report: Sequence[bytes | IO[bytes]]
    #: The prefix that the task exported.
    export: Array | None


@dataclass(eq=False)
class _Child:
    pid: int
    number: int
    link: socket.socket
    heartbeat: Heartbeat
    fork_server: ForkServer
    run: str | None = None
    #: Whether it has been seen to begin its present task.
    loaded: bool = False

    def end(self) -> int | None:
        status = self.fork_server.end_child(self.pid)
        self.link.close()
        return status


class Pool:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._fork_server: ForkServer | None = None
        self._idle: list[_Child] = []
        self._busy: list[_Child] = []
        self._runs: set[str] = set()
        self._ended: SimpleQueue[str] = SimpleQueue()
        self._janitor: threading.Thread | None = None
        self._last_used = monotonic()
        self._permanent = False
        self._guard = MemoryGuard()

    def start(self, modules: Sequence[str]) -> None:
        """Start now and stay until exit, for the caller's own cluster. Other pools end when left idle."""
        with self._lock:
            self._permanent = True
            self._fork_server = self._fork_server or ForkServer(modules, may_fork=True)

    def close(self, only_if_idle: bool = False) -> None:
        with self._lock:
            if only_if_idle and self._busy:
                return
            for child in self._idle:
                child.link.close()
            if self._fork_server is not None:
                self._fork_server.close()
            self._idle, self._fork_server = [], None

    def run(
        self, message: TaskMessage, inputs: Sequence[Array], worker: WorkerInfo
    ) -> ChildResult | ChildCrash:
        child = self._acquire(message, inputs[0])
        try:
            with self._lock:
                descriptors = [blobs.descriptor_of(array) for array in inputs]
            process_state = (
                (list(sys.path), _folder(), dict(os.environ)) if child.run != message.run else None
            )
            settings = ChildSettings(
                f"{worker.name}/{child.number}", worker.memory // worker.cores, worker.cores, process_state
            )
            child.run, child.loaded = message.run, False
            result = self._supervise(child, (message, settings), descriptors, message.timeout, worker)
        except BaseException:
            child.end()
            raise
        finally:
            with self._lock:
                self._busy.remove(child)
                self._last_used = monotonic()
                if child.link.fileno() >= 0:
                    self._idle.append(child)
        return result

    def _acquire(self, message: TaskMessage, job: Array) -> _Child:
        with self._lock:
            if message.run not in self._runs:
                self._runs.add(message.run)
                weakref.finalize(job, self._ended.put, message.run).atexit = False
            if self._janitor is None:
                self._janitor = threading.Thread(target=self._tidy, name="parsearch-janitor", daemon=True)
                self._janitor.start()
            self._idle.sort(key=lambda child: child.run == message.run)
            # One that was killed while idle is no fit's fault.
            while self._idle and _readable(self._idle[-1].link, 0):
                self._idle.pop().end()
            child = self._idle.pop() if self._idle else self._new_child(message.modules)
            self._busy.append(child)
            return child

    def _new_child(self, modules: Sequence[str]) -> _Child:
        taken = {child.number for child in self._busy}
        number = next(number for number in range(len(taken) + 1) if number not in taken)
        ours, theirs = socket.socketpair()
        memory = blobs.nameless_file([Heartbeat.LAYOUT.pack(-1, 0.0)])
        try:
            for _ in range(3):
                self._fork_server = self._fork_server or ForkServer(modules, may_fork=False)
                with suppress(EOFError, OSError):
                    pid = self._fork_server.fork_child(modules, [theirs.fileno(), memory])
                    return _Child(pid, number, ours, Heartbeat(memory), self._fork_server)
                self.close()
            ours.close()
            raise ChildProcessError(
                f"Cannot start a process for fits with {sys.executable}: see its error output."
            )
        finally:
            theirs.close()
            os.close(memory)

    def _supervise(
        self,
        child: _Child,
        payload: object,
        descriptors: Sequence[int],
        timeout: float | None,
        worker: WorkerInfo,
    ) -> ChildResult | ChildCrash:
        verdict: ChildCrash | None = None
        watch = Stopwatch()
        with suppress(EOFError, ConnectionError, psutil.Error):
            channel.send(child.link, payload, descriptors)
            while verdict is None and not _readable(child.link, _POLL_SECONDS):
                verdict = self._inspect(child, watch, timeout, worker)
            if verdict is None:
                parts, files = channel.receive(child.link)
                report = [open(files.pop(0), "rb") if part is None else part for part in parts]  # noqa: SIM115
                return ChildResult(report, blobs.as_array(files[0]) if files else None)
        unit = child.heartbeat.read()[0]
        status = child.end()
        return verdict or ChildCrash(*_explain(status), unit)

    def _inspect(
        self, child: _Child, watch: Stopwatch, timeout: float | None, worker: WorkerInfo
    ) -> ChildCrash | None:
        process = psutil.Process(child.pid)
        status = process.status()
        if status == psutil.STATUS_ZOMBIE:  # A process that the fit started still holds the link.
            raise EOFError
        unit, began = child.heartbeat.read()
        seconds = watch.read(began, monotonic(), paused=status in _PAUSED)
        if worker.cancelled():
            return ChildCrash("killed", "The task was cancelled.", unit)
        if timeout is not None and began is not None and seconds > timeout:
            return ChildCrash(
                "timeout", f"The fit was stopped after {timeout:g} s, because of fit_timeout.", unit
            )
        if began is not None:
            child.loaded = True
        elif timeout is not None and not child.loaded and seconds > timeout + LOADING_SECONDS:
            raise RuntimeError(
                f"The worker {worker.name} was still loading the estimator, scorer or data after "
                f"{timeout + LOADING_SECONDS:g} s. Check for code that hangs on import or on unpickling."
            )
        busy = {other.pid for other in list(self._busy)}
        if size := self._guard.excess(child.pid, busy, worker.memory, worker.cores):
            sizes = f"{size / 2**30:.1f} GiB on a worker with {worker.memory / 2**30:.1f} GiB"
            return ChildCrash("memory", f"The fit ran out of memory, and was stopped at {sizes}.", unit)
        return None

    def _tidy(self) -> None:
        """Free each run's data when Dask drops it, and leave no process on a cluster that is not ours."""
        while True:
            try:
                run = self._ended.get(timeout=1.0)
            except Empty:
                if not self._permanent and monotonic() - self._last_used > _IDLE_SECONDS:
                    self.close(only_if_idle=True)
                continue
            with self._lock:
                self._runs.discard(run)
                for child in self._idle:
                    if child.run == run:
                        child.run = None
                        with suppress(OSError):
                            channel.send(child.link, None)


def _readable(link: socket.socket, seconds: float) -> bool:
    with PollSelector() as selector:
        selector.register(link, EVENT_READ)
        return bool(selector.select(seconds))


def _folder() -> str:
    with suppress(OSError):
        return os.getcwd()
    return "/"


def _explain(status: int | None) -> tuple[Cause, str]:
    if status is None or status in (-signal.SIGKILL, -signal.SIGTERM):
        return "killed", "The fit's process was killed from outside, perhaps for lack of memory."
    if status < 0:
        return "crash", f"The fit's process crashed with signal {-status} ({signal.strsignal(-status)})."
    return "crash", f"The fit's process exited with code {status}."


_pools: dict[int, Pool] = {}


def process_pool() -> Pool:
    """This process's pool. A forked process gets its own."""
    return _pools.get(os.getpid()) or _pools.setdefault(os.getpid(), Pool())


@atexit.register
def _close_at_exit() -> None:
    if os.getpid() in _pools:
        _pools[os.getpid()].close()
