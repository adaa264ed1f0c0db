"""Predictions and scikit-learn's own fitted models as JSON values.

Unlike a pickle, a value cannot name a function to call: reading builds only the types that are listed here.
"""

import base64
import io
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from parsearch.core.specs import is_native

PLAIN = (type(None), bool, int, float, str)
_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple}
_MAPPINGS: dict[str, Any] = {"dict": dict, "Bunch": Bunch}
_SPARSE = ("csr_matrix", "csr_array", "csc_matrix", "csc_array")
_TREE = "sklearn.tree._tree:Tree"


class Unstorable(TypeError):
    """Only a pickle could hold this value."""


def encode(value: Any) -> Any:
    kind = type(value)
    name = kind.__name__
    if kind in PLAIN:
        return value
    if kind is _SEQUENCES.get(name):
        return [name, *map(encode, value)]
    if kind is _MAPPINGS.get(name):
        return [name, *([encode(key), encode(item)] for key, item in value.items())]
    if kind is np.ndarray and value.dtype == object:
        return ["objects", list(value.shape), *map(encode, value.flat)]
    if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
        file = io.BytesIO()
        np.save(file, value, allow_pickle=False)
        return ["array" if kind is np.ndarray else "scalar", base64.b64encode(file.getvalue()).decode()]
    if name in _SPARSE and kind is getattr(sparse, name):
        return [name, encode((value.data, value.indices, value.indptr)), encode(value.shape)]
    if kind is np.random.RandomState:
        return [name, encode(value.get_state())]
    path = f"{kind.__module__}:{kind.__qualname__}"
    if path == _TREE:
        return ["tree", *map(encode, value.__reduce__()[1:])]
    if is_native(value):
        return ["estimator", path, encode(value.__getstate__())]
    raise Unstorable(path)


def decode(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    name, *parts = value
    if name in _SEQUENCES:
        return _SEQUENCES[name](map(decode, parts))
    if name in _MAPPINGS:
        mapping = _MAPPINGS[name]()
        mapping.update((decode(key), decode(item)) for key, item in parts)
        return mapping
    if name == "objects":
        return np.fromiter(map(decode, parts[1:]), object).reshape(parts[0])
    if name in ("array", "scalar"):
        array = np.load(io.BytesIO(base64.b64decode(parts[0])), allow_pickle=False)
        return array if name == "array" else array[()]
    if name in _SPARSE:
        return getattr(sparse, name)(*map(decode, parts))
    if name == "RandomState":
        generator = np.random.RandomState(0)
        generator.set_state(decode(parts[0]))
        return generator
    built = _class(_TREE)(*decode(parts[0])) if name == "tree" else object.__new__(_class(parts[0]))
    if name != "tree" and not is_native(built):
        raise Unstorable(parts[0])
    built.__setstate__(decode(parts[1]))
    return built


def _class(path: str) -> Any:
    module, _, name = path.partition(":")
    if not module.startswith("sklearn."):
        raise Unstorable(path)
    return getattr(import_module(module), name)
