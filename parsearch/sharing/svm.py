"""Support vector machines: one matrix of products for all kernels, and one kernel for every ``C``."""

from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.svm import SVC, SVR, NuSVC, NuSVR
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from parsearch.core.records import Array, Estimator
from parsearch.core.specs import replaced
from parsearch.sharing.rule import SharingRule, Training, Variant, per_input, stand_in

# Below these sizes libsvm's own kernel costs less than checking a matrix.
_FEWEST_ROWS = 200
_FEWEST_FEATURES_ALONE = 30


class SharedKernel(SharingRule):
    sequential = ("C", "nu", "epsilon", "class_weight", "tol")
    outputs_only = True

    def applies(self, estimator: Estimator) -> bool:
        return isinstance(estimator.kernel, str) and estimator.kernel != "precomputed"

    def fit(self, variants: Sequence[Estimator], training: Training) -> Iterator[Variant]:
        X, began = _checked(training.X), perf_counter()
        n_rows, n_features = X.shape
        worthwhile = n_rows >= _FEWEST_ROWS and (len(variants) > 1 or n_features >= _FEWEST_FEATURES_ALONE)
        if not worthwhile or 16 * n_rows**2 > training.memory:
            return
        # libsvm drops rows without weight, and then reads the wrong columns of a precomputed kernel.
        weights = training.params.get("sample_weight")
        if weights is not None and np.min(weights) <= 0:
            return
        spec, gamma = variants[0], _gamma(variants[0], X)
        products = training.remember("products", lambda: safe_sparse_dot(X, X.T, dense_output=True))
        kernel = _kernel(spec, gamma, products, X, X)
        del products
        kernel_seconds = perf_counter() - began

        @per_input
        def against_training(rows: Any) -> Array:
            rows = _checked(rows)
            if 8 * rows.shape[0] * n_rows > training.memory:
                raise MemoryError
            return _kernel(spec, gamma, safe_sparse_dot(rows, X.T, dense_output=True), rows, X)

        for position, variant in enumerate(variants):
            with sklearn.config_context(assume_finite=True):
                fitted, seconds = training.fit(replaced(variant, kernel="precomputed"), kernel)
            names = ("predict", "predict_proba", "predict_log_proba", "decision_function")
            methods = {
                name: _after(against_training, getattr(fitted, name))
                for name in names
                if hasattr(fitted, name)
            }
            yield Variant(position, stand_in(fitted, **methods), kernel_seconds + seconds)


def _after(first: Callable[[Any], Any], second: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda X: second(first(X))


def _checked(X: Any) -> Any:
    return check_array(X, dtype=np.float64, order="C", accept_sparse="csr", accept_large_sparse=False)


def _gamma(spec: Estimator, X: Any) -> float:
    if not isinstance(spec.gamma, str):
        return spec.gamma
    if spec.gamma == "auto":
        return 1.0 / X.shape[1]
    variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    return 1.0 / (X.shape[1] * variance) if variance else 1.0


def _kernel(spec: Estimator, gamma: float, products: Array, rows: Any, columns: Any) -> Array:
    """A new matrix, unless the kernel is linear. Only one is allocated, since they are large."""
    if spec.kernel == "linear":
        kernel = products
    elif spec.kernel == "rbf":
        kernel = -2 * products
        kernel += row_norms(rows, squared=True)[:, np.newaxis]
        kernel += row_norms(columns, squared=True)
        if rows is columns:
            np.fill_diagonal(kernel, 0)
        kernel *= -gamma
        np.exp(kernel, out=kernel)
    else:
        kernel = gamma * products
        kernel += spec.coef0
        if spec.kernel == "sigmoid":
            np.tanh(kernel, out=kernel)
        else:
            for block in np.array_split(kernel, len(kernel) // 64 + 1):
                _raise(block, spec.degree)
    if not np.isfinite(kernel.sum()):
        raise OverflowError
    return kernel


def _raise(block: Array, degree: int) -> None:
    """In place, by repeated squaring, which is what libsvm does and far quicker than a general power."""
    square = block.copy()
    block[:] = 1.0
    while degree:
        if degree % 2:
            block *= square
        square *= square
        degree //= 2


RULES = dict.fromkeys((SVC, SVR, NuSVC, NuSVR), (SharedKernel(),))
