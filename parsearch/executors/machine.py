"""The cores and memory that this process may use, within a container's limits."""

import os
import resource
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import joblib
import psutil

_CGROUP = Path("/sys/fs/cgroup")
#: The hard and soft limits of both versions of cgroups. Dask too takes the lowest.
_LIMITS = (
    "memory.max",
    "memory.high",
    "memory.low",
    "memory/memory.limit_in_bytes",
    "memory/memory.soft_limit_in_bytes",
)
_LOAD = Path("/proc/loadavg")
_LOAD_SAMPLES = 4


@cache
def core_count() -> int:
    return joblib.cpu_count()


@cache
def memory_bytes() -> int:
    limits = [psutil.virtual_memory().total, resource.getrlimit(resource.RLIMIT_RSS)[1]]
    for name in _LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int((_CGROUP / name).read_text()))
    return min(limit for limit in limits if limit > 0)


def free_cores(wanted: int) -> int:
    """How many threads, up to ``wanted``, the calling one can become without any waiting for a core."""
    free = 1
    for sample in range(_LOAD_SAMPLES if wanted > 1 else 0):
        time.sleep(0.001 * sample)  # Whoever sent the task may still be running.
        free = max(free, (os.cpu_count() or 1) - _running_threads() + 1)
        if free >= wanted:
            break
    return min(free, wanted)


def _running_threads() -> int:
    """Those of the whole machine, the calling one included. Only Linux tells."""
    with suppress(OSError):
        return int(_LOAD.read_text().split()[3].partition("/")[0])
    return 1
