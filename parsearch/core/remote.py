"""Data that the caller refers to but never holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn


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

    def __array__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError(
            "This X only refers to data on the workers, for parsearch to fit on. To use the rows here, as "
            "predict does, read them with X.load()."
        )
