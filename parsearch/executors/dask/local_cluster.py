"""The cluster that starts by itself: a scheduler and one worker inside the caller's process.

It has no Dask port, so nobody else can run code on it. Its threads only wait for the child processes.
"""

import atexit
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from itertools import count

import dask
from distributed import Client, Scheduler, SpecCluster, Worker, fire_and_forget

from parsearch._compat.dask import (
    name_this_process_loopback,
    release_ports_and_folders,
    restart_offload_thread,
    send_without_delay,
    stop_watching_collections,
)
from parsearch.core.ignoring import ignore_warnings
from parsearch.executors.machine import core_count

_QUIET = {
    # An idle cluster otherwise takes 7% of a core from the fits.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.tick.interval": "1h",
    "distributed.admin.tick.cycle": "1h",
    "distributed.client.scheduler-info-interval": "1h",
    # Its logs of messages would keep the last thousand tasks alive.
    "distributed.admin.low-level-log-length": 10,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    # It must outlast a laptop's sleep, and the caller's own long computations.
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.idle-timeout": None,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.comm.require-encryption": False,
    "distributed.worker.lifetime.duration": None,
    "distributed.scheduler.preload": [],
    "distributed.worker.preload": [],
    "distributed.client.preload": [],
}

_clients: dict[int, Client] = {}
_calls: dict[int, Callable[[], None]] = {}
_numbers = count()


def local_client() -> Client:
    """Started once for each process, by its main thread. It never becomes the default client."""
    client = _clients.get(os.getpid())
    if client is None or client.status != "running":
        client = _clients[os.getpid()] = _start()
    return client


def call_on_cluster(function: Callable[[], None]) -> None:
    """Run it as a task. The worker is in this process, so the function is not pickled."""
    number = next(_numbers)
    _calls[number] = function
    # In an empty context, since ``dask.annotate`` may ask for resources that only another cluster has.
    fire_and_forget(Context().run(local_client().submit, _call, number, key=f"parsearch-{number}"))


def _call(number: int) -> None:
    _calls.pop(number)()


def _start() -> Client:
    name_this_process_loopback()
    restart_offload_thread()
    unlisted = {"protocol": "inproc://", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    worker = {**unlisted, "nthreads": core_count(), "memory_limit": 0, "heartbeat_interval": "30s"}
    with _scratch() as folder, dask.config.set(_QUIET, temporary_directory=folder), _silenced():
        cluster = SpecCluster(
            scheduler={"cls": Scheduler, "options": unlisted},
            workers={0: {"cls": Worker, "options": worker}},
            silence_logs=False,
        )
        client = Client(cluster, set_as_default=False)
        send_without_delay(cluster, client)
        release_ports_and_folders(cluster)
        stop_watching_collections(cluster)
    atexit.register(_stop, os.getpid(), cluster, client)
    return client


@contextmanager
def _scratch() -> Iterator[str]:
    """Dask insists on a folder that this cluster never uses, and that a killed caller would leave behind."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield folder
        finally:  # Left on the module path, it could be made again by another user, and filled with code.
            sys.path[:] = [entry for entry in sys.path if not str(entry).startswith(folder)]


@contextmanager
def _silenced() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with ignore_warnings():
            yield
    finally:
        logging.disable(before)


def _stop(owner: int, cluster: SpecCluster, client: Client) -> None:
    if os.getpid() == owner:
        with _silenced(), suppress(Exception):
            client.close(timeout=2)
            cluster.close(timeout=2)
