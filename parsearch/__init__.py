"""Tune and evaluate scikit-learn models on Dask: the same numbers, sooner.

Names load on first use, so that the command line starts at once.
"""

import ast
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from parsearch._compat.moved import MovedModules
from parsearch.core.imports import without_collections

__version__ = "0.2.0"

_HOMES = {
    name.name: statement.module
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for name in statement.names
    if name.asname
}

__all__ = list(_HOMES)

sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> Any:
    home = _home(name)
    with without_collections():
        globals()[name] = getattr(import_module(home), name)
    return globals()[name]


def _home(name: str) -> str:
    if name in _HOMES:
        return _HOMES[name]
    # An import line that names a search often names a splitter too, which is then scikit-learn's own.
    # Python also asks here for subpackages, which must not wait for scikit-learn to load.
    foreign = name.isidentifier() and not name.startswith("_") and find_spec(f"parsearch.{name}") is None
    if foreign and name in import_module("sklearn.model_selection").__all__:
        return "sklearn.model_selection"
    raise AttributeError(f"module 'parsearch' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
