"""What passes between the caller, a worker and its child. Workers never unpickle the user's objects."""

import mmap
import os
import re
import socket
import struct
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any, TypeAlias

from joblib.parallel import get_active_backend

from parsearch.core.ignoring import current_filters

#: Action, message pattern, the category's module and name, module pattern, line.
Filter: TypeAlias = tuple[str, Any, str, str, Any, int]

#: Set in children, so that a search inside a fit does not start another cluster. Its value is `caller`.
IN_CHILD = "PARSEARCH_CHILD"


@dataclass(frozen=True, slots=True)
class TaskMessage:
    """A task as a worker sees it."""

    run: str
    #: The pickled `parsearch.planning.plan.Task`.
    task: bytes
    #: Names for the inputs: the job, its batches of folds, the state of modules, then exported prefixes.
    inputs: tuple[str, ...]
    fold_batches: int
    has_module_state: bool
    timeout: float | None
    threads: int
    closing: bool
    #: scikit-learn modules worth importing once, before children are forked.
    modules: tuple[str, ...]
    caller: str


@dataclass(frozen=True, slots=True)
class ChildSettings:
    """What a child takes over from its worker."""

    name: str
    memory: int
    cores: int
    #: The module path, working folder and environment. Sent with a run's first task.
    process_state: tuple[Sequence[str], str, Mapping[str, str]] | None


class Heartbeat:
    """Shared memory in which a child notes the unit it is on, and when its present fit began."""

    LAYOUT = struct.Struct("qd")

    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, self.LAYOUT.size)

    def read(self) -> tuple[int | None, float | None]:
        unit, began = self.LAYOUT.unpack_from(self._memory)
        return None if unit < 0 else unit, began or None

    def clear(self) -> None:
        self._memory[:] = self.LAYOUT.pack(-1, 0.0)

    def enter(self, unit: int) -> None:
        self._memory[:] = self.LAYOUT.pack(unit, monotonic())

    def beat(self) -> None:
        self.enter(self.LAYOUT.unpack_from(self._memory)[0])


def caller() -> str:
    """Names the process that made the outermost call, of which this one may be only a worker."""
    if IN_CHILD in os.environ:
        return os.environ[IN_CHILD]
    from multiprocessing import parent_process

    parent = parent_process() if get_active_backend()[0].nesting_level else None
    return f"{parent.pid if parent else os.getpid()} on {socket.gethostname()}"


def warning_filters() -> list[Filter]:
    """The caller's filters, with categories by name: a child need not import a module only to ignore it."""
    return [
        (action, message, category.__module__, category.__qualname__, module, line)
        for action, message, category, module, line in current_filters()
        if isinstance(category, type)
    ]


def install_filters(filters: Sequence[Filter]) -> None:
    def pattern(value: Any) -> str:
        return re.escape(value) + r"\Z" if isinstance(value, str) else getattr(value, "pattern", "")

    warnings.resetwarnings()
    for action, message, home, name, module, line in filters:
        category = getattr(sys.modules.get(home), "__dict__", {}).get(name)
        if category is not None:
            chosen: Any = action
            warnings.filterwarnings(chosen, pattern(message), category, pattern(module), line, append=True)
