"""Whether a module is the user's own or an installed library, and a library's version."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from parsearch.core.libraries import CORE_LIBRARIES, is_installed


def namespace(name: object) -> dict[str, Any]:
    """The globals of a loaded module, without waking one that loads lazily."""
    module = sys.modules.get(name) if isinstance(name, str) else None
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def is_own(name: object) -> bool:
    """Whether this is a loaded Python module outside the installed libraries. A script travels by value."""
    members = namespace(name)
    package = str(name).partition(".")[0]
    if not members or package in CORE_LIBRARIES or members.get("__name__") in ("__main__", "__mp_main__"):
        return False
    if isinstance(file := members.get("__file__"), str):
        return file.endswith((".py", ".pyc")) and not is_installed(file)
    if package != name:
        return is_own(package)
    if members.get("__spec__") is None:
        return package not in sys.stdlib_module_names
    return any(not is_installed(folder) for folder in members.get("__path__", ()))


def unloaded_code(name: str) -> tuple[CodeType, str | None] | None:
    """The code and the package of a module of the user's that is not loaded. It imports nothing."""
    spec, folders, parts = None, None, name.split(".")
    if name in sys.modules or parts[0] in CORE_LIBRARIES:
        return None
    with suppress(ImportError, KeyError, OSError, SyntaxError):
        for length in range(1, len(parts) + 1):
            inner = ".".join(parts[:length])
            spec = namespace(inner).get("__spec__") or PathFinder.find_spec(inner, folders)
            if spec is None or is_installed(spec.origin or ""):
                return None
            folders = list(spec.submodule_search_locations or ())
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            return spec.loader.source_to_code(spec.loader.get_data(spec.loader.path), name), spec.parent
    return None


def own_modules() -> list[str]:
    """Those that can be imported. Compiled libraries put others into ``sys.modules``, with no file."""
    return [name for name in sys.modules.copy() if namespace(name).get("__spec__") and is_own(name)]


def libraries_of(modules: Iterable[str]) -> set[str]:
    """Their installed packages, without those that every search rests on."""
    packages = {name.partition(".")[0] for name in modules} - {"__main__", "cloudpickle", *CORE_LIBRARIES}
    return {name for name in packages - sys.stdlib_module_names if namespace(name) and not is_own(name)}


def version(package: str) -> str | None:
    stated = namespace(package).get("__version__")
    return stated if isinstance(stated, str) else _installed_version(package)


@cache
def _installed_version(package: str) -> str | None:
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return None


def by_name(module: str, qualified: str) -> Any:
    """What a loaded module holds under a dotted name, or None."""
    first, *others = qualified.split(".")
    found = namespace(module).get(first)
    for name in others:
        found = vars(found).get(name) if isinstance(found, type) else None
    return found
