"""What code may reach by a name that is known only as it runs, as with ``getattr`` or ``globals()``.

A module also holds what differs on every run, such as a start time, a counter or an earlier search. So of a
module that is reached in this way, the code and the constants count, and any other value only if it is named.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

_WORD = re.compile(r"[^\W\d]\w*")
_DOTTED = re.compile(r"[^\W\d][\w.]*")
# Anything larger is data.
_MAX_ITEMS, _MAX_TEXT_LENGTH = 200, 200
_MIN_PART_LENGTH = 3


@dataclass
class DynamicNames:
    """The namespaces in which code looks things up, and the names that it has to look up."""

    namespaces: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    texts: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    #: Whether code imports modules by name.
    imports: bool = False

    def __bool__(self) -> bool:
        return bool(self.namespaces or self.texts or self.attributes or self.imports)

    def notice(self, values: list[Any]) -> None:
        if len(values) <= _MAX_ITEMS:
            self.texts.update(text for text in values if type(text) is str and len(text) <= _MAX_TEXT_LENGTH)

    def include(self, other: "DynamicNames") -> None:
        self.namespaces.update(other.namespaces)
        self.texts |= other.texts
        self.attributes |= other.attributes
        self.imports |= other.imports

    def named(self, module: str) -> list[str]:
        """The members that the code could ask for. A function's name may be put together from parts."""
        words = {word for text in self.texts for word in _WORD.findall(text)}
        parts = [text for text in self.texts if len(text) >= _MIN_PART_LENGTH]
        return sorted(
            name
            for name, value in list(self.namespaces[module].items())
            if not name.startswith("__")
            and (
                (name in self.attributes and module != "__main__")
                or (name in words and (module != "__main__" or callable(value) or _is_plain(value)))
                or (callable(value) and any(f"_{part}_" in f"_{name}_" and part != name for part in parts))
            )
        )

    def module_names(self) -> list[str]:
        return sorted(filter(_DOTTED.fullmatch, {part for text in self.texts for part in text.split(":")}))


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple, set, frozenset):
        return all(map(_is_plain, value))
    if type(value) is dict:
        return _is_plain(list(value.values()))
    return value is None or callable(value) or isinstance(value, int | float | str)


def parsed(file: str | None) -> ast.Module:
    """A module's source, which is empty if it has none, as in a notebook."""
    has_source = file is not None and file.endswith(".py") and Path(file).is_file()
    return ast.parse(Path(file).read_bytes() if file and has_source else "")


def constants(source: ast.Module) -> Iterable[str]:
    """The names that are given a number or a text once, and never anything else."""
    nodes = list(ast.walk(source))
    stores = Counter(node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is ast.Store)
    for statement in source.body:
        value = getattr(statement, "value", None)
        if isinstance(value, ast.Constant) and value.value is not None:
            for target in getattr(statement, "targets", [getattr(statement, "target", None)]):
                if isinstance(target, ast.Name) and stores[target.id] == 1:
                    yield target.id


def module_file(dotted: str) -> str | None:
    """The file of the innermost module in a dotted name. Nothing is imported: it may be any word."""
    file, places = None, None
    for name in dotted.split("."):
        spec = PathFinder.find_spec(name, places)
        if spec is None:
            break
        file, places = spec.origin, list(spec.submodule_search_locations or ())
    return file
