"""Finds a private name that a later release of its library may no longer have."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., object])


def find(path: str) -> Any:
    """What a dotted path names, or None if its module or its last name is gone."""
    module, _, name = path.rpartition(".")
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None


def fallback_for(path: str) -> Callable[[Function], Function]:
    """Use the library's own function. The decorated one gives the types, and runs only if that is gone."""
    return lambda fallback: find(path) or fallback
