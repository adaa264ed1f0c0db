"""Rough sizes of the data that is cached or passed between processes."""

from typing import Any

import numpy as np
from scipy import sparse

_PER_OBJECT = 100


def size_of(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.size * _PER_OBJECT if value.dtype.hasobject else value.nbytes
    if sparse.issparse(value):
        return value.nnz * (value.dtype.itemsize + 8)
    if isinstance(value, tuple):
        return sum(map(size_of, value))
    if isinstance(value, list | dict):
        return len(value) * _PER_OBJECT
    shape = getattr(value, "shape", None)
    if isinstance(shape, tuple):  # A data frame or a series.
        return 8 * int(np.prod(shape))
    return getattr(value, "nbytes", _PER_OBJECT)
