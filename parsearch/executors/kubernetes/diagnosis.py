"""Read from the objects of a starting cluster why it is not up yet, and whether waiting can help."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from parsearch.executors.kubernetes.resources import COMPONENT_LABEL
from parsearch.executors.kubernetes.settings import Manifest

# ErrImagePull is left out: it is followed by ImagePullBackOff, unless the next attempt succeeds.
_BAD_IMAGE = {"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}


@dataclass(frozen=True)
class PodProblem:
    """Why a pod is not running. A ``final`` problem does not go away by waiting."""

    reason: str
    final: bool


def pod_problems(pods: Sequence[Manifest], deployments: Sequence[Manifest]) -> list[PodProblem]:
    """List what keeps the pods from running, once each."""
    found = [problem for pod in pods for problem in _problems_of(pod)]
    for deployment in deployments:
        if refusal := _condition(deployment, "ReplicaFailure", "True"):
            # A quota may free up, and the workers that did fit are enough to start with.
            final = _component(deployment) == "scheduler"
            found.append(
                PodProblem(
                    f"Kubernetes refused the {_component(deployment)} pod: {refusal['message']}", final
                )
            )
    return list(dict.fromkeys(found))


def ready_scheduler(pods: Sequence[Manifest]) -> Manifest | None:
    """Find the scheduler's pod once it is ready. The cluster's own phase can stay at Pending for good."""
    return next(
        (pod for pod in pods if _component(pod) == "scheduler" and _condition(pod, "Ready", "True")), None
    )


def _problems_of(pod: Manifest) -> Iterator[PodProblem]:
    role = _component(pod)
    if unplaced := _condition(pod, "PodScheduled", "False"):
        yield PodProblem(f"No node takes the {role} pod: {unplaced.get('message')}", final=False)
    for container in pod.get("status", {}).get("containerStatuses", []):
        state, image = container["state"], container["image"]
        waiting = state.get("waiting", {})
        detail = waiting.get("message", waiting.get("reason"))
        if ended := state.get("terminated") or (waiting and container.get("lastState", {}).get("terminated")):
            yield PodProblem(
                f"The {role} stopped ({ended.get('reason')}, exit code {ended['exitCode']}). Check that "
                f"the image {image!r} is built from cluster/Dockerfile, and that the pod has enough memory. "
                f"Its last output:\n{ended.get('message', '')}",
                final=True,
            )
        elif waiting.get("reason") in _BAD_IMAGE:
            yield PodProblem(
                f"The image {image!r} cannot be pulled. Check its name, and that the nodes may read its "
                f"registry: {detail}",
                final=True,
            )
        elif waiting:
            final = waiting.get("reason") == "CreateContainerConfigError"
            yield PodProblem(f"The {role} has not started: {detail}", final)


def _component(manifest: Manifest) -> str:
    return manifest["metadata"]["labels"][COMPONENT_LABEL]


def _condition(manifest: Manifest, kind: str, status: str) -> Manifest | None:
    conditions = manifest.get("status", {}).get("conditions", [])
    return next((entry for entry in conditions if (entry["type"], entry["status"]) == (kind, status)), None)
