"""Create a cluster, keep it alive while its caller lives, and remove it."""

import logging
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from distributed import Client, Security

from parsearch.executors.kubernetes import resources
from parsearch.executors.kubernetes.diagnosis import pod_problems, ready_scheduler
from parsearch.executors.kubernetes.errors import KubernetesError
from parsearch.executors.kubernetes.namespace import Namespace
from parsearch.executors.kubernetes.pods import SCHEDULER_PORTS
from parsearch.executors.kubernetes.settings import ClusterSettings, Manifest

logger = logging.getLogger(__name__)
Found = TypeVar("Found")

_POLL_SECONDS = 0.5
_OPERATOR_SECONDS = 30
_REMOVAL_SECONDS = 60
_RENEWALS_PER_LEASE = 10


@contextmanager
def running_cluster(
    settings: ClusterSettings, context: str | None, namespace_name: str | None, timeout: float, lease: int
) -> Iterator[Client]:
    """Yield a client of a new cluster, and remove the cluster however the block ends."""
    deadline = time.monotonic() + timeout
    # A key made for this cluster alone. Every member shows the same self-signed certificate.
    security = Security.temporary()
    cluster = resources.dask_cluster(settings)
    with ExitStack() as stack:
        namespace = stack.enter_context(Namespace.connect(context, namespace_name))
        namespace.check_operator_installed()
        namespace.check_permissions()

        stack.callback(_remove, namespace, settings.name)
        owner = namespace.create(resources.LEASE, resources.lease(settings, lease))
        stack.enter_context(_renewing(namespace, settings.name, lease))
        secret = resources.tls_secret(settings, security.tls_client_cert, security.tls_client_key)
        namespace.create(resources.SECRET, secret, owner)
        namespace.create(resources.NETWORK_POLICY, resources.network_policy(settings), owner)
        namespace.create(resources.CLUSTER, cluster, owner)

        _wait_for_operator(namespace, settings.name, min(deadline, time.monotonic() + _OPERATOR_SECONDS))
        scheduler = _wait_for("The scheduler", ready_scheduler, namespace, settings.name, deadline)
        port = stack.enter_context(namespace.forward(scheduler, SCHEDULER_PORTS["tcp-comm"]))
        try:
            client = Client(f"tls://127.0.0.1:{port}", security=security, direct_to_workers=False, timeout=30)
        except OSError as error:
            raise KubernetesError(
                f"The scheduler runs, but a port-forward does not reach it: {error}"
            ) from error
        stack.enter_context(client)
        _wait_for("A worker", lambda _: client.nthreads(), namespace, settings.name, deadline)
        if settings.workers.minimum < settings.workers.maximum:
            # Only now is the Service known to work. An autoscaler that cannot reach it pauses for a minute.
            namespace.create(resources.AUTOSCALER, resources.autoscaler(settings), owner)
        yield client


def _wait_for_operator(namespace: Namespace, name: str, deadline: float) -> None:
    while not any(cluster.get("status") for cluster in namespace.find(resources.CLUSTER, name)):
        if time.monotonic() > deadline:
            raise KubernetesError(
                f"The Dask operator did not respond. Check that it runs and watches the namespace "
                f"{namespace.name!r}: kubectl get pods -A -l app.kubernetes.io/name=dask-kubernetes-operator"
            )
        time.sleep(_POLL_SECONDS)


def _wait_for(
    subject: str,
    look: Callable[[list[Manifest]], Found | None],
    namespace: Namespace,
    name: str,
    deadline: float,
) -> Found:
    while not (found := look(pods := namespace.find(resources.POD, name))):
        reasons = pod_problems(pods, namespace.find(resources.DEPLOYMENT, name))
        for problem in reasons:
            if problem.final:
                raise KubernetesError(problem.reason)
        if time.monotonic() > deadline:
            causes = " ".join(problem.reason for problem in reasons) or "See the Dask operator's log."
            raise KubernetesError(f"{subject} was not ready within the timeout. {causes}")
        time.sleep(_POLL_SECONDS)
    return found


@contextmanager
def _renewing(namespace: Namespace, name: str, lease: int) -> Iterator[None]:
    # Wall time, because the Job's deadline also runs while a laptop sleeps.
    started = time.time()
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(lease / _RENEWALS_PER_LEASE):
            seconds = round(time.time() - started) + lease
            try:
                namespace.patch(resources.LEASE, name, {"spec": {"activeDeadlineSeconds": seconds}})
                namespace.refresh_tunnels()
            except Exception as error:  # Such as a login command that fails once. The next try may work.
                logger.warning("Could not renew the lease of the cluster %s: %s", name, error)

    thread = threading.Thread(target=renew, name=f"{name}-lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _remove(namespace: Namespace, name: str) -> None:
    """Delete the cluster and wait for its pods to go. Trouble here must not hide the search's outcome."""
    deadline = time.monotonic() + _REMOVAL_SECONDS
    try:
        namespace.delete(resources.CLUSTER, name)
        namespace.delete(resources.LEASE, name)
        while True:
            gone = not (namespace.find(resources.CLUSTER, name) or namespace.find(resources.POD, name))
            # The operator gives the worker group its owner only a moment after creating it.
            namespace.delete(resources.WORKER_GROUP, f"{name}-default")
            if gone:
                return
            if time.monotonic() > deadline:
                raise KubernetesError(f"it is still there after {_REMOVAL_SECONDS} s")
            time.sleep(_POLL_SECONDS)
    except KubernetesError as error:
        warnings.warn(
            f"The cluster {name} could not be removed ({error}). Kubernetes removes it when its lease ends. "
            f"To look: kubectl --namespace {namespace.name} get daskcluster,job {name}",
            stacklevel=1,
        )
