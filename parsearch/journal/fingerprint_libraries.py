"""What identifies an installed library together with the libraries that it runs on."""

import hashlib
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from parsearch.journal.fingerprint_code import installed_places, library_release

_ANY_IMPORT = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)
_TOP_IMPORT = re.compile(rb"^(?:from|import)[ \t]+(\w+)", re.MULTILINE)
_RECORDED = re.compile(r"^(\w+)(?:/|\.py,|\.[\w.-]*so,)", re.MULTILINE)


def full_release(module: str) -> str | None:
    """Like `library_release`, but it also changes with any library that this one depends on."""
    release, package = library_release(module), module.partition(".")[0]
    if release is None or not installed_places(package):
        return release
    return f"{release}+{_dependencies(package)}"


@cache
def _dependencies(root: str) -> str:
    found: dict[str, str | None] = {}
    versions: set[str] = set()
    waiting = [root]
    while waiting:
        package = waiting.pop()
        if package not in found and (release := library_release(package)):
            found[package] = release
            for place in map(Path, installed_places(package)):
                declared = _declared(place)
                versions.update(declared)
                waiting += [name for names in declared.values() for name in names]
                trusted = declared or (package != root and _metadata(place))
                waiting += _imported(place, thoroughly=not trusted)
    return hashlib.sha256(repr((sorted(found.items()), sorted(versions))).encode()).hexdigest()[:16]


def _metadata(place: Path) -> list[Path]:
    return list(place.parent.glob(f"{place.stem}[-_]*.dist-info"))


def _declared(place: Path) -> dict[str, set[str]]:
    """The packages of each installed distribution that this one requires, by its name and version."""
    from importlib import metadata

    found = {}
    for folder in _metadata(place):
        for requirement in metadata.Distribution.at(folder).requires or ():
            if re.search(r";.*\bextra\b", requirement):
                continue
            name = re.split(r"[^\w.-]", requirement)[0]
            with suppress(metadata.PackageNotFoundError):  # It is for another platform.
                needed = metadata.distribution(name)
                packages = set(_RECORDED.findall(needed.read_text("RECORD") or "")) - {"__pycache__"}
                found[f"{name} {needed.version}"] = packages
    return found


def _imported(place: Path, thoroughly: bool) -> set[str]:
    """Unless ``thoroughly``, without subpackages and late imports, where the optional libraries are."""
    files = place.glob("**/*.py" if thoroughly else "*.py") if place.is_dir() else [place]
    pattern = _ANY_IMPORT if thoroughly else _TOP_IMPORT
    return {
        name.decode()
        for file in files
        if not {"tests", "testing", "conftest.py"} & set(file.relative_to(place.parent).parts)
        for name in pattern.findall(file.read_bytes())
    }
