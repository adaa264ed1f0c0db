"""Class labels as small integers."""

from typing import Any

import numpy as np

from parsearch.core.records import Array


def column_of(y: Any) -> Array:
    """The target as an array, flat if it has one column."""
    values = np.asarray(y)
    return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values


def labels_of(y: Any) -> Array | None:
    """The distinct labels in order, or None unless there is one label for each row."""
    try:
        values = column_of(y)
        if values.ndim != 1:
            return None
        if values.dtype.hasobject:  # NumPy would sort every row, a Python comparison at a time.
            values = np.fromiter(set(values), dtype=object)
        return np.unique(values)
    except (TypeError, ValueError):  # Ragged rows, or values that cannot be ordered.
        return None


def code_type(labels: Array) -> np.dtype[Any]:
    return np.min_scalar_type(len(labels))


def encode(values: Any, labels: Array) -> Array:
    """The position of each value in ``labels``."""
    values = column_of(values)
    codes = labels.searchsorted(values)
    unknown = labels.take(codes, mode="clip") != values
    if unknown.any():
        raise ValueError(f"{values[unknown].tolist()[0]!r} is not a label of y.")
    return codes
