"""The data that users pass, made ready for splitting."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length, indexable

from parsearch.core.remote import RemoteData


def checked_inputs(X: Any, y: Any, params: Mapping[str, Any], client: Any) -> tuple[Any, Any, dict[str, Any]]:
    """Indexable data of equal lengths. X may also be a reference to data that only the workers hold."""
    if any(hasattr(type(value), "__dask_graph__") for value in (X, y, *params.values())):
        from parsearch.executors.dask.collections import resolve

        X, y, params = resolve(X, y, params, client)
    if isinstance(X, RemoteData):
        check_consistent_length(splittable(X), y)
        return X, indexable(y)[0], dict(params)
    X, y = indexable(X, y)
    return X, y, dict(params)


def splittable(X: Any) -> Any:
    """What a splitter is shown of X."""
    return np.empty((len(X), 0)) if isinstance(X, RemoteData) else X
