"""Finds the compiled kernel on disk, or has it compiled in the background. No fit ever waits for it."""

import ctypes
import fcntl
import hashlib
import json
import logging
import os
import platform
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from time import time

import sklearn

from parsearch.sharing.compiled.compiler import ENTRY, target_machine

logger = logging.getLogger("parsearch")

#: Takes the address of a task, and releases the GIL.
Grow = Callable[[int], int]

# Seconds of work for scikit-learn's builder, from which it pays to load the kernel, and to compile it.
_WORTH_LOADING = 0.05
_WORTH_COMPILING = 1.0
_RETRY_SECONDS = 24 * 3600
# The first process ends at once, so that the compiler counts towards no fit's memory and outlives the search.
_BACKGROUND = (
    "import json, os, sys; os.fork() and os._exit(0); sys.path[:] = json.loads(sys.argv[1]); "
    "from parsearch.sharing.compiled.install import install; install(sys.argv[2])"
)


class Kernel:
    """This process's access to the compiled code."""

    def __init__(self) -> None:
        self._grow: Grow | None = None
        self._seconds = 0.0
        self._asked = self._off = False
        self._lock = threading.Lock()

    def get(self, seconds: float) -> Grow | None:
        """The function, if it is at hand and worth loading. The tree would take scikit-learn so long."""
        with self._lock:
            self._seconds += seconds
            if self._grow is None and not self._off and self._seconds >= _WORTH_LOADING:
                try:
                    self._look()
                except (ImportError, OSError):  # No llvmlite, or a system that forbids running such code.
                    self._off = True
            return None if self._off else self._grow

    def turn_off(self) -> None:
        self._off = True

    def _look(self) -> None:
        if code := installed():
            self._grow = load(code)
        elif self._seconds >= _WORTH_COMPILING and not self._asked:
            self._asked = True
            _compile_in_background()


KERNEL = Kernel()


@cache
def _paths() -> tuple[Path, ...]:
    """With the installation, or else in the user's cache. The name says what the code was tested with."""
    from platformdirs import user_cache_path

    here = Path(__file__).parent
    sources = b"".join((here / name).read_bytes() for name in ("kernel.py", "compiler.py"))
    system = f"{sys.platform}-{platform.machine()}-{sklearn.__version__}"
    name = f"trees-{system}-{hashlib.sha256(sources).hexdigest()[:16]}.o"
    return here / "__pycache__" / name, user_cache_path("parsearch") / name


def installed() -> bytes | None:
    """The stored code. It follows its own hash, since running a damaged file would crash the process."""
    for path in _paths():
        with suppress(OSError):
            stored = path.read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                return stored[32:]
    return None


def store(code: bytes, path: Path) -> None:
    path.write_bytes(hashlib.sha256(code).digest() + code)


def writable_path() -> Path:
    for path in _paths():
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            if os.access(path.parent, os.W_OK):
                return path
    raise PermissionError(f"Cannot write to {' or '.join(str(path.parent) for path in _paths())}.")


def load(code: bytes) -> Grow:
    from llvmlite import binding

    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = engine.get_function_address(ENTRY)
    if not address:
        raise OSError("The compiled tree builder cannot be loaded.")
    engine.detach()  # The code stays for the life of the process.
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(address)


def _compile_in_background() -> None:
    """The log is also the lock, which the compiler holds as its stderr until it ends."""
    if find_spec("numba") is None:
        return
    path = writable_path()
    with path.with_suffix(".log").open("ab") as log:
        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        status = os.fstat(log.fileno())
        if installed():
            return
        if status.st_size and time() - status.st_mtime < _RETRY_SECONDS:
            logger.info("The faster tree builder could not be compiled: see %s", log.name)
            return
        logger.warning(
            "parsearch is compiling its faster tree builder, once for this installation. "
            "Trees grow at the usual speed for the few seconds that this takes."
        )
        log.truncate(0)
        arguments = json.dumps([str(folder) for folder in sys.path]), path
        subprocess.run(
            [sys.executable, "-P", "-W", "ignore", "-c", _BACKGROUND, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
        )
