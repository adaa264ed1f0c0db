"""Loads what a child sends back, without changing the caller's own classes."""

import io
import pickle
from functools import partial
from types import FunctionType
from typing import Any

from parsearch._compat.classes import sets_class_state


def load_returned(body: bytes) -> Any:
    return _Unpickler(io.BytesIO(body)).load()


class _Unpickler(pickle.Unpickler):
    """cloudpickle recognises a class from a script or notebook when it comes home, and then overwrites its
    methods with the copies. Those would go on using the global values of the day that they left."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return partial(_restore_if_new, found) if sets_class_state(module, name) else found


def _restore_if_new(restore: Any, kind: type, state: Any) -> Any:
    methods = [name for name, member in state[0].items() if isinstance(member, FunctionType)]
    return kind if methods and all(name in vars(kind) for name in methods) else restore(kind, state)
