"""Compares what a derived model returns with what a plainly fitted one does."""

from typing import Any

import numpy as np
from scipy import sparse

# Relative to the largest value. Rounding stays far below these, and a wrong model far above.
_TOLERANCE = 1e-6
_SINGLE_PRECISION_TOLERANCE = 1e-4


def outputs_agree(derived: Any, plain: Any) -> bool:
    """Whether two outputs have the same layout and labels, and the same numbers but for rounding."""
    if isinstance(plain, list | tuple) and len(plain) and not np.isscalar(plain[0]):
        return len(derived) == len(plain) and all(map(outputs_agree, derived, plain))
    if sparse.issparse(plain) or sparse.issparse(derived):
        if not (sparse.issparse(plain) and sparse.issparse(derived)) or derived.shape != plain.shape:
            return False
        cells = (derived.astype(bool) + plain.astype(bool)).nonzero()
        return not len(cells[0]) or _arrays_agree(derived.tocsr()[cells], plain.tocsr()[cells])
    if hasattr(plain, "columns"):
        same_names = list(getattr(derived, "columns", ())) == list(plain.columns)
        return same_names and all(_arrays_agree(derived[name], plain[name]) for name in plain.columns)
    return _arrays_agree(derived, plain)


def _arrays_agree(derived: Any, plain: Any) -> bool:
    derived, plain = np.asarray(derived), np.asarray(plain)
    if derived.shape != plain.shape:
        return False
    if plain.dtype.hasobject:  # Such as numbers beside words, from a ColumnTransformer.
        return all(map(_items_agree, derived.flat, plain.flat))
    if plain.dtype.kind != "f":
        return np.array_equal(derived, plain, equal_nan=plain.dtype.kind in "cmM")
    tolerance = _TOLERANCE if plain.dtype.itemsize >= 8 else _SINGLE_PRECISION_TOLERANCE
    scale = float(np.abs(plain[np.isfinite(plain)]).max(initial=0))
    return np.allclose(derived, plain, rtol=0, atol=tolerance * scale, equal_nan=True)


def _items_agree(derived: Any, plain: Any) -> bool:
    if isinstance(plain, float | np.floating):
        return isinstance(derived, float | np.floating) and _arrays_agree(derived, plain)
    return derived is plain or bool(np.all(derived == plain))
