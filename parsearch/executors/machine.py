"""The cores and memory that this process may use, within a container's limits."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import joblib
import psutil

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def core_count() -> int:
    return joblib.cpu_count()


@cache
def memory_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
