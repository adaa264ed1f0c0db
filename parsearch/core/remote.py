"""Data that the caller refers to but never holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class RemoteData:
    """Stands for X on the caller, which needs only its size and identity. It pickles to a few bytes."""

    #: Gives the data, in a process that can reach it.
    load: Callable[[], Any]
    shape: tuple[int, ...]
    #: A digest of the content, so that a journal never resumes on other data.
    fingerprint: str

    def __len__(self) -> int:
        return self.shape[0]
