"""Build model families from the estimators that a config file names."""

import pkgutil
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from inspect import Parameter, signature
from typing import Any

from sklearn.base import is_classifier, is_regressor

from parsearch.automl.candidates import Family
from parsearch.automl.problem import Problem
from parsearch.cli.settings import Bounds, OwnModel
from parsearch.core.protocols import Estimator
from parsearch.spaces.axes import Range
from parsearch.tables.errors import InputError, quoted, unknown

_DRAWS = 20
#: CatBoost would print each round, and all its fits would write to one folder.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "catboost": {"verbose": False, "allow_writing_files": False},
    "lightgbm": {"verbose": -1},
}
_VERBOSITY = {"verbose", "verbosity", "silent", "logging_level"}


def build_models(models: Sequence[str | OwnModel], problem: Problem) -> list[str | Family]:
    """Return the names of built-in models as they are, and a family for each other model."""
    return [model if isinstance(model, str) else _family(model, problem) for model in models]


def needs_numbered_classes(estimator: Estimator) -> bool:
    """XGBoost takes only the labels 0, 1, 2 and so on."""
    return any(_library(kind) == "xgboost" for kind in type(estimator).__mro__) and is_classifier(estimator)


def _library(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _check_parameter(estimator: Estimator, name: str, path: str) -> None:
    """CatBoost lists only the parameters that are set, and LightGBM takes its own as further keywords."""
    declared = signature(type(estimator)).parameters.values()
    known = [*estimator.get_params(), *(each.name for each in declared if each.kind != Parameter.VAR_KEYWORD)]
    takes_any = any(each.kind == Parameter.VAR_KEYWORD for each in declared)
    # Such a model would ignore a misspelt name.
    if name not in known and (not takes_any or get_close_matches(name, known, cutoff=0.92)):
        raise unknown(f"parameter of {path} named", name, list(dict.fromkeys(known)))


def _family(model: OwnModel, problem: Problem) -> Family:
    estimator = _instance(model.estimator, model.params)
    if not (is_classifier if problem.classifying else is_regressor)(estimator):
        raise InputError(f"{model.estimator} is not a model for {problem.task} (--task).")
    space: dict[str, Any] = {}
    for name, values in model.space.items():
        _check_parameter(estimator, name, model.estimator)
        space[name] = (
            Range(values.low, values.high, values.log) if isinstance(values, Bounds) else _value(values)
        )
    name = model.name or type(estimator).__name__
    return Family(name, estimator, model.prepare, space, starts=() if space else ({},), draws=_DRAWS)


def _instance(path: str, params: Mapping[str, Any]) -> Estimator:
    try:
        kind = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import {quoted(path, 200)}: {error}. Name a class as sklearn.svm.SVC."
        ) from None
    # Checked before the call, so that a config file cannot have any function at all called.
    if not (isinstance(kind, type) and hasattr(kind, "fit") and hasattr(kind, "get_params")):
        raise InputError(f"{quoted(path, 200)} is not a scikit-learn estimator class.")
    defaults = _DEFAULTS.get(_library(kind), {})
    arguments = {
        name: value for name, value in defaults.items() if name != "verbose" or not _VERBOSITY & {*params}
    }
    arguments |= {name: _value(value) for name, value in params.items()}
    try:
        return kind(**arguments)
    except TypeError as error:
        raise InputError(f"Cannot make {path}: {error}.") from None


def _value(value: Any) -> Any:
    """Build the estimators within a parameter's value, such as the member of an ensemble."""
    if isinstance(value, list):
        return [_value(item) for item in value]
    if isinstance(value, dict) and isinstance(value.get("estimator"), str):
        params = value.get("params", {})
        if set(value) - {"estimator", "params"} or not isinstance(params, dict):
            raise InputError(f"The inner {value['estimator']} takes its settings by name, under 'params'.")
        return _instance(value["estimator"], params)
    return value
