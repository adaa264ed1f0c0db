"""Requests to one namespace of a Kubernetes API server, with failures put in a user's terms."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any

import httpx
import kr8s
import kr8s.asyncio
from anyio.from_thread import BlockingPortal, start_blocking_portal
from kr8s.asyncio.objects import Pod
from kr8s.asyncio.portforward import PortForward

from parsearch.executors.kubernetes.errors import KubernetesError
from parsearch.executors.kubernetes.resources import CLUSTER, CLUSTER_LABEL, NEEDED_KINDS, Kind
from parsearch.executors.kubernetes.settings import Manifest

INSTALL_OPERATOR = (
    "helm install dask-operator dask-kubernetes-operator --repo https://helm.dask.org "
    "--namespace dask-operator --create-namespace"
)
_REQUEST_SECONDS = 15


class NotFound(KubernetesError):
    """The API server has no such object or kind."""


class Namespace:
    """One namespace, reached with the credentials of a kubeconfig context or of the pod that this runs in."""

    def __init__(self, portal: BlockingPortal, context: str | None, name: str | None) -> None:
        self._portal = portal
        self._context = context
        self._api = portal.call(self._log_in)
        self._forwarded: list[Pod] = []
        if name is None and context is not None:
            # kr8s takes the namespace of the current context, even when it is given another context.
            name = self._api.auth.kubeconfig.get_context(context).get("namespace", "default")
        self.name: str = name or self._api.namespace

    @classmethod
    @contextmanager
    def connect(cls, context: str | None, name: str | None) -> Iterator["Namespace"]:
        """Run the requests on an event loop of their own, which also works inside a notebook's loop."""
        with start_blocking_portal() as portal:
            yield cls(portal, context, name)

    def check_operator_installed(self) -> None:
        try:
            self._request("GET", CLUSTER.version, "", namespaced=False)
        except NotFound:
            raise KubernetesError(
                f"The Dask operator is not installed in this cluster. Install it: {INSTALL_OPERATOR}"
            ) from None

    def check_permissions(self) -> None:
        """Name every missing permission at once, before anything exists that could not be removed again."""
        missing = [
            f"{verb} {kind.plural}"
            for kind in NEEDED_KINDS
            for verb in kind.verbs
            if not self._may(verb, kind)
        ]
        if missing:
            raise KubernetesError(
                f"Your Kubernetes account lacks these permissions in the namespace {self.name!r}: "
                f"{', '.join(missing)}. The Role in cluster/namespace/role.yaml grants what is needed."
            )

    def create(self, kind: Kind, manifest: Manifest, owner: Manifest | None = None) -> Manifest:
        """Create an object, which Kubernetes deletes with ``owner``. A misspelt field is an error."""
        if owner is not None:
            reference = {key: owner[key] for key in ("apiVersion", "kind")}
            reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
            manifest = {**manifest, "metadata": {**manifest["metadata"], "ownerReferences": [reference]}}
        return self._request(
            "POST", kind.version, kind.plural, json=manifest, params={"fieldValidation": "Strict"}
        )

    def find(self, kind: Kind, cluster: str) -> list[Manifest]:
        """List the objects of one Dask cluster."""
        if kind is CLUSTER:
            selector = {"fieldSelector": f"metadata.name={cluster}"}
        else:
            selector = {"labelSelector": f"{CLUSTER_LABEL}={cluster}"}
        return self._request("GET", kind.version, kind.plural, params=selector)["items"]

    def patch(self, kind: Kind, name: str, changes: Manifest) -> None:
        headers = {"Content-Type": "application/merge-patch+json"}
        self._request("PATCH", kind.version, f"{kind.plural}/{name}", json=changes, headers=headers)

    def delete(self, kind: Kind, name: str) -> None:
        """Delete an object and what it owns, if it exists."""
        with suppress(NotFound):
            # By default a Job's dependants outlive it.
            self._request(
                "DELETE", kind.version, f"{kind.plural}/{name}", json={"propagationPolicy": "Background"}
            )

    @contextmanager
    def forward(self, pod: Manifest, port: int) -> Iterator[int]:
        """Tunnel a free loopback port to ``port`` of ``pod``, through the API server."""
        target = Pod(pod, api=self._portal.call(self._log_in))
        self._forwarded.append(target)
        with self._portal.wrap_async_context_manager(
            PortForward(target, port, local_port="auto")
        ) as local_port:
            yield local_port

    def refresh_tunnels(self) -> None:
        """Give new tunnel connections fresh credentials, since a cloud's tokens last only minutes.

        Tunnels never share a session with other requests: kr8s closes a session whose token has expired, and
        with it every connection that is open.
        """
        for target in self._forwarded:
            target.api = self._portal.call(self._log_in)

    def _may(self, verb: str, kind: Kind) -> bool:
        resource, _, subresource = kind.plural.partition("/")
        action = {"verb": verb, "group": kind.group, "resource": resource, "subresource": subresource}
        review = {"spec": {"resourceAttributes": {**action, "namespace": self.name}}}
        answer = self._request(
            "POST", "authorization.k8s.io/v1", "selfsubjectaccessreviews", namespaced=False, json=review
        )
        return answer["status"]["allowed"]

    async def _log_in(self) -> kr8s.asyncio.Api:
        api = kr8s.asyncio.Api(context=self._context, bypass_factory=True)
        api.timeout = _REQUEST_SECONDS
        try:
            await api.async_reauthenticate()
        except (ValueError, OSError, RuntimeError, LookupError) as error:
            raise KubernetesError(
                f"Could not load Kubernetes credentials: {error}. See `kubectl config get-contexts`."
            ) from error
        return api

    def _request(
        self, method: str, version: str, path: str, namespaced: bool = True, **options: Any
    ) -> Manifest:
        async def send() -> Manifest:
            namespace = self.name if namespaced else None
            async with self._api.call_api(
                method, version, namespace=namespace, url=path, **options
            ) as response:
                return response.json()

        try:
            return self._portal.call(send)
        except kr8s.ServerError as error:
            missing = error.response is not None and error.response.status_code == HTTPStatus.NOT_FOUND
            raise (NotFound if missing else KubernetesError)(f"Kubernetes answered: {error}") from error
        except (httpx.TransportError, kr8s.APITimeoutError, ssl.SSLError) as error:
            raise KubernetesError(
                f"The Kubernetes API server at {self._api.auth.server} cannot be reached: {error}"
            ) from error
