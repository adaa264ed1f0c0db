"""Bagging's members that take text or a data frame as it is, and members that vote.

scikit-learn's bagging still draws the samples and combines the answers. It works on row numbers, and each
member is wrapped so that it looks up those rows.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import process_routing

from parsearch._compat.ensembles import encode_target, member_template, new_members
from parsearch._compat.sklearn import count_rows, slice_parameters, take
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import replaced

_PREDICTION_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def is_text(X: Any) -> bool:
    """Whether each row is one document, or one dict."""
    flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return flat and isinstance(next(iter(X), None), str | bytes | Mapping)


def row_numbers(X: Any) -> Array:
    """An array of X's shape that takes no memory for its columns."""
    rows = np.arange(count_rows(X))[:, np.newaxis]
    return np.broadcast_to(rows, (len(rows), X.shape[1] if is_frame(X) else 1))


def _select(X: Any, rows: Array, features: Array) -> Any:
    X = take(X, rows)
    return (
        X if not is_frame(X) or np.array_equal(features, np.arange(X.shape[1])) else take(X, features, axis=1)
    )


class _NoOpEstimator(BaseEstimator):
    """A member that learns nothing, so that bagging's ``fit`` only draws the samples."""

    def fit(self, X: Any, y: Any) -> Self:
        return self

    def predict(self, X: Any) -> Any:
        raise NotImplementedError


def fit_on_raw_rows(model: UntypedEstimator, X: Any, y: Any, params: Mapping[str, Any]) -> UntypedEstimator:
    params = dict(params)
    weights = params.pop("sample_weight", None)
    routed = process_routing(model, "fit", **params).estimator.fit if params else {}
    drawn = replaced(model, estimator=_NoOpEstimator(), n_jobs=1).fit(
        row_numbers(X), y, sample_weight=weights
    )
    drawn.estimator_, drawn._raw, y = member_template(model), True, encode_target(drawn, np.asarray(y))
    drawn.estimators_ = []
    for member, features, rows in new_members(drawn):
        member.fit(_select(X, rows, features), y[rows], **slice_parameters(X, routed, rows))
    if is_frame(X) and all(isinstance(name, str) for name in X.columns):
        drawn.feature_names_in_ = np.array(X.columns, dtype=object)
    return drawn


class MemberAdapter:
    """Given a ``table``, the member takes row numbers. With ``votes``, probabilities are 0 or 1."""

    def __init__(
        self, member: UntypedEstimator, table: Any, features: Array, n_classes: int, votes: bool
    ) -> None:
        self.classes_ = np.arange(n_classes)
        self._member = member
        self._table = table
        self._features = features
        self._votes = votes

    def __getattr__(self, method: str) -> Any:
        one_hot = (
            method == "predict_proba"
            and len(self.classes_)
            and (self._votes or not hasattr(self._member, method))
        )
        if method not in _PREDICTION_METHODS:
            raise AttributeError(method)
        own = getattr(self._member, "predict" if one_hot else method)

        def respond(X: Any, **params: Any) -> Any:
            if not X.shape[0]:  # A sample may leave no row out of its bag.
                return np.empty((0, len(self.classes_)) if len(self.classes_) else 0)
            answer = own(
                X if self._table is None else _select(self._table, X[:, 0], self._features), **params
            )
            if not method.endswith("proba"):
                return answer
            full = np.full((len(answer), len(self.classes_)), 0.0 if method == "predict_proba" else -np.inf)
            if one_hot:
                full[np.arange(len(answer)), np.ravel(answer)] = 1
            else:
                full[:, self._member.classes_] = answer  # Its sample may have lacked some classes.
            return full

        return respond
