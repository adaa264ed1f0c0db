"""The parts of Dask's scheduler, workers and client that it does not promise to keep."""

from contextlib import suppress
from typing import Any

from distributed import Client, SpecCluster, Worker


def name_this_process_loopback() -> None:
    """To name in-process servers, Dask would look up the route to a public address. Any name will do."""
    with suppress(ImportError, AttributeError):
        from distributed.comm.inproc import global_manager

        global_manager._ip = global_manager._ip or "127.0.0.1"


def restart_offload_thread() -> None:
    """In a forked process, Dask's pool for large messages would wait for a thread that was not copied."""
    with suppress(ImportError, AttributeError):
        from distributed.utils import _offload_executor as pool

        if not all(thread.is_alive() for thread in pool._threads):
            type(pool).__init__(pool, max_workers=1, thread_name_prefix="Dask-Offload")


def is_from_before_fork(client: Client) -> bool:
    """Such a client looks as if it were running, but no thread serves it."""
    with suppress(AttributeError, KeyError):
        runner = client._loop_runner
        return not runner._all_loops[client.loop][1]._loop_thread._thread.is_alive()
    return False


def send_without_delay(cluster: SpecCluster, client: Client) -> None:
    """Dask waits up to 10 ms to bundle messages. That is most of a small search, and useless in-process."""
    scheduler: Any = cluster.scheduler
    with suppress(AttributeError):
        streams = [client.scheduler_comm, *(worker.batched_stream for worker in cluster.workers.values())]
        for stream in (*streams, *scheduler.client_comms.values(), *scheduler.stream_comms.values()):
            stream.interval = 0


def release_ports_and_folders(cluster: SpecCluster) -> None:
    """Dask opens an HTTP port and locks a scratch folder for each server, even if neither is used."""
    servers: list[Any] = [cluster.scheduler, *cluster.workers.values()]
    for server in servers:
        with suppress(AttributeError):
            cluster.loop.add_callback(server.http_server.stop)
        with suppress(AttributeError):
            server._workdir.release()


def stop_watching_collections(cluster: SpecCluster) -> None:
    """Each server asks for every garbage collection of the process to be timed, and warns of slow ones."""
    with suppress(ImportError):
        from distributed.gc import disable_gc_diagnosis

        for _ in (cluster.scheduler, *cluster.workers):
            disable_gc_diagnosis()


def is_cancelled(worker: Worker, key: Any) -> bool:
    """Whether nobody wants a running task any more. If Dask does not say, the task runs to its end."""
    try:
        task = worker.state.tasks.get(key)
        return task is None or task.state == "cancelled" or worker.status.name.startswith("clos")
    except AttributeError:
        return False


def thread_count(worker: Worker) -> int | None:
    with suppress(AttributeError):
        return worker.state.nthreads
    return None


def memory_limit(worker: Worker) -> int | None:
    with suppress(AttributeError):
        return worker.memory_manager.memory_limit
    return None
