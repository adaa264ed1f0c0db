"""Digests that are equal across processes, and only for values that behave alike.

Data counts by content. Installed libraries count by name and release, with those that they depend on. The
user's own classes and functions count by their bytecode and by everything that it refers to or could look up,
so an edit shows but a moved line does not.
"""

import ast
import copyreg
import functools
import gc
import hashlib
import io
import random
import sys
import threading
import types
import weakref
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from parsearch._compat.classes import ABC_STATE
from parsearch.core.records import Array
from parsearch.core.remote import RemoteData
from parsearch.journal.fingerprint_code import (
    imported_modules,
    loaded_globals,
    passed_names,
    used_attributes,
    used_names,
)
from parsearch.journal.fingerprint_libraries import full_release
from parsearch.journal.fingerprint_names import DynamicNames, constants, module_file, parsed

_ATOMS = frozenset({type(None), type(...), bool, int, float, complex, str, bytes, range})
_STATELESS = (type(threading.Lock()), type(threading.RLock()), threading.local)
_GLOBAL_GENERATORS = [getattr(draw, "__self__", None) for draw in (np.random.rand, random.random)]
_CACHED_FUNCTION = type(functools.cache(int))
_CHUNK_BYTES = 2**22
# Python fills these in by itself, some of them only once a class has been copied or inspected.
_BOOKKEEPING = frozenset(
    {"__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__", "__firstlineno__", ABC_STATE}
    | {"__annotations__", "__annotate_func__", "__annotations_cache__", "__static_attributes__"}
)
_LOOKS_UP_GLOBALS = frozenset({"globals", "eval", "exec"})
_IMPORTS_BY_NAME = frozenset({"import_module", "__import__", "resolve_name", "locate"})


class Opaque(TypeError):
    """A value cannot be looked into, so nothing proves that it is the same next time."""


def fingerprint(value: Any, known: DynamicNames | None = None, found: DynamicNames | None = None) -> str:
    """32 hexadecimal digits. Raises `Opaque` for a value that has no lasting identity.

    One value may name what another looks up. What this one reaches is added to ``found``, which can be given
    as ``known`` for the values that are used with it.
    """
    try:
        dynamic = DynamicNames()
        walk = _Walk({}, dynamic)
        walk.of(value)
        if dynamic and known:
            dynamic.include(known)
        digest = walk.with_lookups()
        if found is not None:
            found.include(dynamic)
        return digest
    except Opaque:
        raise
    except Exception as error:  # Any object may raise anything when it is asked for its state.
        raise Opaque(f"{type(error).__name__}: {error}") from error


class _Walk:
    def __init__(self, seen: dict[int, tuple[int, Any]], dynamic: DynamicNames) -> None:
        self._hash = hashlib.sha256()
        self._dynamic = dynamic
        self._seen = seen

    def of(self, value: Any) -> str:
        self._add(value)
        return self._hash.hexdigest()[:32]

    def with_lookups(self) -> str:
        """Add what could be looked up by name, and then whatever that could look up."""
        dynamic, size = self._dynamic, 0
        done: set[tuple[str, str | None]] = set()
        while True:
            for module, scope in sorted(dynamic.namespaces.items()):
                for name in (None, *dynamic.named(module)):
                    if (module, name) not in done:
                        done.add((module, name))
                        self._text(name, self._guess(scope[name]) if name else self._outline(module, scope))
            if size == len(done):
                break
            size = len(done)
        for name in dynamic.module_names() if dynamic.imports else ():
            if file := module_file(name):
                self._text(name, full_release(name) or ast.dump(parsed(file)))
        return self._hash.hexdigest()[:32]

    def _guess(self, value: Any) -> str | None:
        """A value that may never be used must not keep a search from resuming."""
        try:
            return _Walk(dict(self._seen), self._dynamic).of(value)
        except Exception:
            return None

    def _outline(self, module: str, scope: Mapping[str, Any]) -> str:
        """A namespace's code and constants. A script's other lines hold the search, which may be widened."""
        source = parsed(scope.get("__file__"))
        codes = {name: found for name, value in sorted(scope.items()) if (found := _own_code(value))}
        used = {name for found in codes.values() for code in found for name in used_names(code)}
        fixed = {name: scope.get(name) for name in constants(source) if module != "__main__" or name in used}
        text = None if module == "__main__" else ast.dump(source)
        return _Walk({}, DynamicNames()).of([text, codes, fixed])

    def _text(self, *parts: object) -> None:
        self._hash.update(repr(parts).encode())

    def _all(self, label: str, values: Iterable[Any]) -> None:
        items = list(values)
        if _ATOMS.issuperset(map(type, items)):
            self._text(label, items)
            self._dynamic.notice(items if label != "objects" else [])
            return
        self._text(label, len(items))
        for item in items:
            self._add(item)

    def _add(self, value: Any) -> None:
        kind = type(value)
        if kind in _ATOMS:
            self._text(value)
            self._dynamic.notice([value])
        elif kind in (list, tuple):
            self._all(kind.__name__, value)
        elif kind in (dict, types.MappingProxyType):
            self._all("dict", (*value, *value.values()))
        elif kind in (set, frozenset):
            self._all("set", sorted(_Walk(dict(self._seen), self._dynamic).of(item) for item in value))
        elif isinstance(value, np.dtype):
            self._text(repr(value))
        elif kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            self._array(np.asarray(value))
        elif id(value) in self._seen:
            self._text("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = (len(self._seen), value)  # Holding it keeps its id from being reused.
            if not self._data(value) and not self._code(value):
                self._object(value)

    def _array(self, array: Array) -> None:
        self._text("array", repr(array.dtype), array.shape)
        if array.dtype.names:  # The padding between fields holds anything.
            self._all("fields", (array[name] for name in array.dtype.names))
        elif array.dtype.hasobject:
            self._all("objects", array.ravel().tolist())
        elif array.size:
            rows = np.atleast_1d(array)
            step = max(_CHUNK_BYTES * len(rows) // max(rows.nbytes, 1), 1)
            for start in range(0, len(rows), step):
                self._hash.update(rows[start : start + step].tobytes())

    def _data(self, value: Any) -> bool:
        """Containers whose pickles depend on how they were built, and not only on what they hold."""
        kind = type(value)
        library, parts = kind.__module__.partition(".")[0], None
        if isinstance(value, RemoteData):
            self._text("remote", value.fingerprint)
            return True
        if sparse.issparse(value):
            entries = value.tocoo()
            parts = [value.shape, *entries.coords, entries.data]
        elif library == "pandas" and kind.__name__ == "DataFrame":
            parts = [value.columns, value.index, *(column.array for _, column in value.items())]
        elif library == "pandas" and kind.__name__ == "Series":
            parts = [value.name, value.index, value.array]
        elif library == "pandas" and kind.__name__ == "Categorical":
            parts = [value.categories, value.ordered, value.codes]
        elif library == "pandas" and kind.__name__ == "CategoricalIndex":
            parts = [value.name, value.array]
        elif library == "pandas" and kind.__name__.endswith(("Array", "Index")):
            exact = isinstance(getattr(value.dtype, "numpy_dtype", value.dtype), np.dtype)
            exact = exact and (hasattr(value, "names") or not value.isna().any())
            parts = [str(value.dtype), list(getattr(value, "names", ()))]
            parts.append(np.asarray(value) if exact else value.to_numpy(dtype=object))
            if str(value.dtype).startswith("dictionary<"):
                encoded = getattr(value, "array", value).__arrow_array__()
                parts.append(encoded.combine_chunks().dictionary.to_pylist())
        elif library == "polars" and kind.__name__ == "DataFrame":
            parts = value.get_columns()
        elif library == "polars" and kind.__name__ == "Series":
            plain = value.dtype.is_numeric() and not value.null_count()
            parts = [value.name, str(value.dtype), value.to_numpy() if plain else value.to_list()]
            parts += _category_order(value)
        if parts is not None:
            self._all("data", [kind, *parts])
        return parts is not None

    def _code(self, value: Any) -> bool:
        if isinstance(value, types.ModuleType):
            self._module(value, [], {value.__name__.rpartition(".")[2]})
        elif isinstance(value, type | types.FunctionType) and (release := _published(value)):
            self._text(value.__module__, value.__qualname__, release)
        elif isinstance(value, type):
            # scikit-learn derives set_*_request from the signatures, and a trip to a worker may add one.
            own = (name for name, member in vars(value).items() if type(member).__name__ != "RequestMethod")
            names = sorted(set(own) - _BOOKKEEPING)
            self._all(value.__name__, [*value.__bases__, {name: vars(value)[name] for name in names}])
        elif isinstance(value, types.FunctionType):
            self._function(value)
        elif isinstance(value, types.CodeType):
            counts = (value.co_argcount, value.co_kwonlyargcount, value.co_flags)
            self._text(value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, counts)
            self._add(value.co_consts)
        elif isinstance(value, types.MethodType):
            self._all("method", [value.__func__, value.__self__])
        elif isinstance(value, property):
            self._all("property", [value.fget, value.fset])
        elif isinstance(value, functools.cached_property):
            self._all("cached", [value.func])
        elif isinstance(value, staticmethod | classmethod) or _is_accelerated(value):
            self._all(type(value).__name__, [value.__wrapped__, getattr(value, "targetoptions", None)])
        elif isinstance(value, np.ufunc) and value.__name__.endswith("(vectorized)"):
            # Nothing else leads to the function that was given to frompyfunc.
            self._all("ufunc", filter(callable, gc.get_referents(value)))
        else:
            return False
        return True

    def _function(self, function: types.FunctionType) -> None:
        code, scope = function.__code__, function.__globals__
        cells = [
            None if cell == types.CellType() else cell.cell_contents for cell in function.__closure__ or ()
        ]
        self._all("function", [code, function.__defaults__, function.__kwdefaults__, vars(function)])
        home = scope.get("__name__") or "__main__"
        release, names = full_release(home), used_names(code)
        self._text(release)
        held = list(zip(code.co_freevars, cells, strict=True))
        if release is None:
            loaded = loaded_globals(code)
            held += [(name, scope[name]) for name in loaded if name in scope]
            for name in imported_modules(code, scope.get("__package__")):
                held.append((name, full_release(name) or import_module(name)))
            imports = bool(_IMPORTS_BY_NAME.intersection(names)) or {"sys", "modules"} <= set(names)
            self._dynamic.include(DynamicNames(attributes=used_attributes(code), imports=imports))
            if imports or _LOOKS_UP_GLOBALS.intersection(loaded) or {"__globals__", "f_globals"} & set(names):
                self._dynamic.namespaces[home] = scope
        for name, value in held:
            if isinstance(value, types.ModuleType):
                self._module(value, names, passed_names(code), name)
            else:
                self._add(value)

    def _module(
        self,
        module: types.ModuleType,
        names: list[str],
        passed: set[str],
        alias: str = "",
        within: tuple[str, ...] = (),
    ) -> None:
        """The members with these ``names``. If the module is among the ``passed``, any may be looked up."""
        release = full_release(module.__name__)
        self._text(module.__name__, release)
        if release or module.__name__ in within:
            return
        if passed & {alias, module.__name__.rpartition(".")[2]} or "__getattr__" in vars(module):
            self._dynamic.namespaces[module.__name__] = vars(module)
        for name in names:
            value = None if name.startswith("__") and name != "__version__" else vars(module).get(name)
            if isinstance(value, types.ModuleType):
                self._module(value, names, passed, name, (*within, module.__name__))
            else:
                self._add(value)

    def _object(self, value: Any) -> None:
        """Anything else, by what pickling would keep of it."""
        unseeded = any(value is generator for generator in _GLOBAL_GENERATORS)
        output = isinstance(value, io.IOBase) and not value.closed and not value.readable()
        if unseeded or output or value is sys.stdout or value is sys.stderr or isinstance(value, _STATELESS):
            self._text("stateless")
        elif type(value) is np.random.RandomState:  # Its pickle also holds entropy that it no longer uses.
            self._add(value.get_state(legacy=False))
        elif isinstance(value, weakref.ref):
            self._all("reference", [value()])
        else:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
            if isinstance(reduced, str):  # A compiled function or a singleton, known by its name.
                home = getattr(value, "__module__", None) or type(value).__module__
                self._text(home, reduced, full_release(home))
                if _own_code(type(value)):
                    self._all("named", [type(value), getattr(value, "__dict__", None)])
            else:
                items = [None if part is None else list(part) for part in reduced[3:5]]
                self._all("object", [type(value), *reduced[:3], *items])


def _published(value: type | types.FunctionType) -> str | None:
    """The release of the library that defines this, if its name alone says what it is."""
    home = value.__module__ or "__main__"
    release = full_release(home)
    if isinstance(value, types.FunctionType) and _is_own(value):  # It has been put in the library's place.
        return None
    if release is None or (isinstance(value, type) and home == "builtins"):
        return release
    found: Any = sys.modules.get(home)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    # Classes made by a factory carry the factory's module, and a wrapper that of the function inside it.
    compiled = isinstance(value, type) and not value.__flags__ & (1 << 9)
    return release if compiled or getattr(found, "__func__", found) is value else None


def _is_own(function: types.FunctionType) -> bool:
    return full_release(function.__globals__.get("__name__") or "__main__") is None


def _own_code(value: Any) -> list[types.CodeType]:
    """The bytecode of a function or a class of the user's, without anything that it refers to."""
    own_class = issubclass(type(value), type)
    members = vars(value).values() if own_class and not _published(value) else [value]
    inner = (each.__wrapped__ if _is_accelerated(each) else each for each in members)
    return [each.__code__ for each in inner if type(each) is types.FunctionType and _is_own(each)]


def _is_accelerated(value: Any) -> bool:
    """A function inside a cache or a compiler, whose state does not change its answers."""
    compiled = str(type(value).__module__).startswith("numba.") and hasattr(value, "__wrapped__")
    return compiled or type(value) is _CACHED_FUNCTION


def _category_order(column: Any) -> list[list[str]]:
    """Of a polars Series. Its codes count only by their order, since all columns may share one numbering."""
    kind = type(column.dtype).__name__
    if kind == "Enum":
        return [column.dtype.categories.to_list()]
    if kind == "Categorical":
        present = column.drop_nulls().unique()
        return [present.gather(present.to_physical().arg_sort()).to_list()]
    return []
