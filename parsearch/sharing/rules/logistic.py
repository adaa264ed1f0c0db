"""Logistic regression with L-BFGS: scikit-learn's arithmetic, without the checks around each step of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse
from sklearn.linear_model import LogisticRegression, _logistic
from sklearn.utils import check_array, check_consistent_length, column_or_1d, compute_class_weight
from sklearn.utils.extmath import squared_norm
from sklearn.utils.multiclass import check_classification_targets

from parsearch._compat.sklearn import VERSION
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import fresh
from parsearch.sharing.rule import Training
from parsearch.sharing.rules.linear import ConvertedOnce

#: The releases whose arithmetic this repeats to the last bit. Rounding would grow with each iteration.
_VERSIONS = ((1, 9), (1, 10))
_UNSET = "deprecated"


class _Targets(NamedTuple):
    classes: Array
    codes: Array
    weights: Array | None


@dataclass(frozen=True)
class LogisticSolver(ConvertedOnce):
    def applies(self, estimator: UntypedEstimator) -> bool:
        penalty = getattr(estimator, "penalty", _UNSET)
        ridge = not estimator.l1_ratio if penalty == _UNSET else penalty in ("l2", None)
        one_strength = estimator.C == _UNSET or getattr(estimator, "alpha", 1.0) == 1.0
        primal = estimator.dual in (False, _UNSET)
        return (
            estimator.solver in ("lbfgs", "auto")
            and ridge
            and one_strength
            and primal
            and not estimator.verbose
        )

    def fit_one(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        began, converted = perf_counter(), self.converted(spec, training)
        X = converted.rows if converted else training.remember("checked", lambda: _checked(training.X))
        if X is None or X.dtype != np.float64 or not set(training.params) <= {"sample_weight"}:
            return super().fit_one(spec, training)
        key = ("logistic targets", training.describe(spec.class_weight))
        targets = training.remember(key, lambda: _targets(X, spec.class_weight, training))
        training.begin()
        return self.for_rows(_solve(fresh(spec), X, targets), converted, training), perf_counter() - began

    def cut_down(
        self, variants: Sequence[UntypedEstimator], training: Training
    ) -> Sequence[UntypedEstimator]:
        return self.shortened(variants)


def _checked(X: Any) -> Any:
    if type(X) is not np.ndarray and not sparse.issparse(X):
        return None
    return check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], order="C")


def _targets(X: Any, class_weight: Any, training: Training) -> _Targets:
    y = column_or_1d(check_array(training.y, ensure_2d=False, dtype=None), warn=True)
    check_consistent_length(X, y)
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("There is only one class.")
    weights = training.params.get("sample_weight")
    if weights is not None or class_weight is not None:
        weights = _logistic._check_sample_weight(weights, X, dtype=X.dtype, copy=True)
    if class_weight is not None:
        weights *= compute_class_weight(class_weight, classes=classes, y=y, sample_weight=weights)[codes]
    return _Targets(classes, codes.astype(np.float64), weights)


def _solve(model: UntypedEstimator, X: Any, targets: _Targets) -> UntypedEstimator:
    (n_rows, n_features), (classes, codes, weights) = X.shape, targets
    binary, has_intercept, transposed = len(classes) == 2, model.fit_intercept, X.T
    loss = _logistic.HalfBinomialLoss() if binary else _logistic.HalfMultinomialLoss(n_classes=len(classes))
    total = n_rows if weights is None else float(weights.sum())
    C = np.inf if getattr(model, "penalty", _UNSET) is None else model.C
    strength = model.alpha / total if C == _UNSET else 1.0 / (C * total)
    shape = (n_features + has_intercept,) if binary else (len(classes), n_features + has_intercept)

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        coefficients = flat.reshape(shape, order="F")
        slopes = coefficients[..., :n_features]
        raw = X @ slopes.T
        raw += coefficients[..., -1] if has_intercept else 0.0
        losses, by_row = loss.loss_gradient(codes, raw, weights)
        by_row /= total
        gradient = np.empty(shape, order="F")
        gradient[..., :n_features] = (transposed @ by_row if binary else by_row.T @ X) + strength * slopes
        if has_intercept:
            gradient[..., -1] = by_row.sum(axis=0)
        penalty = 0.5 * strength * (slopes @ slopes if binary else squared_norm(slopes))
        return float(losses.sum() / total) + float(penalty), gradient.ravel(order="F")

    options = {"maxiter": model.max_iter, "maxls": 50, "gtol": model.tol, "ftol": 64 * np.finfo(float).eps}
    result = optimize.minimize(
        loss_and_gradient, np.zeros(np.prod(shape)), method="L-BFGS-B", jac=True, options=options
    )
    advice = _logistic._LOGISTIC_SOLVER_CONVERGENCE_MSG
    model.n_iter_ = np.array(
        [_logistic._check_optimize_result("lbfgs", result, model.max_iter, advice)], np.int32
    )
    found = np.atleast_2d(result.x.reshape(shape, order="F"))
    if VERSION >= (1, 10):
        model.solver_ = "lbfgs"
        if has_intercept and not binary:
            found[:, -1] -= found[:, -1].mean()
    model.coef_ = found[:, :n_features]
    model.intercept_ = found[:, -1] if has_intercept else np.zeros(len(found))
    model.classes_, model.n_features_in_ = classes, n_features
    return model


RULES = {LogisticRegression: (LogisticSolver("C"),)} if VERSION in _VERSIONS else {}
