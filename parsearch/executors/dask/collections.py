"""Dask arrays and frames as input. X is put together once, on the cluster, and stays there."""

import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

import dask
from distributed import Client, Future

from parsearch.core.ignoring import ignore_warnings
from parsearch.core.records import Array
from parsearch.core.remote import RemoteData
from parsearch.executors.dask.connect import ambient_cluster, connect
from parsearch.executors.dask.remote import content_digest
from parsearch.executors.isolation import blobs


@dataclass(frozen=True, eq=False)
class CollectionData(RemoteData):
    """An X that the cluster holds as the result of ``future``."""

    future: Future

    def __reduce__(self) -> tuple[Any, ...]:
        """The job is pickled without its X, which `send` adds on the cluster."""
        return type(None), ()

    def send(self, client: Client, job: Array) -> Future:
        """Have a worker pack X into the job, so that the processes of each worker share one copy."""
        key = f"parsearch_data-{uuid4().hex}"
        # A long y makes a large graph. In return, Dask can rebuild a job that was lost with its worker.
        with ignore_warnings("Sending large graph"):
            packed = client.submit(_fill, job, self.future, self.fingerprint, key=key)
        if (error := packed.exception()) is not None:
            raise error
        return packed


def resolve(X: Any, y: Any, params: Mapping[str, Any], cluster: Any) -> tuple[Any, Any, dict[str, Any]]:
    """Bring ``y`` and ``params`` to the caller, which splits by them, and X too unless a cluster can hold it.

    All are computed in one graph, so that their rows stay aligned even after a shuffle.
    """
    cluster = ambient_cluster() if cluster is None else cluster
    inputs = {"X": X, "y": y, **{f"params/{name}": value for name, value in params.items()}}
    lazy = {name: value for name, value in inputs.items() if dask.is_dask_collection(value)}
    if cluster is None:
        inputs.update(zip(lazy, dask.compute(*lazy.values()), strict=True))
    else:
        inputs.update(_compute_on(cluster, lazy))
    return inputs["X"], inputs["y"], {name: inputs[f"params/{name}"] for name in params}


def _compute_on(cluster: Any, lazy: Mapping[str, Any]) -> dict[str, Any]:
    client, ours = connect(cluster)
    futures = dict(zip(lazy, client.compute(list(lazy.values())), strict=True))
    X = futures.pop("X", None)
    values = client.gather(futures)
    if X is not None:
        shape, digest = client.submit(_describe, X).result()
        values["X"] = CollectionData(X.result, shape, digest, X)
    if ours and X is None:
        client.close()
    elif ours:
        weakref.finalize(values["X"], client.close)
    return values


def _describe(X: Any) -> tuple[tuple[int, ...], str]:
    return getattr(X, "shape", (len(X),)), content_digest(X)


def _fill(packed: Array, X: Any, digest: str) -> Array:
    if content_digest(X) != digest:
        raise ValueError(
            "X was lost with a worker, and computing it again gave other rows, which no longer match y. "
            "Make its order repeatable, for example by sorting it."
        )
    job, *rest = blobs.read(blobs.descriptor_of(packed))
    return blobs.as_array(blobs.write((replace(job, X=X), *rest)))
