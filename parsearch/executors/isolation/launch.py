"""Starts a fork server and talks to it."""

import faulthandler
import gc
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil
from threadpoolctl import ThreadpoolController

from parsearch.core.ignoring import ignore_warnings
from parsearch.executors.isolation import channel, fork_server

_STARTUP_CODE = (
    "import gc, json, socket, sys; gc.disable(); "
    "link, parent, modules, sys.path[:] = json.loads(sys.argv[1]); "
    "from parsearch.executors.isolation.fork_server import serve; "
    "serve(socket.socket(fileno=link), parent, modules)"
)
# A forked fork server would keep the caller's memory alive after the caller has freed it.
_MAX_BYTES_TO_FORK = 600 * 2**20
# Arrow's allocator keeps this thread, and has its own handlers for forks.
_FORK_SAFE_THREADS = {"jemalloc_bg_thd"}


class ForkServer:
    """With ``may_fork``, a caller that is provably safe to fork saves the fork server's imports."""

    def __init__(self, modules: Sequence[str], may_fork: bool) -> None:
        self._lock = threading.Lock()
        started = _fork() if may_fork and _looks_forkable() else None
        self._link, self._wait = started or _spawn(modules)

    def fork_child(self, modules: Sequence[str], descriptors: Sequence[int]) -> int:
        return self._ask(("fork", list(modules)), descriptors)

    def end_child(self, child: int) -> int | None:
        """Kill a child and whatever it started. Gives its exit code, or minus the signal that ended it."""
        with suppress(EOFError, OSError):
            return self._ask(("end", child))
        with suppress(
            OSError
        ):  # The fork server has died, and the child with it, but not the child's children.
            os.killpg(child, signal.SIGKILL)
        return None

    def _ask(self, message: Any, descriptors: Sequence[int] = ()) -> Any:
        with self._lock:
            channel.send(self._link, message, descriptors)
            return channel.receive(self._link)[0]

    def close(self) -> None:
        with suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)
        with self._lock:
            self._link.close()
        with suppress(ChildProcessError):
            self._wait()


def _spawn(modules: Sequence[str]) -> tuple[socket.socket, Callable[[], Any]]:
    ours, theirs = socket.socketpair()
    with theirs:
        arguments = json.dumps(
            [theirs.fileno(), os.getpid(), list(modules), [str(path) for path in sys.path]]
        )
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _STARTUP_CODE, arguments],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # Ctrl-C is for the caller alone.
        )
    return ours, process.wait


def _looks_forkable() -> bool:
    # A thread that has just ended may still hold a lock, so the proof comes after the fork.
    alone = sys.platform == "linux" and threading.active_count() == 1
    if not alone or psutil.Process().memory_info().rss >= _MAX_BYTES_TO_FORK:
        return False
    # A copy of an open SQLite database, such as a journal, believes that it holds the original's locks.
    return not any(file.path.endswith(("-shm", "-lock")) for file in psutil.Process().open_files())


def _fork() -> tuple[socket.socket, Callable[[], Any]] | None:
    import_module("parsearch.executors.isolation.child")
    pools = ThreadpoolController()
    if any(pool["internal_api"] not in ("openblas", "openmp") for pool in pools.info()):
        return None
    ours, theirs = socket.socketpair()
    parent = os.getpid()
    with theirs, ignore_warnings():
        process = os.fork()
        if process == 0:
            try:
                _leave_caller(theirs.fileno())
                fork_server.serve(theirs, parent, [])
            finally:
                os._exit(1)
    # OpenBLAS ends its threads before a fork. Any other thread, such as OpenMP's, leaves the copy unusable.
    safe = not _other_threads() - _FORK_SAFE_THREADS
    # Setting the limits starts them again. OpenBLAS 0.3.30 deadlocks if an LU factorisation has to.
    pools.limit().restore_original_limits()
    if safe:
        return ours, partial(os.waitpid, process, 0)
    os.kill(process, signal.SIGKILL)
    os.waitpid(process, 0)
    ours.close()
    return None


def _other_threads() -> set[str]:
    names = set()
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # It ended meanwhile.
            if int(task.name) != os.getpid():
                names.add((task / "comm").read_text().strip())
    return names


def _leave_caller(link: int) -> None:
    """Let go of the caller's terminal, signal handlers, tracers and files, as a new process would."""
    gc.freeze()  # The caller's objects must never be finalised here.
    os.setsid()
    sys.settrace(None)
    sys.setprofile(None)
    faulthandler.disable()
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        # Replaced rather than closed: the caller's objects still know these numbers.
        if descriptor not in (1, 2, link, nothing):
            os.dup2(nothing, descriptor)
    _inherited_streams.extend((sys.stdout, sys.stderr))  # Dropping them would flush the caller's text again.
    sys.stdout, sys.stderr = (open(number, "w", buffering=1, closefd=False) for number in (1, 2))  # noqa: SIM115


_inherited_streams: list[Any] = []
