"""Chooses where a job runs."""

import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from joblib.parallel import get_active_backend

from parsearch.core import specs
from parsearch.core.imports import without_collections
from parsearch.core.remote import RemoteData
from parsearch.core.sizes import size_of
from parsearch.engine.events import Executor
from parsearch.executors.inline import InlineExecutor
from parsearch.executors.isolation.messages import IN_CHILD, warning_filters
from parsearch.executors.isolation.pool import process_pool
from parsearch.executors.local import LocalExecutor
from parsearch.executors.machine import core_count
from parsearch.executors.modules.sending import Packer
from parsearch.executors.packing import FitOptions, PackedRun
from parsearch.planning.job import EXPORT_LIMIT, Job

_SMALL_BYTES = 2**17
_imported: dict[str, Any] = {}


def open_executor(
    job: Job, n_jobs: int | None, client: Any, fit_timeout: float | None, extras: Any
) -> Executor:
    """``extras`` is whatever else will have to be pickled, such as the parameter grid."""
    inline, client = prepare(job, n_jobs, client, fit_timeout)
    if inline:
        return InlineExecutor(job)
    if client is None and hasattr(job.X, "send") and isinstance(job.X, RemoteData):
        job = job.loaded()  # Another cluster holds it.
    try:
        packer = Packer((job.code, job.scorer, extras))
        packed = packer.pack_job((job, warning_filters()))
    except Exception as error:
        problem = f"The estimator, its parameters, the scorer or the data cannot be pickled ({error})"
        if client is not None or fit_timeout is not None or isinstance(error, OSError | MemoryError):
            raise
        warnings.warn(f"{problem}, so every fit runs in this process.", UserWarning, stacklevel=2)
        return InlineExecutor(job)

    if n_jobs is not None and n_jobs < 0:  # As in joblib, -2 leaves one core free.
        n_jobs = max(core_count() + 1 + n_jobs, 1) if client is None and n_jobs < -1 else None
    size = size_of(job.X)
    options = FitOptions(n_jobs, fit_timeout, _modules(job), size <= EXPORT_LIMIT, size < _SMALL_BYTES)
    run = PackedRun(packed, packer, options)
    if client is None:
        return LocalExecutor(run)
    with without_collections():
        from parsearch.executors.dask.connect import connect
        from parsearch.executors.dask.executor import DaskExecutor
    send = getattr(job.X, "send", None) if isinstance(job.X, RemoteData) else None
    return DaskExecutor(run, *connect(client), send)


def prepare(job: Job, n_jobs: int | None, client: Any, fit_timeout: float | None) -> tuple[bool, Any]:
    """Whether fits run in this process, and else on which cluster. None is ours, whose children start now."""
    if IN_CHILD in os.environ:  # Waiting for a slot while holding one could wait for ever.
        client = None
    if fit_timeout is None and (n_jobs == 1 or (client is None and _nested())):
        return True, None
    if client is None and n_jobs != 1 and not _nested() and _may_have_cluster():
        from parsearch.executors.dask.connect import ambient_cluster

        client = ambient_cluster()
    if client is None:
        _start_children(_modules(job))  # Before Dask, whose import and threads would delay them.
    return False, client


def _nested() -> bool:
    """Whether this is already a worker: ours, joblib's or Dask's."""
    if IN_CHILD in os.environ or get_active_backend()[0].nesting_level:
        return True
    if "distributed" not in sys.modules:
        return False
    from parsearch.executors.dask.connect import in_worker

    return in_worker()


def _may_have_cluster() -> bool:
    return "dask" in sys.modules or "DASK_SCHEDULER_ADDRESS" in os.environ


def _start_children(modules: tuple[str, ...]) -> None:
    # Children would go on running the old code of a library that has since been reloaded.
    if _reloaded():
        process_pool().close(only_if_idle=True)
    process_pool().start(modules)


def _reloaded() -> bool:
    """Whether a module has been loaded again since the last call, which gives it a new spec."""
    loaded = sys.modules.copy()

    def spec(name: str) -> Any:
        return getattr(loaded[name], "__dict__", {}).get("__spec__")

    # Importing or reloading moves a module to the end, so usually one look is enough.
    last = next(reversed(loaded))
    if next(reversed(_imported), None) == last and _imported[last] is spec(last):
        return False
    before = _imported.copy()
    _imported.pop(last, None)
    _imported.update({name: spec(name) for name in loaded})
    return any(_imported[name] is not old for name, old in before.items())


def _modules(job: Job) -> tuple[str, ...]:
    return tuple(sorted(set(_native_modules(job.code))))


def _native_modules(value: Any) -> Iterator[str]:
    if specs.is_native(value):
        yield type(value).__module__
        value = list(specs.parameters(value).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _native_modules(item)
