"""Support vector machines: one kernel matrix, made with BLAS, for every ``C``."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.svm import SVC, SVR, NuSVC, NuSVR
from sklearn.utils import check_array, gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from parsearch.core.ignoring import ignore_warnings
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import replaced
from parsearch.sharing.rule import (
    Declined,
    SharingRule,
    Training,
    Variant,
    by_size,
    grouped,
    per_input,
    stand_in,
)

_MIN_ROWS = 200
_MIN_ROWS_TO_TRY = 1000
_MIN_FEATURES_FOR_ONE_FIT = 20
_MAX_PRODUCT = 1e5
_MAX_FEATURES_TO_MULTIPLY_AGAIN = 100
_BLOCK_ENTRIES = 2**16
_OUTPUT_TOLERANCE = 0.02
_MAX_FRACTION_APART = 0.03


class SharedKernel(SharingRule):
    sequential = ("C", "nu", "epsilon", "class_weight", "tol")
    outputs_only = True
    fits_faster = True
    check_rows = 300

    def agrees(self, derived: Any, plain: Any) -> bool:
        """To the solver's tolerance, which can also carry a few rows across the boundary."""
        if derived.shape != plain.shape:
            return False
        if plain.dtype.kind == "f":
            apart = np.abs(derived - plain) > _OUTPUT_TOLERANCE * max(np.abs(plain).max(), 1)
        else:
            apart = derived != plain
        return bool(apart.sum() <= max(_MAX_FRACTION_APART * apart.size, 1))

    def applies(self, estimator: UntypedEstimator) -> bool:
        """Rounding decides where the solver ends if the problem is not convex, or if it is cut short."""
        convex = estimator.kernel in ("linear", "rbf") or (
            estimator.kernel == "poly" and estimator.coef0 >= 0
        )
        return convex and estimator.max_iter == -1

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        X, began = _checked(training.X), perf_counter()
        n_rows, n_features = X.shape
        if n_rows < _MIN_ROWS or 16 * n_rows**2 > training.memory:
            return
        # libsvm drops rows without weight, and then reads the wrong columns of a precomputed kernel.
        weights = training.params.get("sample_weight")
        if weights is not None and not np.min(weights) > 0:
            return
        spec, gamma = variants[0], _gamma(variants[0], X)
        # libsvm sorts the rows by class itself. Doing so first turns its scattered reads into runs.
        order = np.argsort(np.ravel(training.y), kind="stable") if is_classifier(spec) else np.arange(n_rows)
        X = X[order]
        if not _well_conditioned(spec, gamma, X) or not _worthwhile(variants, X, order, training):
            return
        # Fresh memory costs more than filling it, so one buffer serves every kernel of about this size.
        side = -(-n_rows // 64) * 64
        buffer = training.remember(("kernel", side), lambda: np.empty(side**2), across_folds=True)
        kernel = buffer[: n_rows**2].reshape(n_rows, n_rows)
        costly = sparse.issparse(X) or n_features > _MAX_FEATURES_TO_MULTIPLY_AGAIN
        products = training.remember("products", lambda: _products(X, X)) if costly else None
        _fill(kernel, spec, gamma, X, X, products)
        kernel_seconds = perf_counter() - began

        @per_input
        def against_training(rows: Any) -> Array:
            rows = _checked(rows)
            if 8 * rows.shape[0] * n_rows > training.memory:
                raise Declined("The kernel of these rows would take too much memory.")
            return _fill(np.empty((rows.shape[0], n_rows)), spec, gamma, rows, X, None)

        def answer(position: int, variant: UntypedEstimator, first: bool) -> Variant:
            # The first fit checks the targets. Checking the kernel again each time would double a quick fit.
            with sklearn.config_context(assume_finite=not first):
                fitted, seconds = training.fit(replaced(variant, kernel="precomputed"), kernel, order)
            names = ("predict", "predict_proba", "predict_log_proba", "decision_function")
            methods = {
                name: _after(against_training, getattr(fitted, name))
                for name in names
                if hasattr(fitted, name)
            }
            return Variant(position, stand_in(fitted, **methods), kernel_seconds + seconds)

        def others(item: tuple[int, UntypedEstimator]) -> str:
            return training.describe([getattr(item[1], name, None) for name in self.sequential[1:]])

        for alike in grouped(by_size(variants, "C"), others).values():
            solved: list[Variant] = []
            for position, variant in alike:
                if len(solved) > 1 and _never_met_C(solved[-2].model, solved[-1].model):
                    yield replace(solved[-1], position=position, same_as=solved[-1].position)
                else:
                    solved.append(answer(position, variant, first=not solved))
                    yield solved[-1]


def _never_met_C(tighter: UntypedEstimator, looser: UntypedEstimator) -> bool:
    """Whether the solver took the same steps under two bounds. Then it met neither, nor any larger one."""
    names = ("n_iter_", "support_", "_dual_coef_", "_intercept_")
    calibrated = looser._probA.size  # Probabilities come from further fits, which may have met the bound.
    same = all(np.array_equal(getattr(tighter, name), getattr(looser, name)) for name in names)
    return bool(same and tighter.C < looser.C and not calibrated)


def _well_conditioned(spec: UntypedEstimator, gamma: float, X: Any) -> bool:
    """Whether rounding, which differs from libsvm's, is too small to steer the solver."""
    largest = row_norms(X, squared=True).max()
    if spec.kernel == "rbf":
        return bool(gamma * largest < _MAX_PRODUCT)
    # Equal rows, as in discrete data, leave these kernels many optima for rounding to choose between.
    distinct = len(np.unique(X @ np.sqrt(np.arange(2, X.shape[1] + 2))))
    return bool(largest < _MAX_PRODUCT and distinct > 0.9 * X.shape[0])


def _worthwhile(variants: Sequence[UntypedEstimator], X: Any, order: Array, training: Training) -> bool:
    """libsvm computes only the kernel rows of support vectors. A small fit shows how many those will be."""
    if X.shape[0] < _MIN_ROWS_TO_TRY:
        return len(variants) > 1 or X.shape[1] >= _MIN_FEATURES_FOR_ONE_FIT
    sample = slice(None, None, 10)
    try:
        with ignore_warnings():
            trial, _ = training.fit(variants[len(variants) // 2], X[sample], order[sample])
    except ValueError:  # Such as a sample with one class.
        return False
    # Their share falls as the rows grow. The costs are nanoseconds for one entry of the kernel.
    share = len(trial.support_) / len(order[sample]) / 2
    features = X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1]
    return len(variants) * share * (16 + 0.4 * features) > 8


def _after(first: Callable[[Any], Any], second: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda X: second(first(X))


def _checked(X: Any) -> Any:
    return check_array(X, dtype=np.float64, order="C", accept_sparse="csr", accept_large_sparse=False)


def _gamma(spec: UntypedEstimator, X: Any) -> float:
    if not isinstance(spec.gamma, str):
        return spec.gamma
    if spec.gamma == "auto":
        return 1.0 / X.shape[1]
    variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    return 1.0 / (X.shape[1] * variance) if variance else 1.0


def _products(rows: Any, columns: Any) -> Array:
    return safe_sparse_dot(rows, columns.T, dense_output=True)


def _fill(
    kernel: Array, spec: UntypedEstimator, gamma: float, rows: Any, columns: Any, products: Array | None
) -> Array:
    """Compute the kernel in blocks that stay in the processor's cache."""
    if products is None and (sparse.issparse(rows) or rows.shape[1] > _MAX_FEATURES_TO_MULTIPLY_AGAIN):
        products = _products(rows, columns)
    row_squares, column_squares = row_norms(rows, squared=True), row_norms(columns, squared=True)
    transposed = np.ascontiguousarray(columns.T) if products is None else columns
    for part in gen_batches(len(kernel), max(_BLOCK_ENTRIES // kernel.shape[1], 16)):
        block = kernel[part]
        if products is None:
            np.matmul(rows[part], transposed, out=block)
        else:
            block[:] = products[part]
        if spec.kernel == "rbf":
            block *= -2
            block += row_squares[part, np.newaxis]
            block += column_squares
            block *= -gamma
            np.exp(block, out=block)
        elif spec.kernel == "poly":
            block *= gamma
            block += spec.coef0
            _raise(block, spec.degree)
        if not np.isfinite(block.sum()):
            raise Declined("The kernel overflows.")
    if spec.kernel == "rbf" and rows is columns:
        np.fill_diagonal(kernel, 1)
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
