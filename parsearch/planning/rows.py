"""A fold's rows, and how they are handed to code that might write to them."""

import copy
import pickle
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from parsearch.core.records import Estimator, Fold
from parsearch.core.sklearn_private import count_rows, slice_parameters, split_rows
from parsearch.planning.job import Job

_NOT_PAIRWISE = BaseEstimator()


class Rows(NamedTuple):
    X: Any
    y: Any
    score_params: Mapping[str, Any]


class Split(NamedTuple):
    train: Rows
    #: None when the fold trains on every row.
    test: Rows | None
    fit_params: Mapping[str, Any]


def split(job: Job, fold: Fold | None, estimator: Estimator = _NOT_PAIRWISE, with_X: bool = True) -> Split:
    """New copies of a fold's rows, sliced as scikit-learn slices them. Without a fold, the job's own data."""
    if fold is None or (fold.train is None and not len(fold.test) and job.scorer is None):
        return Split(Rows(job.X, job.y, job.score_params), None, job.fit_params)
    train = fold.train_rows(count_rows(job.X))

    def rows(indices: Any, columns: Any) -> Rows:
        if with_X:
            X, y = split_rows(estimator, job.X, job.y, indices, columns)
        else:
            X, y = None, None if job.y is None else split_rows(estimator, job.y, None, indices)[0]
        return Rows(X, y, slice_parameters(job.X, job.score_params, indices))

    return Split(rows(train, None), rows(fold.test, train), slice_parameters(job.X, job.fit_params, train))


def lend(data: Any, harmless: bool) -> Any:
    """Shared data in a form that the borrower cannot spoil for others."""
    if sparse.issparse(data):  # Even scikit-learn sorts their indices in place.
        return data.copy()
    if isinstance(data, dict):
        return {name: lend(value, harmless) for name, value in data.items()}
    if harmless and isinstance(data, np.ndarray):
        view = data.view()
        view.flags.writeable = False
        return view
    if harmless or not hasattr(data, "__len__"):
        return data
    if type(data) is list and all(type(item) is str for item in data):
        return list(data)
    if type(data) is list or (isinstance(data, np.ndarray) and data.dtype.hasobject):
        with suppress(Exception):  # Several times quicker than deepcopy, where it works.
            return pickle.loads(pickle.dumps(data))
    return copy.deepcopy(data)


class WritesToInput(Exception):
    """scikit-learn would go on to use the overwritten rows, and only a whole fit repeats that."""


def require_equal(original: Any, lent: Any) -> None:
    if lent is None or lent is original:
        return
    if sparse.issparse(original):
        same = not (original != lent).nnz
    elif hasattr(original, "equals"):  # A frame's pickle changes with its internal layout.
        same = original.equals(lent)
    elif isinstance(original, np.ndarray):
        same = original.shape == lent.shape and bool(((original == lent) | (original != original)).all())
    else:
        same = joblib.hash(original) == joblib.hash(lent)
    if not same:
        raise WritesToInput
