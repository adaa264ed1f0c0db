"""The Kubernetes objects that make up a cluster, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass

from parsearch.executors.kubernetes.pods import SCHEDULER_PORTS, runner_pod, scheduler_pod, worker_pod
from parsearch.executors.kubernetes.settings import ClusterSettings, Manifest

CLUSTER_LABEL = "dask.org/cluster-name"
COMPONENT_LABEL = "dask.org/component"
CLIENT_LABEL = "parsearch/client-of"
_OPERATOR_VERSION = "kubernetes.dask.org/v1"


@dataclass(frozen=True)
class Kind:
    """A kind of object, with the verbs that ``kubernetes_cluster`` needs on it."""

    name: str
    version: str
    plural: str
    verbs: tuple[str, ...]

    @property
    def group(self) -> str:
        return self.version.rpartition("/")[0]

    def describe(self, name: str, **fields: object) -> Manifest:
        return {"apiVersion": self.version, "kind": self.name, "metadata": {"name": name}, **fields}


CLUSTER = Kind("DaskCluster", _OPERATOR_VERSION, "daskclusters", ("create", "list", "delete"))
WORKER_GROUP = Kind("DaskWorkerGroup", _OPERATOR_VERSION, "daskworkergroups", ("delete",))
AUTOSCALER = Kind("DaskAutoscaler", _OPERATOR_VERSION, "daskautoscalers", ("create",))
LEASE = Kind("Job", "batch/v1", "jobs", ("create", "patch", "delete"))
SECRET = Kind("Secret", "v1", "secrets", ("create",))
NETWORK_POLICY = Kind("NetworkPolicy", "networking.k8s.io/v1", "networkpolicies", ("create",))
DEPLOYMENT = Kind("Deployment", "apps/v1", "deployments", ("list",))
POD = Kind("Pod", "v1", "pods", ("list",))
# A WebSocket is opened with GET, and newer API servers ask for "create" as well.
PORT_FORWARD = Kind("PodPortForwardOptions", "v1", "pods/portforward", ("get", "create"))

NEEDED_KINDS = (
    CLUSTER,
    WORKER_GROUP,
    AUTOSCALER,
    LEASE,
    SECRET,
    NETWORK_POLICY,
    DEPLOYMENT,
    POD,
    PORT_FORWARD,
)


def dask_cluster(settings: ClusterSettings) -> Manifest:
    """Describe a scheduler, its Service and the first workers."""
    return CLUSTER.describe(
        settings.name,
        spec={
            "scheduler": {
                "spec": scheduler_pod(settings),
                "service": {
                    "type": "ClusterIP",
                    "selector": {CLUSTER_LABEL: settings.name, COMPONENT_LABEL: "scheduler"},
                    "ports": [
                        {"name": name, "port": port, "targetPort": name}
                        for name, port in SCHEDULER_PORTS.items()
                    ],
                },
            },
            # Even a cluster that may shrink to nothing starts one worker, to show that it can.
            "worker": {"replicas": max(settings.workers.minimum, 1), "spec": worker_pod(settings)},
        },
    )


def dask_job(settings: ClusterSettings, arguments: Sequence[str], claim: str) -> Manifest:
    """Describe one ``parsearch run``, with a cluster that lasts as long as it does."""
    return {
        **dask_cluster(settings),
        "kind": "DaskJob",
        "spec": {
            "job": {"spec": runner_pod(settings, arguments, claim)},
            "cluster": {"spec": dask_cluster(settings)["spec"]},
        },
    }


def autoscaler(settings: ClusterSettings) -> Manifest:
    """Describe the bounds within which the operator follows the scheduler's target."""
    bounds = settings.workers
    return AUTOSCALER.describe(
        settings.name, spec={"cluster": settings.name, "minimum": bounds.minimum, "maximum": bounds.maximum}
    )


def network_policy(settings: ClusterSettings) -> Manifest:
    """Describe who may reach the pods. Outgoing traffic is free, since workers read the user's URLs."""
    operator = {"matchLabels": {"app.kubernetes.io/name": "dask-kubernetes-operator"}}
    return NETWORK_POLICY.describe(
        settings.name,
        spec={
            "podSelector": {"matchLabels": {CLUSTER_LABEL: settings.name}},
            "policyTypes": ["Ingress"],
            "ingress": [
                {"from": [{"podSelector": {"matchLabels": {CLUSTER_LABEL: settings.name}}}]},
                {
                    "from": [{"podSelector": {"matchLabels": {CLIENT_LABEL: settings.name}}}],
                    "ports": [{"port": SCHEDULER_PORTS["tcp-comm"]}],
                },
                {
                    "from": [{"namespaceSelector": {}, "podSelector": operator}],
                    "ports": [{"port": SCHEDULER_PORTS["http-dashboard"]}],
                },
            ],
        },
    )


def tls_secret(settings: ClusterSettings, certificate: str, key: str) -> Manifest:
    """Describe the credentials that every member of the cluster shows to the others."""
    return SECRET.describe(
        settings.tls_secret, type="kubernetes.io/tls", stringData={"tls.crt": certificate, "tls.key": key}
    )


def lease(settings: ClusterSettings, seconds: int) -> Manifest:
    """Describe a Job that runs no pod, and that Kubernetes deletes after ``seconds`` with all that it owns.

    A caller that is killed cannot clean up, and the operator's idle timeout cannot reach a TLS scheduler.
    """
    never_run = {**scheduler_pod(settings), "restartPolicy": "Never"}
    return LEASE.describe(
        settings.name,
        spec={
            "parallelism": 0,
            "activeDeadlineSeconds": seconds,
            "ttlSecondsAfterFinished": 0,
            "template": {"spec": never_run},
        },
    )
