"""The one definition of the pods, used by ``kubernetes_cluster`` and rendered into the manifests."""

from collections.abc import Mapping, Sequence

from parsearch.executors.kubernetes.settings import ClusterSettings, Manifest

# The operator finds the scheduler's ports by these names.
SCHEDULER_PORTS = {"tcp-comm": 8786, "http-dashboard": 8787}
WORKER_HEALTH_PORT = 8788
RUNS_FOLDER = "/runs"
_USER = 1000
_PROBE_PATIENCE_SECONDS = 300


def scheduler_pod(settings: ClusterSettings) -> Manifest:
    """Describe the scheduler, whose HTTP port has no authentication and so serves read-only routes alone."""
    container = _container(
        settings,
        "scheduler",
        ["dask", "scheduler", "--no-dashboard"],
        {
            "DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES": str(
                ["distributed.http.health", "parsearch.executors.kubernetes.routes"]
            )
        },
    )
    container["ports"] = [{"name": name, "containerPort": port} for name, port in SCHEDULER_PORTS.items()]
    container["readinessProbe"] = _probe("http-dashboard", period=2)
    container["livenessProbe"] = _probe("http-dashboard", period=30)
    return _pod(settings, "scheduler", [container])


def worker_pod(settings: ClusterSettings) -> Manifest:
    """Describe a worker. It needs no nanny: fits run in child processes, and Kubernetes restarts the rest."""
    command = ["dask", "worker", "--name=$(DASK_WORKER_NAME)", "--no-nanny", "--no-dashboard"]
    command += [
        f"--dashboard-address=:{WORKER_HEALTH_PORT}",
        "--nthreads=$(CORES)",
        "--memory-limit=$(MEMORY)",
    ]
    container = _container(
        settings,
        "worker",
        command,
        {"DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": str(["distributed.http.health"])},
    )
    # Dask's threads and memory follow the container's limits, so that changing those is enough.
    container["env"] += [
        {"name": name, "valueFrom": {"resourceFieldRef": {"resource": resource}}}
        for name, resource in {"CORES": "limits.cpu", "MEMORY": "limits.memory"}.items()
    ]
    container["resources"] = {
        "requests": {"cpu": str(settings.cpu or settings.threads), "memory": settings.memory},
        "limits": {"cpu": str(settings.threads), "memory": settings.memory},
    }
    container["ports"] = [{"name": "http-health", "containerPort": WORKER_HEALTH_PORT}]
    container["livenessProbe"] = _probe("http-health", period=30)
    container["envFrom"] = [{"secretRef": {"name": name}} for name in settings.secrets]
    claims = {claim: f"data-{index}" for index, claim in enumerate(settings.volumes.values())}
    container["volumeMounts"] += [
        {"name": claims[claim], "mountPath": path, "readOnly": True}
        for path, claim in settings.volumes.items()
    ]
    volumes = [
        {"name": name, "persistentVolumeClaim": {"claimName": claim, "readOnly": True}}
        for claim, name in claims.items()
    ]
    return _pod(settings, "worker", [container], volumes)


def runner_pod(settings: ClusterSettings, arguments: Sequence[str], claim: str) -> Manifest:
    """Describe the pod of a job, which runs ``parsearch run`` with ``claim`` mounted for its run folder."""
    container = _container(settings, "runner", ["parsearch", "run"], {})
    container["args"] = list(arguments)
    # The operator starts the runner before the scheduler is ready.
    doctor = _container(settings, "doctor", ["parsearch", "doctor", "--timeout=600"], {})
    return _pod_with_runs(settings, container, claim, initContainers=[doctor])


def files_pod(settings: ClusterSettings, claim: str) -> Manifest:
    """Describe a pod that only mounts ``claim``, so that files can be copied to and from it."""
    return _pod_with_runs(settings, _container(settings, "files", ["sleep", "3600"], {}), claim)


def _pod_with_runs(settings: ClusterSettings, container: Manifest, claim: str, **fields: object) -> Manifest:
    container["volumeMounts"].append({"name": "runs", "mountPath": RUNS_FOLDER})
    volume = {"name": "runs", "persistentVolumeClaim": {"claimName": claim}}
    # Otherwise a failed run starts again for ever, and its cluster is never removed.
    return _pod(settings, container["name"], [container], [volume], restartPolicy="Never", **fields)


def _container(settings: ClusterSettings, name: str, command: list[str], env: Mapping[str, str]) -> Manifest:
    variables = {"HOME": "/tmp", **_tls_variables(), **env, **settings.env}
    if name != "scheduler":
        # The address that the operator would add starts with tcp://.
        variables["DASK_SCHEDULER_ADDRESS"] = f"tls://{settings.name}-scheduler:{SCHEDULER_PORTS['tcp-comm']}"
    return {
        "name": name,
        "image": settings.image,
        "command": command,
        # Kubernetes would replace $(NAME) in a user's value.
        "env": [{"name": key, "value": str(value).replace("$", "$$")} for key, value in variables.items()],
        # The data passes through the scheduler and the runner, so they may need as much memory as a worker.
        "resources": {
            "requests": {"cpu": "250m", "memory": "256Mi"},
            "limits": {"cpu": "2", "memory": settings.memory},
        },
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            {"name": "scratch", "mountPath": "/tmp"},
            # A container's own /dev/shm holds 64 MB, too little to share data between fits.
            {"name": "shared-memory", "mountPath": "/dev/shm"},
            {"name": "tls", "mountPath": "/tls", "readOnly": True},
        ],
    }


def _probe(port_name: str, period: int) -> Manifest:
    """Wait long, lest a busy process lose its work. The operator's schema takes no port number here."""
    return {
        "httpGet": {"path": "/health", "port": port_name},
        "timeoutSeconds": 5,
        "periodSeconds": period,
        "failureThreshold": _PROBE_PATIENCE_SECONDS // period,
    }


def _tls_variables() -> dict[str, str]:
    settings = {"REQUIRE_ENCRYPTION": "True", "DEFAULT_SCHEME": "tls", "TLS__CA_FILE": "/tls/tls.crt"}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"TLS__{role}__CERT": "/tls/tls.crt", f"TLS__{role}__KEY": "/tls/tls.key"}
    return {f"DASK_DISTRIBUTED__COMM__{key}": value for key, value in settings.items()}


def _pod(
    settings: ClusterSettings,
    role: str,
    containers: list[Manifest],
    volumes: Sequence[Manifest] = (),
    **fields: object,
) -> Manifest:
    pod = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        # Keeps Python from being process 1, which ignores SIGTERM and inherits every orphan.
        "shareProcessNamespace": True,
        "terminationGracePeriodSeconds": 10,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "fsGroup": _USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        **fields,
        "containers": containers,
        "volumes": [
            {"name": "scratch", "emptyDir": {}},
            {"name": "shared-memory", "emptyDir": {"medium": "Memory"}},
            {"name": "tls", "secret": {"secretName": settings.tls_secret}},
            *volumes,
        ],
    }
    if settings.customize is not None:
        settings.customize(role, pod)
    return pod
