"""From a laptop to a Kubernetes cluster in one step."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from parsearch.executors.kubernetes.errors import KubernetesError
from parsearch.executors.kubernetes.settings import ClusterSettings, Manifest, WorkerBounds

if TYPE_CHECKING:
    from distributed import Client

_MIN_LEASE_SECONDS = 10


@contextmanager
def kubernetes_cluster(
    image: str,
    *,
    workers: int | tuple[int, int] | str = (1, 8),
    threads: int = 2,
    memory: str = "4Gi",
    cpu: float | None = None,
    namespace: str | None = None,
    context: str | None = None,
    volumes: Mapping[str, str] | None = None,
    secrets: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    customize: Callable[[str, Manifest], None] | None = None,
    timeout: float = 300,
    lease: int = 600,
) -> Iterator[Client]:
    """Run the searches inside a ``with`` block on a new Dask cluster on Kubernetes.

    The cluster is made through the Dask operator, speaks TLS with a key of its own, grows and shrinks with
    the waiting work, and is removed when the block ends. It is reached through the Kubernetes API server, so
    nothing is exposed.

    Parameters
    ----------
    image : str
        An image built from ``cluster/Dockerfile``.
    workers : int, (int, int) or str, default=(1, 8)
        A fixed number of worker pods, or the fewest and the most. ``"1:8"`` means ``(1, 8)``.
    threads : int, default=2
        Fits at once in each pod, and its limit in cores.
    memory : str, default="4Gi"
        Memory of each pod, in Kubernetes' units.
    cpu : float, optional
        Cores to reserve for each worker pod. By default, one for each thread.
    namespace, context : str, optional
        By default, the current ones of your kubeconfig.
    volumes : dict, optional
        Maps a path on the workers to a PersistentVolumeClaim, which is mounted there read-only.
    secrets : list of str, optional
        Secrets whose keys become environment variables on the workers, such as a bucket's credentials.
    env : dict, optional
        More environment variables for every pod.
    customize : callable, optional
        Called as ``customize(role, pod_spec)`` with ``"scheduler"`` or ``"worker"``, to edit the dict in
        place: a node selector, tolerations, pull secrets or a service account.
    timeout : float, default=300
        Seconds to wait for the scheduler and the first worker.
    lease : int, default=600
        If this process is killed or loses its network, Kubernetes removes the cluster after so many seconds.

    Yields
    ------
    distributed.Client
        The active client, which searches inside the block use without being told.

    Raises
    ------
    KubernetesError
        If the operator is missing, a permission is lacking, or the pods cannot start.

    Examples
    --------
    >>> from parsearch import kubernetes_cluster
    >>> with kubernetes_cluster("registry.example.com/parsearch:1", workers=(1, 20)):  # doctest: +SKIP
    ...     search.fit(X, y)
    """
    name = f"parsearch-{uuid.uuid4().hex[:8]}"
    settings = ClusterSettings(
        name=name,
        image=image,
        tls_secret=name,
        workers=WorkerBounds.parse(workers),
        threads=threads,
        memory=memory,
        cpu=cpu,
        volumes=volumes or {},
        secrets=secrets,
        env=env or {},
        customize=customize,
    )
    if lease < _MIN_LEASE_SECONDS:
        raise ValueError(f"lease must be at least {_MIN_LEASE_SECONDS} seconds; got {lease!r}.")
    try:
        from parsearch.executors.kubernetes.lifecycle import running_cluster
    except ModuleNotFoundError as error:
        raise KubernetesError(f"{error}: install parsearch with its extra, parsearch[kubernetes].") from error

    with running_cluster(settings, context, namespace, timeout, int(lease)) as client:
        yield client
