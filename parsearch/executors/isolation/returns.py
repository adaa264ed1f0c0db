"""What a child sends back. A large model is never held twice, and the caller's classes do not change."""

import pickle
from collections.abc import Sequence
from functools import partial
from io import BytesIO
from tempfile import SpooledTemporaryFile
from types import FunctionType
from typing import IO, Any

import cloudpickle

from parsearch._compat.classes import sets_class_state

#: Larger pickles go through a temporary file with no name.
_MAX_BYTES_IN_MEMORY = 2**24


def dump_returned(value: object) -> list[bytes | IO[bytes]]:
    """The pickle of the value and those of its decision trees, each as bytes or as an open file."""
    try:
        return _dump(value, _MAX_BYTES_IN_MEMORY)
    except OSError:  # The disk is full.
        return _dump(value, 0)


def _dump(value: object, limit: int) -> list[bytes | IO[bytes]]:
    main, trees = SpooledTemporaryFile(limit), SpooledTemporaryFile(limit)  # noqa: SIM115
    _Pickler(main, trees).dump(value)
    parts: list[bytes | IO[bytes]] = []
    for file in (main, trees):
        on_disk = 0 < limit < file.tell()
        file.seek(0)
        if on_disk:
            parts.append(file)
        else:
            with file:
                parts.append(file.read())
    return parts


def load_returned(parts: Sequence[bytes | IO[bytes]]) -> Any:
    """Undo `dump_returned`, and close the files."""
    main, trees = (BytesIO(part) if isinstance(part, bytes) else part for part in parts)
    with main, trees:
        return _Unpickler(main, trees).load()


def _next_tree() -> None:
    """Stands for a tree in the main pickle."""


class _Pickler(cloudpickle.Pickler):
    """A tree copies the arrays that it is loaded from, and an unpickler keeps all that it has loaded.

    So each tree gets a pickle of its own. Otherwise, loading a forest takes twice its size.
    """

    def __init__(self, main: IO[bytes], trees: IO[bytes]) -> None:
        super().__init__(main, protocol=5)
        self._trees = trees

    def reducer_override(self, value: object) -> Any:
        if type(value).__name__ == "Tree" and type(value).__module__.startswith("sklearn.tree."):
            pickle.dump(value, self._trees, protocol=5)
            return _next_tree, ()
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    """cloudpickle recognises a class from a script or notebook when it comes home, and then overwrites its
    methods with the copies. Those would go on using the global values of the day that they left."""

    def __init__(self, main: IO[bytes], trees: IO[bytes]) -> None:
        super().__init__(main)
        self._trees = trees

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if found is _next_tree:
            return partial(pickle.load, self._trees)
        return partial(_restore_if_new, found) if sets_class_state(module, name) else found


def _restore_if_new(restore: Any, kind: type, state: Any) -> Any:
    methods = [name for name, member in state[0].items() if isinstance(member, FunctionType)]
    return kind if methods and all(name in vars(kind) for name in methods) else restore(kind, state)
