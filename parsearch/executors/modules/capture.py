"""Describes, in the caller, the user's modules that a job can reach. It changes nothing in them."""

import io
import marshal
import pickle
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum
from functools import cache
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from parsearch.executors.modules.members import changeable, layout
from parsearch.executors.modules.nodes import (
    ATOMS,
    IMPORT_ATTRIBUTES,
    Link,
    Module,
    ModuleState,
    Node,
    linked,
    outline,
    root_of,
)
from parsearch.executors.modules.origins import by_name, is_own, libraries_of, namespace, own_modules, version
from parsearch.executors.modules.references import RecordingPickler, References

# A longer container is pickled whole, which is much quicker.
_MAX_ITEMS = 200
# A larger global is sent only if some code names it.
_SMALL_BYTES = 2**16
_IMPORTS_BY_NAME = {"import_module", "__import__", "modules", "resolve_name", "locate", "eval", "exec"}
_LOCKS = {type(threading.Lock()): "Lock", type(threading.RLock()): "RLock"}
_CACHED = type(cache(int))
_FILES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.FileIO)
_PICKLING_HOOKS = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__new__", "__slots__")


def capture(references: References, of_models: Iterable[str]) -> ModuleState | None:
    """None if there is nothing to match. ``of_models`` names the modules of estimators and scorers."""
    graph = _Graph(references)
    graph.complete()
    packages = libraries_of(of_models) | set(filter(_has_estimators, libraries_of(references.modules)))
    libraries = {name: found for name in sorted(packages) if (found := version(name))}
    if not graph.modules and not libraries and references.names.isdisjoint(_IMPORTS_BY_NAME):
        return None
    others = set(own_modules()) - graph.modules.keys()
    return ModuleState(graph.modules, graph.nodes, references.self_filling, libraries, others)


def _has_estimators(package: str) -> bool:
    classes = (value for value in namespace(package).copy().values() if issubclass(type(value), type))
    return any("fit" in vars(base) for kind in classes for base in kind.__mro__)


class _Graph:
    def __init__(self, references: References) -> None:
        self.references = references
        self.modules: dict[str, Module] = {}
        self.nodes: dict[int, Node] = {}
        self.is_own = cache(is_own)
        #: The objects are held so that no other takes their ids.
        self._links: dict[int, tuple[Link, Any]] = {}
        self._waiting: deque[tuple[Link, Any]] = deque()
        self._library_globals = cache(_globals_by_id)

    def complete(self) -> None:
        """Each function that is described may name further modules and globals."""
        while True:
            while self._waiting:
                link, value = self._waiting.popleft()
                self.nodes[link.node] = self._describe(value)
            if not self._reach_further():
                return

    def _reach_further(self) -> bool:
        mentions = self.references.mentions
        reached = set(filter(self.is_own, self.references.modules))
        if not self.references.names.isdisjoint(_IMPORTS_BY_NAME):
            reached.update(name for name in own_modules() if mentions(name) or mentions(name.split(".")[-1]))
        reached.update(filter(self.is_own, [name.rpartition(".")[0] for name in (*reached, *self.modules)]))
        new = sorted(reached - self.modules.keys())
        for name in new:
            self._add_module(name)
        for name, module in self.modules.items():
            for key in list(filter(mentions, module.unused)):
                module.unused.remove(key)
                module.members[key] = self.link(namespace(name).get(key))
        return bool(new or self._waiting)

    def _add_module(self, name: str) -> None:
        members = namespace(name).copy()
        module = self.modules[name] = Module(id(members.get("__spec__")), root_of(members))
        for key, value in members.items():
            if key in IMPORT_ATTRIBUTES:
                continue
            is_submodule = value is not None and value is sys.modules.get(f"{name}.{key}")
            if is_submodule or (key not in self.references.names and _is_large(value)):
                module.unused.add(key)
            else:
                module.members[key] = self.link(value)

    def link(self, value: Any) -> Any:
        if type(value) in ATOMS:
            if type(value) is str:
                self.references.names.add(value)
            return value
        if id(value) not in self._links:
            self._links[id(value)] = Link(len(self._links)), value
            self._waiting.append(self._links[id(value)])
        return self._links[id(value)][0]

    def _all(self, values: Iterable[Any]) -> list[Any]:
        return [self.link(value) for value in list(values)]

    def _each(self, members: dict[str, Any]) -> dict[str, Any]:
        return {name: self.link(value) for name, value in members.copy().items()}

    def is_own_code(self, value: Any) -> bool:
        if type(value) is FunctionType:  # A library's decorator gives its wrapper the module of the wrapped.
            home = value.__globals__.get("__name__")
            wraps = home != "__main__" and self.is_own(value.__module__)
            return namespace(home) is value.__globals__ and (wraps or self.is_own(home))
        return issubclass(type(value), type) and self.is_own(value.__module__)

    def has_node(self, value: Any) -> bool:
        """Whether a pickle that holds this value should link to it."""
        shared = id(value) in self._links and (type(value) is object or self._is_plain(type(value)))
        return shared or self.is_own_code(value) or self._library_name(value) is not None

    def _is_plain(self, kind: type) -> bool:
        """Whether an instance is no more than its attributes."""
        return kind is SimpleNamespace or (
            self.is_own(kind.__module__)
            and not any(hook in vars(base) for base in kind.__mro__[:-1] for hook in _PICKLING_HOOKS)
        )

    def _library_name(self, value: Any) -> tuple[str, str] | None:
        """Where a library keeps an object of which each process has its own, such as ``os.environ``."""
        home = type(value).__module__
        home = "sys" if home in ("builtins", io.TextIOWrapper.__module__) else home
        if callable(value) or home == "__main__" or self.is_own(home):
            return None
        name = self._library_globals(home).get(id(value))
        return None if name is None else (home, name)

    def _describe(self, value: Any) -> Node:
        self.references.add(value)
        kind = type(value)
        if issubclass(kind, ModuleType):
            name = object.__getattribute__(value, "__dict__").get("__name__")
            if sys.modules.get(name) is value and name != "__main__":
                return Node("module", name)
        if self.is_own_code(value):
            return self._function(value) if kind is FunctionType else self._class(value)
        if (place := self._library_name(value)) is not None:
            return Node("named", place)
        if kind in _LOCKS:
            return Node("lock", _LOCKS[kind])
        if kind is CellType:
            with suppress(ValueError):
                return Node("cell", parts=[self.link(value.cell_contents)])
            return Node("cell")
        if kind in (staticmethod, classmethod):
            return Node("method", kind is classmethod, [self.link(value.__func__)])
        if kind is property:
            return Node("property", parts=self._all([value.fget, value.fset, value.fdel]))
        if kind is _CACHED and self.is_own(value.__module__):
            return Node("cached", value.cache_parameters(), [self.link(value.__wrapped__)])
        short = kind in (dict, list, tuple) and len(value) <= _MAX_ITEMS
        if not short and not self._is_plain(kind):
            with suppress(Exception):
                return self._pickled(value)
        return self._piecewise(value)

    def _function(self, function: FunctionType) -> Node:
        home = function.__globals__["__name__"]
        self.references.modules.add(home)
        code = marshal.dumps(function.__code__)
        facts = home, code, function.__module__, function.__name__, function.__qualname__
        parts = [function.__defaults__, function.__kwdefaults__, *(function.__closure__ or ())]
        return Node("function", facts, self._all(parts), self._each(vars(function)))

    def _class(self, kind: type) -> Node:
        named = by_name(kind.__module__, kind.__qualname__) is kind
        facts = kind.__module__, kind.__qualname__, named, layout(kind)
        return Node("class", facts, self._all([type(kind), *kind.__bases__]), self._each(changeable(kind)))

    def _pickled(self, value: Any) -> Node:
        file = io.BytesIO()
        buffers: list[pickle.PickleBuffer] = []
        _LinkingPickler(file, self, value, buffers.append).dump(value)
        return Node("pickled", (file.getvalue(), buffers))

    def _piecewise(self, value: Any) -> Node:
        """So that one part that cannot be pickled, such as a lock, does not hold back the others."""
        kind = type(value)
        if issubclass(kind, dict):
            items = (part for item in list(dict.items(value)) for part in item)
            return Node("dict", parts=self._all([kind, *items]))
        if kind in (list, tuple):
            return Node("list" if kind is list else "tuple", parts=self._all(value))
        mine = kind is SimpleNamespace or kind.__module__ == "__main__" or self.is_own(kind.__module__)
        if mine and kind.__dictoffset__ and not issubclass(kind, Enum | type):
            return Node("instance", parts=[self.link(kind)], members=self._each(vars(value)))
        return Node("unpicklable", outline(value))


class _LinkingPickler(RecordingPickler):
    def __init__(
        self, file: io.BytesIO, graph: _Graph, root: Any, keep: Callable[[pickle.PickleBuffer], object]
    ) -> None:
        super().__init__(file, graph.references, keep)
        self._graph, self._root = graph, root

    def reducer_override(self, value: Any) -> Any:
        if value is not self._root and self._graph.has_node(value):
            return linked, (self._graph.link(value).node,)
        if type(value) in _FILES or (type(value) is np.memmap and value.filename and value.mode != "c"):
            raise pickle.PicklingError("A copy would hold the whole file.")
        return super().reducer_override(value)


def _globals_by_id(module: str) -> dict[int, str]:
    members = namespace(module).copy()
    return {id(value): name for name, value in members.items() if type(value) is not tuple}


class _SmallFile:
    def __init__(self) -> None:
        self.size = 0

    def write(self, data: bytes) -> None:
        self.size += memoryview(data).nbytes
        if self.size > _SMALL_BYTES:
            raise OverflowError


def _is_large(value: Any) -> bool:
    """Finds out without going through more than the start of it."""
    if issubclass(type(value), np.ndarray):
        return value.nbytes > _SMALL_BYTES
    if issubclass(type(value), type | FunctionType | ModuleType):
        return False
    file = _SmallFile()
    with suppress(Exception):
        RecordingPickler(file, References(), None).dump(value)
    return file.size > _SMALL_BYTES
