"""What a piece of code refers to, and what identifies the library that holds a module."""

import dis
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec, resolve_name
from itertools import pairwise
from pathlib import Path
from types import CodeType
from typing import Any

from parsearch.core.libraries import CORE_LIBRARIES, in_site_packages, is_installed

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")


def library_release(module: str) -> str | None:
    """What identifies the library that holds a module, or None for the user's own Python code."""
    package = module.partition(".")[0]
    if package in CORE_LIBRARIES:
        return __import__(package).__version__
    spec = None if package == "__main__" else _spec(package)
    if spec is None:
        return PYTHON if package in sys.stdlib_module_names and package != "__main__" else None
    if places := installed_places(package):
        return _content(places)
    if spec.origin in ("built-in", "frozen") or is_installed(spec.origin or ""):
        return PYTHON
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return _content((file,)) if file.endswith(tuple(EXTENSION_SUFFIXES)) else None


def installed_places(package: str) -> tuple[str, ...]:
    """The folders or the file of an installed package, unless it is known by version alone."""
    spec = None if package in ("__main__", *CORE_LIBRARIES) else _spec(package)
    places = () if spec is None else tuple(spec.submodule_search_locations or [spec.origin or ""])
    return places if any(map(in_site_packages, places)) else ()


def _spec(package: str) -> Any:
    if package in sys.modules:
        return getattr(sys.modules[package], "__spec__", None)
    return find_spec(package)


@cache
def _content(places: tuple[str, ...]) -> str:
    """A package is often installed again with new code and its old version number."""
    digest = hashlib.sha256()
    for place in map(Path, places):
        for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            digest.update(file.read_bytes())
        # The metadata beside it names the release, for a library whose version is not in its source.
        for record in sorted(place.parent.glob(f"{place.stem}[-_]*.dist-info")):
            digest.update(record.name.encode())
    return digest.hexdigest()[:16]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def used_names(code: CodeType) -> list[str]:
    """Every global and attribute name in the code."""
    return sorted({name for each in _nested(code) for name in each.co_names})


def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def used_attributes(code: CodeType) -> set[str]:
    return {step.argval for each in _nested(code) for step in _steps(each) if step.opname in _ATTRIBUTE}


def loaded_globals(code: CodeType) -> list[str]:
    """The globals that the code reads, other than to count in them or to append to them."""
    names = set()
    for steps in map(_steps, _nested(code)):
        for at, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and not _only_adds(steps[at : at + 4]):
                names.add(step.argval)
    return sorted(names)


def _only_adds(steps: list[dis.Instruction]) -> bool:
    if steps[1].opname in _ATTRIBUTE:
        return steps[1].argval == "append"
    stores = steps[-1].opname == "STORE_GLOBAL" and steps[-1].argval == steps[0].argval
    return stores and steps[-2].argrepr == "+="


def passed_names(code: CodeType) -> set[str]:
    """The variables, attributes and imports that the code uses whole, and not just for a named attribute."""
    names: set[str] = set()
    aliases: set[tuple[str, str]] = set()
    for steps in map(_steps, _nested(code)):
        for step, after in pairwise(steps):
            # One step may load or store two variables.
            own, following = (_variables(each.argval) for each in (step, after))
            if step.opname in ("IMPORT_NAME", "IMPORT_FROM") and after.opname.startswith("STORE_"):
                aliases.add((following[0], step.argval.rpartition(".")[2]))
            elif "LOAD_" in step.opname and step.opname not in ("LOAD_CONST", "LOAD_CLOSURE"):
                named = after.opname in _ATTRIBUTE and not after.argval.startswith("__")
                names.update(own[step.opname.startswith("STORE_") : -1 if named else None])
    return names | {name for alias, name in aliases if alias in names}


def _variables(argument: object) -> tuple[str, ...]:
    return argument if isinstance(argument, tuple) else (str(argument),)


def imported_modules(code: CodeType, package: str | None) -> Iterator[str]:
    """The modules that the code imports as it runs, without those that do not exist."""
    for each in _nested(code):
        steps = _steps(each)
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname != "IMPORT_NAME":
                continue
            name = resolve_name("." * level.argval + step.argval, package)
            if _spec(name.partition(".")[0]) is None:
                continue
            yield name
            if library_release(name) is None and getattr(find_spec(name), "submodule_search_locations", None):
                inner = (f"{name}.{member}" for member in members.argval or ())
                yield from filter(find_spec, inner)
