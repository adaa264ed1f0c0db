"""A fold's rows, and how they are handed to code that might write to them."""

import copy
import gc
import pickle
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import sparse

from parsearch._compat.sklearn import count_rows, slice_parameters, split_rows, take
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array, Fold
from parsearch.core.specs import ATOMS
from parsearch.planning.job import Job

_MIN_BYTES_TO_VIEW = 2**20


class Rows(NamedTuple):
    X: Any
    y: Any
    score_params: Mapping[str, Any]


class FoldRows(NamedTuple):
    train: Rows
    #: None when the fold trains on every row.
    test: Rows | None
    fit_params: Mapping[str, Any]

    def without_X(self) -> "FoldRows":
        return FoldRows(
            self.train._replace(X=None), self.test and self.test._replace(X=None), self.fit_params
        )


def split(
    job: Job, fold: Fold | None, estimator: Estimator | None = None, with_X: bool = True, views: bool = False
) -> FoldRows:
    """New copies of a fold's rows, sliced as scikit-learn slices them. Without a fold, the job's own data.

    The ``estimator`` is needed if it may take pairwise input. With ``views``, a run of a large array's rows
    is read-only instead of copied.
    """
    if fold is None or (fold.train is None and not len(fold.test) and job.scorer is None):
        return FoldRows(Rows(job.X, job.y, job.score_params), None, job.fit_params)
    train = fold.train_rows(count_rows(job.X))

    def sliced(params: Mapping[str, Any], indices: Array) -> Mapping[str, Any]:
        return slice_parameters(job.X, params, indices) if params else {}

    def rows(indices: Array, columns: Array | None) -> Rows:
        if estimator is None:
            X, y = _take(job.X, indices, views) if with_X else None, _take(job.y, indices)
        else:
            X, y = split_rows(estimator, job.X, job.y, indices, columns)
        return Rows(X, y, sliced(job.score_params, indices))

    return FoldRows(rows(train, None), rows(fold.test, train), sliced(job.fit_params, train))


def _take(data: Any, indices: Array, views: bool = False) -> Any:
    if type(data) is not np.ndarray or not data.flags.c_contiguous or indices.dtype.kind != "i":
        return None if data is None else take(data, indices)
    if views and data.nbytes >= _MIN_BYTES_TO_VIEW and len(indices):
        start, stop = indices[0], indices[-1] + 1
        if 0 <= start == stop - len(indices) and stop <= len(data) and (np.diff(indices) == 1).all():
            return _read_only(data[start:stop])
    return data.take(indices, axis=0)  # Several times quicker than indexing, for short rows.


def _read_only(data: Array) -> Array:
    view = data.view() if data.flags.writeable else data
    view.flags.writeable = False
    return view


def is_read_only(data: Any) -> bool:
    return isinstance(data, np.ndarray) and not data.flags.writeable


def protect_from_writes(data: Any, read_only: bool) -> Any:
    """Shared data in a form whose changes no other fit will see."""
    if sparse.issparse(data):  # Even scikit-learn sorts their indices in place.
        return data.copy()
    if isinstance(data, dict):
        return {name: protect_from_writes(value, read_only) for name, value in data.items()}
    if read_only and isinstance(data, np.ndarray):
        return _read_only(data)
    if read_only or not hasattr(data, "__len__"):
        return data
    if type(data) is list and _are_atoms(data):
        return list(data)
    if _is_token_lists(data):
        return _copy_lists(data)
    if type(data) is list or (isinstance(data, np.ndarray) and data.dtype.hasobject):
        with suppress(Exception):  # Several times quicker than deepcopy, where it works.
            return pickle.loads(pickle.dumps(data))
    return copy.deepcopy(data)


def _copy_lists(lists: list[list[Any]]) -> list[list[Any]]:
    """Pauses the garbage collector, which so many new lists would keep busy for nine tenths of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return list(map(list.copy, lists))
    finally:
        if collecting:
            gc.enable()


def _are_atoms(items: Iterable[Any]) -> bool:
    return all(issubclass(kind, ATOMS) for kind in set(map(type, items)))


def _is_token_lists(data: Any) -> bool:
    return type(data) is list and set(map(type, data)) == {list} and _are_atoms(chain.from_iterable(data))


class WritesToInput(Exception):
    """scikit-learn would go on to use the overwritten rows, and only a whole fit repeats that."""


def require_equal(original: Any, protected: Any) -> None:
    if protected is None or protected is original:
        return
    if sparse.issparse(original):
        same = not (original != protected).nnz
    elif hasattr(original, "equals"):  # A frame's pickle changes with its internal layout.
        same = original.equals(protected)
    elif isinstance(original, np.ndarray):
        same = original.shape == protected.shape and bool(
            ((original == protected) | (original != original)).all()
        )
    elif type(original) is list and (_are_atoms(original) or _is_token_lists(original)):
        same = original == protected
    else:
        same = joblib.hash(original) == joblib.hash(protected)
    if not same:
        raise WritesToInput
