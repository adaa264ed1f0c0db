"""Notes the modules and names that pickled objects refer to."""

import dis
import io
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import resolve_name
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from parsearch.executors.modules.origins import by_name, is_own, unloaded_code

_IMPORT_OR_STORE = {dis.opmap["IMPORT_NAME"], dis.opmap["STORE_GLOBAL"]}
_MAX_TEXT_BYTES = 2**20


@dataclass
class References:
    modules: set[str] = field(default_factory=set)
    #: The globals, attributes and strings in the user's code.
    names: set[str] = field(default_factory=set)
    #: Globals that a function both reads and sets, as one does that opens a connection on first use.
    self_filling: set[str] = field(default_factory=set)
    #: The start of some pickles, whose strings may be names too.
    texts: list[bytes] = field(default_factory=list)

    def mentions(self, name: str) -> bool:
        if name in self.names:
            return True
        encoded = name.encode()[:255]
        pickled = pickle.SHORT_BINUNICODE + bytes([len(encoded)]) + encoded
        return any(pickled in text for text in self.texts)

    def dumps(self, value: object, keep: Callable[[pickle.PickleBuffer], object] | None = None) -> bytes:
        """As ``cloudpickle.dumps``, with ``keep`` as its ``buffer_callback``."""
        file = io.BytesIO()
        RecordingPickler(file, self, keep).dump(value)
        return file.getvalue()

    def add_text(self, pickled: bytes) -> None:
        self.texts.append(pickled[:_MAX_TEXT_BYTES])

    def add(self, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, ModuleType):
            self.modules.add(object.__getattribute__(value, "__dict__").get("__name__", ""))
        elif issubclass(kind, type):
            self.modules.update(str(base.__module__) for base in value.__mro__)
        elif callable(value):
            with suppress(Exception):
                self.modules.add(str(value.__module__))
            if kind is FunctionType and (
                value.__module__ == "__main__"
                or is_own(value.__module__)
                or by_name(value.__module__, value.__qualname__) is not value
            ):
                self._add_code(value.__code__, value.__globals__.get("__package__"))

    def _add_code(self, code: CodeType, package: str | None) -> None:
        names, imports, self_filling = _scan(code)
        self.names |= names
        self.self_filling |= self_filling
        for name in imports:
            with suppress(ImportError):
                self._add_import(resolve_name(name, package))

    def _add_import(self, name: str) -> None:
        """A module that only the fits will load may itself import one that the caller has changed."""
        if name not in self.modules:
            self.modules.add(name)
            if (unloaded := unloaded_code(name)) is not None:
                self._add_code(*unloaded)


class RecordingPickler(cloudpickle.Pickler):
    def __init__(
        self, file: Any, references: References, keep: Callable[[pickle.PickleBuffer], object] | None
    ) -> None:
        super().__init__(file, protocol=5, buffer_callback=keep)
        self._references = references

    def reducer_override(self, value: Any) -> Any:
        self._references.add(value)
        return super().reducer_override(value)


@lru_cache(maxsize=2**15)
def _scan(code: CodeType) -> tuple[set[str], set[str], set[str]]:
    """The names in the code, the modules that it imports, and the globals that it both reads and sets."""
    names = set(code.co_names)
    imports: set[str] = set()
    self_filling: set[str] = set()
    if _IMPORT_OR_STORE.intersection(code.co_code[::2]):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for (level, members), step in zip(pairwise(steps), steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                name = "." * level.argval + step.argval
                prefix = f"{name}." if step.argval else name
                imports.update([name, *(prefix + member for member in members.argval or ())])
        read = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        self_filling = read & {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            for found, inner in zip((names, imports, self_filling), _scan(constant), strict=True):
                found |= inner
        else:
            items = constant if isinstance(constant, tuple | frozenset) else [constant]
            names.update(item for item in items if isinstance(item, str))
    return names, imports, self_filling
