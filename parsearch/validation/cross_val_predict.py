"""Out-of-fold predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.preprocessing import LabelEncoder

from parsearch._compat.sklearn import count_rows, enforce_prediction_order
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array, Fold, Outcome, ReturnOptions
from parsearch.planning.job import Job
from parsearch.runtime.inputs import checked_inputs
from parsearch.runtime.limits import check_cv
from parsearch.runtime.settings import Journal, OnResult
from parsearch.tracking.predictions import rows_tested
from parsearch.validation.cross_validate import check_arguments, checked_splits, route_metadata
from parsearch.validation.folds import run_folds


def cross_val_predict(
    estimator: Estimator,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    method: str = "predict",
    client: Any = None,
    share: bool | str = True,
    journal: Journal | None = None,
    fit_timeout: float | None = None,
    on_result: OnResult | None = None,
    progress: bool | None = None,
) -> Any:
    """Predict each row with the model that did not train on it, on Dask.

    The arguments and the result are those of :func:`sklearn.model_selection.cross_val_predict`. ``n_jobs``
    and the further keywords are as for :class:`GridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from parsearch import cross_val_predict
    >>> cross_val_predict(GaussianNB(), *load_iris(return_X_y=True), method="predict_proba").shape
    (150, 3)
    """
    settings = check_arguments("cross_val_predict", locals())
    X, y, params = checked_inputs(X, y, params or {}, client)
    cv = check_cv(cv, y, classifier=is_classifier(estimator))
    routes = route_metadata("cross_val_predict", estimator, cv, None, groups, params)
    # Columns belong to classes, and a training fold may lack some, so the classes are numbered first.
    encoded = _encode(y) if method != "predict" and y is not None else None
    job = Job(clone(estimator), X, y if encoded is None else encoded, None, routes.fit, error_score="raise")

    def require_partition(folds: Sequence[Fold]) -> None:
        if not np.array_equal(np.sort(rows_tested(folds)), np.arange(count_rows(X))):
            raise ValueError("cross_val_predict only works for partitions")

    splits = checked_splits(cv, X, y, routes)
    folded = run_folds(
        job, splits, settings, ReturnOptions(scores=False, responses=(method,)), require_partition
    )
    order = np.argsort(rows_tested(folded.folds))
    parts = [_aligned(outcome, method, encoded) for outcome in folded.outcomes]
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format=parts[0].format)[order]
    if encoded is not None and isinstance(parts[0], list):
        return [np.concatenate(output)[order] for output in zip(*parts, strict=True)]
    return np.concatenate(parts)[order]


def _encode(y: Any) -> Array:
    y = np.asarray(y)
    if y.ndim == 2:
        return np.column_stack([LabelEncoder().fit_transform(column) for column in y.T])
    return LabelEncoder().fit_transform(y) if y.ndim == 1 else y


def _aligned(outcome: Outcome, method: str, encoded: Array | None) -> Any:
    assert outcome.responses is not None
    response = outcome.responses[method]
    if encoded is None:
        return response
    if isinstance(response, list):
        return [
            enforce_prediction_order(classes, output, column.max() + 1, method)
            for classes, output, column in zip(outcome.classes, response, encoded.T, strict=True)
        ]
    n_classes = encoded.max() + 1 if encoded.ndim == 1 else encoded.shape[1]
    return enforce_prediction_order(outcome.classes, response, n_classes, method)
