"""Ridge: the data is centred and multiplied out once, which leaves a small solve for each ``alpha``."""

from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from time import perf_counter

import numpy as np
from scipy import linalg, sparse
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets

from parsearch._compat.sklearn import take
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import replaced
from parsearch.sharing.rule import SharingRule, Training, Variant


class OneGramMatrix(SharingRule):
    """It solves the very system that scikit-learn solves, so ill-conditioned data needs no special care."""

    parameters = ("alpha",)
    check_rows = 1000

    def applies(self, estimator: UntypedEstimator) -> bool:
        direct = estimator.solver in ("auto", "cholesky") and not estimator.positive and estimator.copy_X
        return direct and isinstance(estimator.alpha, Real) and float(estimator.alpha) > 0

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        multilabel = isinstance(variants[0], RidgeClassifier) and np.ndim(training.y) != 1
        if multilabel or sparse.issparse(training.X):
            return
        began = perf_counter()
        training.begin()
        X = check_array(training.X, dtype=[np.float64, np.float32, np.float16], copy=True)
        if X.dtype != np.float64 or not set(training.params) <= {"sample_weight"}:
            return
        template = _template(variants[0], training)
        solve = _solver(template, X, training)
        seconds = perf_counter() - began
        # The first answer is checked, which shows more if it is not the one that the template came from.
        for position, variant in reversed(list(enumerate(variants))):
            began = perf_counter()
            try:
                model = solve(variant.alpha)
            except linalg.LinAlgError:  # scikit-learn turns to another solver.
                continue
            yield Variant(position, model, seconds + perf_counter() - began)


def _template(spec: UntypedEstimator, training: Training) -> UntypedEstimator:
    """A model with all but its coefficients, from a fit on one row of each class."""
    if isinstance(spec, RidgeClassifier):
        check_classification_targets(training.y)
        rows = np.unique(np.asarray(training.y), return_index=True)[1]
    else:
        rows = np.arange(1)
    return replaced(spec).fit(take(training.X, rows), take(training.y, rows))


def _solver(fitted: UntypedEstimator, X: Array, training: Training) -> Callable[[float], UntypedEstimator]:
    weights = training.params.get("sample_weight")
    weights = None if weights is None else check_array(np.ones(len(X)) * np.asarray(weights), ensure_2d=False)
    if hasattr(fitted, "classes_"):
        y = fitted._label_binarizer.transform(training.y).astype(np.float64)
        weights = compute_sample_weight(fitted.class_weight, training.y) * (1 if weights is None else weights)
    else:
        y = check_array(training.y, dtype=np.float64, copy=True, ensure_2d=False)
    X_mean, y_mean = np.average(X, axis=0, weights=weights), np.average(y, axis=0, weights=weights)
    if fitted.fit_intercept:
        X -= X_mean
        y -= y_mean
    y = y.reshape(len(X), -1)
    if weights is not None:
        X *= np.sqrt(weights)[:, np.newaxis]
        y *= np.sqrt(weights)[:, np.newaxis]
    wide = X.shape[1] > X.shape[0]
    gram, right = (X @ X.T, y) if wide else (X.T @ X, X.T @ y)

    def solve(alpha: float) -> UntypedEstimator:
        system = gram.copy()
        system.flat[:: len(gram) + 1] += alpha
        solution = linalg.solve(system, right, assume_a="pos", overwrite_a=True)
        coef = (X.T @ solution if wide else solution).T.reshape(fitted.coef_.shape)
        intercept = y_mean - X_mean @ coef.T if fitted.fit_intercept else 0.0
        return replaced(fitted, alpha=alpha, coef_=coef, intercept_=intercept)

    return solve


RULES = dict.fromkeys((Ridge, RidgeClassifier), (OneGramMatrix(),))
