"""What a user may choose about a cluster, checked before anything is created."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Manifest = dict[str, Any]


@dataclass(frozen=True)
class WorkerBounds:
    """The fewest and the most worker pods."""

    minimum: int
    maximum: int

    @classmethod
    def parse(cls, workers: int | tuple[int, int] | str) -> "WorkerBounds":
        """Read ``4``, ``(1, 8)``, ``"4"`` or ``"1:8"``."""
        text = ":".join(map(str, workers)) if isinstance(workers, tuple | list) else str(workers)
        if match := re.fullmatch(r"([0-9]+)(?::([0-9]+))?", text):
            minimum, maximum = int(match[1]), int(match[2] or match[1])
            if maximum >= max(minimum, 1):
                return cls(minimum, maximum)
        raise ValueError(
            f"workers must be a number of pods, or the fewest and the most, such as (1, 8) or '1:8'; "
            f"got {workers!r}."
        )


@dataclass(frozen=True)
class ClusterSettings:
    """One cluster. ``kubernetes_cluster`` documents the fields."""

    name: str
    image: str
    tls_secret: str
    workers: WorkerBounds = WorkerBounds(1, 8)
    threads: int = 2
    memory: str = "4Gi"
    cpu: float | None = None
    volumes: Mapping[str, str] = field(default_factory=dict)
    secrets: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    customize: Callable[[str, Manifest], None] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.image, str) or not re.fullmatch(r"\S+", self.image):
            raise ValueError(f"image must name an image built from cluster/Dockerfile; got {self.image!r}.")
        if not isinstance(self.threads, int) or self.threads < 1:
            raise ValueError(f"threads must be a whole number, at least 1; got {self.threads!r}.")
        if not re.fullmatch(r"[0-9]+(\.[0-9]+)?[MGT]i?", str(self.memory)):
            raise ValueError(
                f"memory takes Kubernetes' units, such as '4Gi' or '512Mi'; got {self.memory!r}."
            )
        if self.cpu is not None and not (isinstance(self.cpu, int | float) and 0 < self.cpu <= self.threads):
            raise ValueError(f"cpu must be above 0 and at most threads ({self.threads}); got {self.cpu!r}.")
        if isinstance(self.secrets, str):
            raise ValueError(f"secrets must be a list of names, such as [{self.secrets!r}].")
        for path in self.volumes:
            if not path.startswith("/"):
                raise ValueError(f"volumes maps an absolute path in the pod to a claim's name; got {path!r}.")
