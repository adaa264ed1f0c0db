"""scikit-learn's private helper functions, each with a simpler fallback, and the bases of its searches."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import _search_successive_halving as successive_halving
from sklearn.model_selection._search import BaseSearchCV as BaseSearchCV
from sklearn.utils import get_tags, indexable

from parsearch._compat.lookup import Function, fallback_for, find

__all__ = ["successive_halving"]

VERSION = tuple(int(part) for part in sklearn.__version__.split(".")[:2])

Indices = NDArray[Any] | Sequence[int] | slice
#: For each parameter, the kinds of value that it accepts.
Constraints = Mapping[str, object]


def routing_enabled() -> bool:
    return bool(sklearn.get_config()["enable_metadata_routing"])


@fallback_for("sklearn.utils.validation._num_samples")
def count_rows(data: Any) -> int:
    return int(data.shape[0]) if hasattr(data, "shape") else len(data)


@fallback_for("sklearn.utils._safe_indexing")
def take(data: Any, indices: Indices, *, axis: int = 0) -> Any:
    """Some rows, or columns, of an array, a sparse matrix, a data frame or a list."""
    if hasattr(data, "shape"):
        return getattr(data, "iloc", data)[(slice(None), indices) if axis else indices]
    return [data[row] for row in np.arange(len(data))[indices]]


@fallback_for("sklearn.utils.metaestimators._safe_split")
def split_rows(
    estimator: object, X: Any, y: Any, indices: NDArray[Any], train_indices: NDArray[Any] | None = None
) -> tuple[Any, Any]:
    """Some rows of X and y. Of a pairwise matrix, only the columns of the training rows."""
    if get_tags(estimator).input_tags.pairwise:
        X = X[np.ix_(indices, indices if train_indices is None else train_indices)]
    else:
        X = take(X, indices)
    return X, None if y is None else take(y, indices)


@fallback_for("sklearn.utils.validation._check_method_params")
def slice_parameters(X: Any, params: Mapping[str, Any], indices: Indices | None = None) -> dict[str, Any]:
    """Take the same rows of each parameter that has a value for every row of X."""

    def sliced(value: Any) -> Any:
        is_sequence = getattr(value, "shape", ()) or isinstance(value, list | tuple)
        if indices is None or not is_sequence or count_rows(value) != count_rows(X):
            return value
        return take(indexable(value)[0], indices)

    return {name: sliced(value) for name, value in params.items()}


@fallback_for("sklearn.model_selection._search._yield_masked_array_for_each_param")
def parameter_columns(candidates: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, NDArray[Any]]]:
    """The ``param_*`` columns of ``cv_results_``."""
    for name in dict.fromkeys(name for params in candidates for name in params):
        values = np.fromiter((params.get(name) for params in candidates), object)
        yield f"param_{name}", np.ma.MaskedArray(values, [name not in params for params in candidates])


@fallback_for("sklearn.model_selection._validation._warn_or_raise_about_fit_failures")
def report_fit_failures(results: Sequence[Mapping[str, Any]], error_score: float | str) -> None:
    """Warn if some fits failed, and raise if all did."""
    errors = [result["fit_error"] for result in results if result["fit_error"] is not None]
    if errors:
        message = f"{len(errors)} of {len(results)} fits failed. The first error was:\n{errors[0]}"
        if len(errors) == len(results):
            raise ValueError(message)
        warnings.warn(message, FitFailedWarning, stacklevel=2)


@fallback_for("sklearn.model_selection._validation._check_groups_routing_disabled")
def check_groups_not_routed(groups: object) -> None:
    if groups is not None and routing_enabled():
        raise ValueError("With metadata routing, pass groups inside params.")


@fallback_for("sklearn.model_selection._validation._enforce_prediction_order")
def enforce_prediction_order(
    classes: NDArray[Any], predictions: NDArray[Any], n_classes: int, method: str
) -> NDArray[Any]:
    """A column for each class, also for one that the fold did not train on."""
    if len(classes) != n_classes:
        raise ValueError(
            f"A training fold has {len(classes)} of the {n_classes} classes. Stratify the folds."
        )
    return predictions


@fallback_for("sklearn.base._fit_context")
def fit_context(*, prefer_skip_nested_validation: bool) -> Callable[[Function], Function]:
    """Makes ``fit`` check the estimator's parameters first."""
    return lambda fit: fit


@fallback_for("sklearn.utils._param_validation.Interval")
def Interval(kind: type, left: float | None, right: float | None, *, closed: str) -> object:
    """The constraint of a range of numbers. The fallback checks only their type."""
    return kind


@fallback_for("sklearn.utils._param_validation.StrOptions")
def StrOptions(options: set[str]) -> object:
    """The constraint of a choice of words. The fallback checks only their type."""
    return str


_validate = find("sklearn.utils._param_validation.validate_parameter_constraints")


def validate_parameter_constraints(constraints: Constraints, params: Mapping[str, Any], caller: str) -> None:
    """Raise scikit-learn's own error for an invalid value, if it can still be asked."""
    if _validate is not None:
        _validate(constraints, params, caller)


def validate_arguments(function: Callable[..., object], arguments: Mapping[str, Any]) -> None:
    """Check arguments as this function of scikit-learn's would."""
    constraints = getattr(function, "_skl_parameter_constraints", {})
    validate_parameter_constraints(constraints, arguments, function.__name__)


def is_known_valid(estimator: object, name: str, value: object) -> bool:
    """Whether an estimator's constraints allow this value. It is False if they cannot be checked."""
    try:
        validate_parameter_constraints(getattr(estimator, "_parameter_constraints", {}), {name: value}, "")
    except ValueError:
        return False
    return _validate is not None
