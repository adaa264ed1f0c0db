"""Checks whether a cluster is fit to run a search."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Thread
from time import monotonic
from typing import Any, Literal

from dask.utils import format_bytes
from distributed import Client
from distributed.versions import VersionMismatchWarning

from parsearch.executors.dask.connect import ambient_cluster, require_known_scheme
from parsearch.executors.dask.worker import versions
from parsearch.executors.machine import core_count, memory_bytes

_MIN_BYTES_PER_SLOT = 2**29
_MIN_SECONDS_FOR_FIT = 60
#: A difference here often breaks a search, but parsearch does not refuse it.
_ALSO_COMPARED = ("dask", "distributed", "pandas", "cloudpickle")


@dataclass(frozen=True)
class Finding:
    """The result of one check."""

    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str


def examine(address: str | None, timeout: float, fit: Callable[[Client | None], None]) -> Iterator[Finding]:
    """Check the cluster at ``address``, or the one that a search would use. ``fit`` runs a small search."""
    address = address or ambient_cluster()
    if address is None:
        yield Finding("scheduler", "ok", "none is named, so searches run on this machine")
        yield Finding("workers", "ok", f"{core_count()} slots")
        yield _memory([memory_bytes() // core_count()])
        yield _trial(lambda: fit(None), timeout)
        return
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VersionMismatchWarning)  # There is a finding for that.
            require_known_scheme(address)
            client = Client(address, set_as_default=False, timeout=timeout)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        yield Finding(
            "scheduler",
            "failed",
            f"cannot reach {address}: {error}. A scheduler that uses TLS needs a tls:// address, and the "
            "variables DASK_DISTRIBUTED__COMM__TLS__{CA_FILE,CLIENT__CERT,CLIENT__KEY}.",
        )
        return
    with client:
        for finding in _examine_connected(client, timeout, fit):
            yield finding
            if finding.status == "failed":
                return


def _examine_connected(client: Client, timeout: float, fit: Callable[[Client], None]) -> Iterator[Finding]:
    address = client.scheduler.address
    if address.startswith(("tls://", "wss://")):
        yield Finding("scheduler", "ok", f"{address}, with TLS")
    else:
        yield Finding(
            "scheduler", "warning", f"{address} has no TLS: whoever can reach it can run code there"
        )

    # A cluster that has shrunk to nothing starts a worker only for a task.
    call_for_workers = client.submit(int, pure=False)
    try:
        client.wait_for_workers(1, timeout=timeout)
    except TimeoutError:
        yield Finding("workers", "failed", f"none joined within {timeout:g} s")
        return
    finally:
        call_for_workers.release()
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    yield Finding(
        "workers", "ok", f"{len(workers)}, with {sum(each['nthreads'] for each in workers)} slots in all"
    )
    yield _memory([each["memory_limit"] // each["nthreads"] for each in workers if each["memory_limit"]])
    yield _versions(client)
    yield _trial(lambda: fit(client), timeout)


def _memory(bytes_per_slot: list[int]) -> Finding:
    if not bytes_per_slot:
        return Finding("memory", "ok", "the workers have no limit")
    detail = f"at least {format_bytes(min(bytes_per_slot))} for each slot"
    if min(bytes_per_slot) < _MIN_BYTES_PER_SLOT:
        return Finding("memory", "warning", f"{detail}, which leaves little for data: use fewer threads")
    return Finding("memory", "ok", detail)


def _versions(client: Client) -> Finding:
    def essential_versions() -> dict[str, str]:
        """Nested, so that it pickles by value and runs on a worker that lacks parsearch."""
        return __import__("importlib").import_module("parsearch.executors.dask.worker").versions()

    answers = list(client.run(essential_versions, on_error="return").values())
    if errors := [answer for answer in answers if isinstance(answer, BaseException)]:
        return Finding(
            "versions", "failed", f"{len(errors)} of the workers cannot import parsearch: {errors[0]}"
        )
    if different := _differences(versions(), answers, "of the workers"):
        return Finding("versions", "failed", different)
    found = client.get_versions(packages=list(_ALSO_COMPARED))
    ours = {name: found["client"]["packages"][name] for name in _ALSO_COMPARED}
    theirs = [member["packages"] for member in (found["scheduler"], *found["workers"].values())]
    if different := _differences(ours, theirs, "of the cluster's processes"):
        return Finding("versions", "warning", different)
    return Finding(
        "versions", "ok", ", ".join(f"{name} {number}" for name, number in (versions() | ours).items())
    )


def _differences(ours: Mapping[str, str], theirs: list[Mapping[str, Any]], members: str) -> str:
    counts = Counter(
        (name, other.get(name)) for other in theirs for name in ours if other.get(name) != ours[name]
    )
    return "; ".join(
        f"{name} is {ours[name]} here, but {number or 'missing'} on {count} {members}"
        for (name, number), count in counts.items()
    )


def _trial(fit: Callable[[], None], timeout: float) -> Finding:
    """Run ``fit`` in a thread that can be abandoned: a cluster whose slots are all taken never answers."""
    outcome: Future[None] = Future()

    def attempt() -> None:
        try:
            fit()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    began, limit = monotonic(), max(timeout, _MIN_SECONDS_FOR_FIT)
    Thread(target=attempt, daemon=True).start()
    try:
        error = outcome.exception(limit)
    except TimeoutError:
        return Finding("fit", "failed", f"no result within {limit:g} s: the workers may be busy")
    if error is not None:
        return Finding("fit", "failed", f"{type(error).__name__}: {error}")
    return Finding("fit", "ok", f"a small search gave scikit-learn's scores in {monotonic() - began:.1f} s")
