"""Keys that tell, within one run, whether two pieces of work are the same."""

from hashlib import blake2b
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from parsearch._compat.estimators import cloned_settings
from parsearch.core.specs import ATOMS, is_estimator, is_native, origin, parameters


def digest(*parts: object) -> int:
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=12).digest())


class Describer:
    """Writes values as text that is equal only for values that are certain to behave alike.

    ``1``, ``1.0`` and ``True`` differ. An object that cannot be looked into equals only itself, and is
    numbered in order of appearance, so that a repeated run gets the same keys and so the same seeds.
    """

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, Any]] = {}

    def __call__(self, value: Any) -> str:
        kind = type(value)
        if kind in ATOMS or isinstance(value, np.generic):
            return repr(value)
        if kind in (list, tuple):
            return f"{kind.__name__}({','.join(map(self, value))})"
        if kind is dict:
            return "{" + ",".join(f"{self(key)}:{self(item)}" for key, item in value.items()) + "}"
        if kind is np.ndarray and not value.dtype.hasobject:
            return f"array({value.dtype},{value.shape},{blake2b(value.tobytes()).hexdigest()})"
        base, params = origin(value)
        if params:
            return f"set({self(base)},{self(dict(params))})"
        clones_plainly = getattr(kind, "__sklearn_clone__", None) in (None, BaseEstimator.__sklearn_clone__)
        if is_estimator(value) and clones_plainly:
            return self.header(value) + self(parameters(value))
        return self._identity(value)

    def header(self, estimator: Any) -> str:
        """An estimator's class, and what a clone keeps besides its parameters."""
        kind = type(estimator)
        name = kind.__qualname__ if is_native(estimator) else self._identity(kind)
        return name + "".join(map(self, cloned_settings(estimator)))

    def _identity(self, value: Any) -> str:
        # Holding the object keeps its id from being reused.
        return f"#{self._seen.setdefault(id(value), (len(self._seen), value))[0]}"
