"""Linear models: a fold is checked, converted and encoded once for all their fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn import linear_model, svm
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import never_mutates_input, replaced
from parsearch.sharing.rule import Training, converted_once, stand_in
from parsearch.sharing.rules.solvers import StoppedEarly

_ITERATIONS_TO_CHECK = 10


class _Converted(NamedTuple):
    rows: Array
    #: The attribute that holds a frame's column names, if it has any.
    names: dict[str, Array]


class _Encoded(NamedTuple):
    classes: Array
    codes: Array


@dataclass(frozen=True)
class ConvertedOnce(StoppedEarly):
    """The solver gets the very numbers that ``fit`` would have made, in the same layout."""

    order: Literal["C", "F"]
    fits_faster = True

    def fit_one(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        X, y = self.converted(spec, training), _labels(spec, training)
        fitted, seconds = training.fit(spec, X=X and X.rows, y=y and y.codes)
        if y:
            fitted.classes_ = y.classes
        return self.for_rows(fitted, X, training), seconds

    def for_rows(
        self, fitted: UntypedEstimator, X: _Converted | None, training: Training
    ) -> UntypedEstimator:
        """A model that was fitted on converted rows, as if on the original ones."""
        if not X:
            return fitted
        named = replaced(fitted, **X.names)
        if not (training.outputs_only and _is_frame(training.X)):
            return named
        name = "decision_function" if is_classifier(fitted) else "predict"  # The others call this one.
        respond, convert = (
            getattr(fitted, name),
            partial(validate_data, named, accept_sparse="csr", reset=False),
        )
        return stand_in(named, **{name: lambda X: respond(converted_once(X, convert, training))})

    def converted(self, spec: UntypedEstimator, training: Training) -> _Converted | None:
        """None if ``fit`` would use X as it is, or copy it anyway."""
        X = training.X
        reordered = type(X) is np.ndarray and self.order == "C" and not X.flags.c_contiguous
        if not ((_is_frame(X) or reordered) and never_mutates_input(spec)):
            return None

        def convert() -> _Converted:
            probe = type(spec)()
            rows = validate_data(probe, X, dtype=[np.float64, np.float32], order=self.order).view()
            rows.flags.writeable = False
            return _Converted(
                rows, {name: vars(probe)[name] for name in vars(probe).keys() & {"feature_names_in_"}}
            )

        return training.remember(("converted", self.order), convert)

    def cut_down(
        self, variants: Sequence[UntypedEstimator], training: Training
    ) -> Sequence[UntypedEstimator]:
        spec = variants[0]
        return (
            self.shortened(variants)
            if self.converted(spec, training) or _labels(spec, training)
            else variants
        )

    def shortened(self, variants: Sequence[UntypedEstimator]) -> list[UntypedEstimator]:
        return [replaced(variants[0], max_iter=min(variants[0].max_iter, _ITERATIONS_TO_CHECK))]


def _is_frame(X: Any) -> bool:
    """Sparse columns are left out, since they may become a sparse matrix."""
    return hasattr(X, "columns") and not any("Sparse" in str(kind) for kind in set(getattr(X, "dtypes", ())))


def _labels(spec: UntypedEstimator, training: Training) -> _Encoded | None:
    """None unless the classes are words, which each fit would sort several times."""

    def encode() -> _Encoded | None:
        if np.ndim(training.y) != 1 or (y := column_or_1d(training.y)).dtype.kind not in "OU":
            return None
        check_classification_targets(y)
        return _Encoded(*np.unique(y, return_inverse=True))

    if not is_classifier(spec) or isinstance(spec.class_weight, dict):
        return None
    return training.remember("encoded", encode)


RULES = {
    **dict.fromkeys(
        (
            linear_model.LogisticRegression,
            linear_model.SGDClassifier,
            linear_model.SGDRegressor,
            linear_model.Perceptron,
            svm.LinearSVC,
            svm.LinearSVR,
        ),
        (ConvertedOnce("C"),),
    ),
    **dict.fromkeys((linear_model.Lasso, linear_model.ElasticNet), (ConvertedOnce("F"),)),
}
