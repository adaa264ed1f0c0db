"""The function that Dask runs for each task."""

import pickle
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from typing import IO, Any

from distributed import get_worker

from parsearch._compat.dask import is_cancelled, memory_limit, thread_count
from parsearch.core.records import Array
from parsearch.executors.dask.shared_memory import SharedArray
from parsearch.executors.isolation.pool import ChildCrash, WorkerInfo, process_pool
from parsearch.executors.machine import core_count, memory_bytes

_CHECKED = ("parsearch", "sklearn", "numpy", "scipy")


@cache
def versions() -> dict[str, str]:
    """What must match between caller and worker: pickles and scores differ between releases."""
    found = {name: import_module(name).__version__ for name in _CHECKED}
    loose = {name: ".".join(found[name].split(".")[:1]) for name in ("numpy", "scipy")}
    return {"Python": f"{sys.version_info.major}.{sys.version_info.minor}", **found, **loose}


def entry_point() -> Callable[..., Any]:
    """A function that pickles by value, so that a worker without parsearch can say so instead of dying."""

    def parsearch(expected: dict[str, str], message: bytes, *inputs: Any) -> Any:
        try:
            module = __import__("importlib").import_module("parsearch.executors.dask.worker")
        except ImportError as error:
            worker = __import__("distributed").get_worker().address
            problem = f"The worker {worker} cannot import parsearch ({error}). Install it on every worker."
            return ("refused", problem), None
        return module.run_message(expected, message, *inputs)

    return parsearch


def run_message(
    expected: dict[str, str], message: bytes, *inputs: Any
) -> tuple[tuple[Any, ...], Array | None]:
    """Gives a message of plain values for the caller, and the exported prefix that stays on the cluster."""
    worker = get_worker()
    if versions() != expected:
        different = ", ".join(
            f"{name} {version} where the caller has {expected.get(name)}"
            for name, version in versions().items()
            if version != expected.get(name)
        )
        return (
            "refused",
            f"The worker {worker.address} has {different}. Install the same versions on both.",
        ), None

    cancelled = partial(is_cancelled, worker, worker.get_current_task())
    cores = thread_count(worker) or core_count()
    memory = min(memory_limit(worker) or memory_bytes(), memory_bytes())
    arrays = [item[1] if isinstance(item, tuple) else item for item in inputs]
    arrays = [item.array if isinstance(item, SharedArray) else item for item in arrays]
    parsed = pickle.loads(message)
    # A prefix that Dask had to compute again may have failed the second time. It is only a shortcut.
    present = [
        (label, array) for label, array in zip(parsed.inputs, arrays, strict=True) if array is not None
    ]
    parsed = replace(parsed, inputs=tuple(label for label, _ in present))
    result = process_pool().run(
        parsed, [array for _, array in present], WorkerInfo(worker.address, cores, memory, cancelled)
    )
    if isinstance(result, ChildCrash):
        return ("died", result.cause, result.reason, result.unit), None
    return ("finished", *map(_as_bytes, result.report)), result.export


def _as_bytes(part: bytes | IO[bytes]) -> bytes:
    if isinstance(part, bytes):
        return part
    with part:
        return part.read()
