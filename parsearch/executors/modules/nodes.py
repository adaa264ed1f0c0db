"""The contents of modules as a graph, with one node for each object, so that shared objects stay shared."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

#: These stand for themselves in the graph.
ATOMS = (type(None), bool, int, float, str, bytes)
#: What describes the way a module was imported, and so belongs to each process.
IMPORT_ATTRIBUTES = frozenset(
    f"__{name}__"
    for name in (
        *("name", "doc", "package", "loader", "spec", "path", "file", "cached", "builtins"),
        *("annotations", "annotate", "conditional_annotations", "warningregistry"),
    )
)

Kind: TypeAlias = Literal[
    "module",
    "named",
    "class",
    "function",
    "cell",
    "method",
    "property",
    "cached",
    "dict",
    "list",
    "tuple",
    "instance",
    "lock",
    "pickled",
    "unpicklable",
]


class Link(NamedTuple):
    node: int


class Node(NamedTuple):
    kind: Kind
    #: Plain values, such as names and compiled code.
    facts: Any = None
    #: Atoms and links, in a list.
    parts: Sequence[Any] = ()
    #: Atoms and links, by attribute name.
    members: dict[str, Any] | None = None


@dataclass
class Module:
    #: Changes when the caller loads the module again.
    load: int
    #: The folder that the caller imports its package from.
    root: str | None
    members: dict[str, Any] = field(default_factory=dict)
    #: Globals that are left as the import makes them: submodules and large values that no code names.
    unused: set[str] = field(default_factory=set)


@dataclass
class ModuleState:
    modules: dict[str, Module]
    nodes: dict[int, Node]
    self_filling: set[str]
    #: The version of each library that the models come from.
    libraries: dict[str, str]
    #: The caller's other modules of its own, which nothing seems to use.
    others: set[str]


def linked(node: int) -> Any:
    """Stands for a link inside a pickle. Whoever loads the pickle puts its own function in this place."""
    raise NotImplementedError


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def outline(value: Any) -> str:
    """All that can be compared of a value that cannot be pickled: its type, and the file that it reads."""
    described = [f"{type(value).__module__}.{type(value).__qualname__}"]
    for attribute in ("name", "filename", "shape"):
        with suppress(Exception):
            if isinstance(detail := getattr(value, attribute), str | tuple):
                described.append(str(detail))
    if described[0] == "sqlite3.Connection":
        with suppress(Exception):
            described.append(value.execute("PRAGMA database_list").fetchone()[2])
    return " ".join(described)


def root_of(members: dict[str, Any]) -> str | None:
    """The folder above a module's outermost package."""
    if not isinstance(file := members.get("__file__"), str):
        return None
    return file.rsplit("/", members["__name__"].count(".") + 1 + ("__path__" in members))[0]
