"""Finds the cluster that the user means."""

from contextlib import suppress
from typing import Any

import dask
from distributed import Client, default_client, get_worker
from distributed.comm import parse_address
from distributed.comm.registry import get_backend

from parsearch._compat.dask import is_from_before_fork, restart_offload_thread

_CONNECT_SECONDS = 5


def in_worker() -> bool:
    with suppress(ValueError):
        return get_worker() is not None
    return False


def ambient_cluster() -> Any:
    """The active client, or else the configured scheduler address, or None."""
    with suppress(ValueError):
        return default_client()
    return dask.config.get("scheduler-address", None)


def require_known_scheme(target: object) -> None:
    """A ``Client`` that fails on the scheme of its address can hang as it closes."""
    if isinstance(target, str):
        get_backend(parse_address(target)[0])


def connect(target: Any) -> tuple[Client, bool]:
    """A client for a client, cluster or address, and whether it is ours to close."""
    restart_offload_thread()
    options = {}
    if isinstance(target, Client) and target.status == "running" and is_from_before_fork(target):
        target, options = target.scheduler.address, {"security": target.security}
    if isinstance(target, Client):
        if target.asynchronous:
            raise ValueError("client must be a blocking Client, not one made with asynchronous=True.")
        if target.status != "running":
            raise ConnectionError(f"The Dask client is {target.status}. Pass a running one.")
        return target, False
    if not isinstance(getattr(target, "scheduler_address", target), str):
        raise TypeError(f"client must be a Dask Client, a cluster or a scheduler address, not {target!r}.")
    try:
        require_known_scheme(target)
        return Client(target, set_as_default=False, timeout=_CONNECT_SECONDS, **options), True
    except (OSError, ValueError, RuntimeError) as error:
        address = getattr(target, "scheduler_address", target)
        raise ConnectionError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
