"""Turns the caller's nodes into objects, by changing the ones that the import made wherever it can.

Those may hold what cannot be sent, and libraries may know them by identity.
"""

import io
import marshal
import os
import pickle
import threading
from abc import ABCMeta, update_abstractmethods
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from itertools import chain, repeat
from pathlib import PurePath
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

from parsearch.executors.modules.members import changeable, layout
from parsearch.executors.modules.mismatch import Mismatch, Unmatched, cannot_match
from parsearch.executors.modules.nodes import (
    IMPORT_ATTRIBUTES,
    Link,
    ModuleState,
    Node,
    linked,
    outline,
    root_of,
)
from parsearch.executors.modules.origins import by_name, namespace

_ABSENT: Any = object()


class Rebuilder:
    def __init__(self, state: ModuleState) -> None:
        #: Whether some value could not be matched.
        self.incomplete = False
        self._state = state
        self._made: dict[int, Any] = {}
        #: An object here stands for at most one of the caller's.
        self._taken: set[int] = set()
        self._module = self._global = ""

    def update(self, name: str) -> None:
        module, members = self._state.modules[name], namespace(name)
        for key in members.keys() - module.members.keys() - module.unused - IMPORT_ATTRIBUTES:
            if not namespace(f"{name}.{key}"):
                del members[key]
        for key, part in module.members.items():
            self._module, self._global = name, key
            old = members.get(key, _ABSENT)
            new = self._or_unmatched(part, old)
            if not (type(new) is Unmatched and old is None and key in self._state.self_filling):
                members[key] = new

    def _or_unmatched(self, part: Any, old: Any) -> Any:
        try:
            new = self._value(part, old)
        except (Exception, Mismatch) as error:
            self.incomplete = True
            new = Unmatched(cannot_match(self._module, self._global, str(error)))
            self._made[part.node] = new
        return old if self._is_same_path(new, old) else new

    def _is_same_path(self, new: Any, old: Any) -> bool:
        """A path that a module builds from its ``__file__`` must stay that of this machine."""
        if type(new) is not type(old) or not issubclass(type(new), str | PurePath) or new == old:
            return False
        theirs, ours = self._state.modules[self._module].root, root_of(namespace(self._module))
        if theirs is None or ours is None or os.path.exists(new):
            return False
        return os.path.isabs(new) and os.path.relpath(new, theirs) == os.path.relpath(old or ".", ours)

    def _value(self, part: Any, old: Any = _ABSENT) -> Any:
        if type(part) is not Link:
            return part
        if part.node not in self._made:
            node = self._state.nodes[part.node]
            build = getattr(self, f"_{node.kind}_node")
            self._keep(part, build(part, node, _ABSENT if id(old) in self._taken else old))
        return self._made[part.node]

    def _keep(self, link: Link, value: Any) -> Any:
        """Comes before an object's parts are made, since they may lead back to it."""
        self._made[link.node] = value
        self._taken.add(id(value))
        return value

    def _values(self, parts: Sequence[Any], old: Sequence[Any]) -> list[Any]:
        return list(map(self._or_unmatched, parts, chain(old, repeat(_ABSENT))))

    def _fill(self, target: dict[Any, Any], members: dict[Any, Any] | None) -> None:
        new = {
            key: self._or_unmatched(part, target.get(key, _ABSENT)) for key, part in (members or {}).items()
        }
        target.clear()
        target.update(new)

    def _module_node(self, link: Link, node: Node, old: Any) -> Any:
        return import_module(node.facts)

    def _named_node(self, link: Link, node: Node, old: Any) -> Any:
        return getattr(import_module(node.facts[0]), node.facts[1])

    def _lock_node(self, link: Link, node: Node, old: Any) -> Any:
        new = getattr(threading, node.facts)()
        return old if type(old) is type(new) and repr(old).startswith("<unlocked") else new

    def _unpicklable_node(self, link: Link, node: Node, old: Any) -> Any:
        if type(old) is Unmatched or outline(old) != node.facts:
            raise ValueError(f"its {node.facts} cannot be pickled")
        return old

    def _pickled_node(self, link: Link, node: Node, old: Any) -> Any:
        data, buffers = node.facts
        if type(old) is object and data == pickle.dumps(old, protocol=5):
            return old
        return _Unpickler(data, buffers, lambda number: self._value(Link(number))).load()

    def _cell_node(self, link: Link, node: Node, old: Any) -> Any:
        cell = self._keep(link, old if type(old) is CellType else CellType())
        held = []
        with suppress(ValueError):
            held.append(cell.cell_contents)
        for value in self._values(node.parts, held):
            cell.cell_contents = value
        return cell

    def _function_node(self, link: Link, node: Node, old: Any) -> Any:
        home, compiled, module, name, qualified = node.facts
        code, scope = marshal.loads(compiled), vars(import_module(home))
        defaults, keyword_defaults, *cells = node.parts
        if old is _ABSENT and id(found := by_name(module, qualified)) not in self._taken:
            old = found
        fits = (
            type(old) is FunctionType
            and old.__globals__ is scope
            and (old.__qualname__, old.__code__.co_freevars) == (qualified, code.co_freevars)
        )
        closure = tuple(
            self._empty_cell(cell, before)
            for cell, before in zip(
                cells, chain(old.__closure__ or () if fits else (), repeat(None)), strict=False
            )
        )
        if fits and list(map(id, closure)) == list(map(id, old.__closure__ or ())):
            function = old
            function.__code__ = code
        else:
            function = FunctionType(code, scope, name, None, closure)
        self._keep(link, function)
        function.__module__, function.__name__, function.__qualname__ = module, name, qualified
        function.__defaults__ = self._value(defaults, old.__defaults__ if fits else _ABSENT)
        function.__kwdefaults__ = self._value(keyword_defaults, old.__kwdefaults__ if fits else _ABSENT)
        for cell, made in zip(cells, closure, strict=True):
            self._cell_node(cell, self._state.nodes[cell.node], made)
        self._fill(vars(function), node.members)
        return function

    def _empty_cell(self, link: Link, old: CellType | None) -> CellType:
        """The cell for a link, not yet filled: what it holds may be the function that is being made."""
        if link.node not in self._made:
            self._keep(link, CellType() if old is None or id(old) in self._taken else old)
        return self._made[link.node]

    def _class_node(self, link: Link, node: Node, old: Any) -> Any:
        module, qualified, named, fixed = node.facts
        import_module(module)
        metaclass, *bases = map(self._value, node.parts)
        if link.node in self._made:  # A base class refers to it.
            return self._made[link.node]
        found = by_name(module, qualified)
        kind: Any = found if named else None if old is found else old
        fits = type(kind) is metaclass and id(kind) not in self._taken and kind.__qualname__ == qualified
        if not (fits and list(kind.__bases__) == bases and layout(kind) == fixed):
            if fixed or metaclass not in (type, ABCMeta):
                raise ValueError(f"the class {qualified} is defined otherwise in the worker's file")
            kind = metaclass(qualified.split(".")[-1], tuple(bases), {"__module__": module})
            kind.__qualname__ = qualified
        self._keep(link, kind)
        before, members = changeable(kind), node.members or {}
        for name in before.keys() - members.keys():
            type.__delattr__(kind, name)
        for name, part in members.items():
            if (value := self._or_unmatched(part, before.get(name, _ABSENT))) is not before.get(
                name, _ABSENT
            ):
                type.__setattr__(kind, name, value)
        with suppress(Mismatch):
            update_abstractmethods(kind)
        return kind

    def _method_node(self, link: Link, node: Node, old: Any) -> Any:
        kind = classmethod if node.facts else staticmethod
        return kind(self._value(node.parts[0], old.__func__ if type(old) is kind else _ABSENT))

    def _property_node(self, link: Link, node: Node, old: Any) -> Any:
        return property(
            *self._values(node.parts, (old.fget, old.fset, old.fdel) if type(old) is property else ())
        )

    def _cached_node(self, link: Link, node: Node, old: Any) -> Any:
        wrapped = old.__wrapped__ if type(old) is type(cache(int)) else _ABSENT
        function = self._value(node.parts[0], wrapped)
        if function is not wrapped:
            return lru_cache(**node.facts)(function)
        old.cache_clear()  # What it holds came from earlier code and settings.
        return old

    def _dict_node(self, link: Link, node: Node, old: Any) -> Any:
        kind = self._value(node.parts[0])
        if type(old) is not kind and kind is not dict:
            raise ValueError(f"its {kind.__name__} cannot be pickled")
        target = self._keep(link, old if type(old) is kind else {})
        self._fill(target, dict(zip(map(self._value, node.parts[1::2]), node.parts[2::2], strict=True)))
        return target

    def _list_node(self, link: Link, node: Node, old: Any) -> Any:
        target = self._keep(link, old if type(old) is list else [])
        target[:] = self._values(node.parts, target)
        return target

    def _tuple_node(self, link: Link, node: Node, old: Any) -> Any:
        return tuple(self._values(node.parts, old if type(old) is tuple else ()))

    def _instance_node(self, link: Link, node: Node, old: Any) -> Any:
        kind = self._value(node.parts[0])
        if link.node in self._made:  # Its class refers to it.
            return self._made[link.node]
        if type(old) is not kind:
            old = SimpleNamespace() if kind is SimpleNamespace else object.__new__(kind)
        self._fill(vars(self._keep(link, old)), node.members)
        return old


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, buffers: Sequence[Any], follow: Callable[[int], Any]) -> None:
        super().__init__(io.BytesIO(data), buffers=buffers)
        self._follow = follow

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._follow if found is linked else found
