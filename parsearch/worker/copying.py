"""Copies of fitted models, for custom scorers, which may change what they are given."""

import copy
import io
import pickle
from typing import TypeVar

import numpy as np

from parsearch.core.records import Array

T = TypeVar("T")


def copy_fitted(fitted: T, only_scikit_learn: bool) -> T:
    """scikit-learn's own models are pickled, which is several times quicker than ``deepcopy``.

    Their strided arrays, such as PCA's components, are shared: a compact copy would round differently.
    """
    if not only_scikit_learn:
        return copy.deepcopy(fitted)
    file, strided = io.BytesIO(), list[Array]()

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            if type(value) is not np.ndarray or value.flags.forc:
                return None
            strided.append(value)
            return len(strided) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> Array:
            return strided[position]

    Pickler(file, pickle.HIGHEST_PROTOCOL).dump(fitted)
    file.seek(0)
    return Unpickler(file).load()
