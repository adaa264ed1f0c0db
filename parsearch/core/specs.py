"""Unfitted estimators as values: configured without cloning, and split into stages.

A *spec* is an estimator that is never fitted or changed, so specs may share parts. ``clone`` and
``set_params`` cost about a millisecond on a pipeline, which is more than many shared fits.
"""

import copy
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from parsearch.core.records import Estimator

ATOMS = (type(None), bool, int, float, str, bytes, np.generic)
_PARTS = {"Pipeline": "steps", "FeatureUnion": "transformer_list", "ColumnTransformer": "transformers"}


def is_native(value: object) -> bool:
    """Whether this is one of scikit-learn's own estimators, whose conventions can be relied on."""
    kind: Any = type(value)
    return _is_native_class(kind)


@cache
def _is_native_class(kind: type) -> bool:
    path = kind.__module__.split(".")
    internal = "tests" in path or "utils" in path or "frozen" in path
    return path[0] == "sklearn" and not internal and issubclass(kind, BaseEstimator)


@cache
def _parameter_names(kind: Any) -> tuple[str, ...]:
    return tuple(kind._get_param_names())


def parameters(spec: Estimator) -> dict[str, Any]:
    """``get_params(deep=False)``, without inspecting the signature each time."""
    if type(spec).get_params is BaseEstimator.get_params or is_native(spec):
        return {name: getattr(spec, name) for name in _parameter_names(spec.__class__)}
    return spec.get_params(deep=False)


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def replaced(estimator: Estimator, /, **attributes: Any) -> Estimator:
    """A shallow copy with some attributes changed."""
    changed = object.__new__(type(estimator))
    changed.__dict__.update(estimator.__dict__, **attributes)
    return changed


def instantiate(base: Estimator, params: Mapping[str, Any]) -> Estimator:
    """A candidate's estimator, made exactly as scikit-learn makes it."""
    estimator = clone(base)
    return estimator.set_params(**clone(dict(params), safe=False)) if params else estimator


def configure(base: Estimator, params: Mapping[str, Any]) -> Estimator:
    """The spec of a candidate. Raises scikit-learn's own error for a parameter that does not exist."""
    try:
        return _configure(base, {name: _unfitted(value) for name, value in params.items()})
    except (KeyError, AttributeError, TypeError, ValueError):
        return instantiate(base, params)


def _unfitted(value: Any) -> Any:
    return clone(value, safe=False) if is_estimator(value) or isinstance(value, list) else value


def _configure(spec: Estimator, params: Mapping[str, Any]) -> Estimator:
    if not params:
        return spec
    kind = type(spec)
    holder = _PARTS.get(kind.__name__) if is_native(spec) else None
    usual = ("set_params", "get_params", "__sklearn_clone__", "__setattr__")
    plain = all(getattr(kind, name, None) is getattr(BaseEstimator, name) for name in usual)
    # A parameter that is not a plain attribute may be a property, whose setter has to run.
    if holder is None and not (plain and all(name.partition("__")[0] in vars(spec) for name in params)):
        return instantiate(spec, params)
    own = parameters(spec)
    if holder:
        parts = [list(part) for part in params.get(holder, own[holder])]
        by_name = {part[0]: part for part in parts}
    else:
        by_name = {}
    slots = {**{name: [name, value] for name, value in own.items()}, **by_name}
    nested: dict[str, dict[str, Any]] = {}
    for key, value in params.items():
        name, separator, rest = key.partition("__")
        if separator:
            nested.setdefault(name, {})[rest] = value
        else:
            slots[name][1] = value
    for name, inner in nested.items():
        slots[name][1] = _configure(slots[name][1], inner)
    changes = {name: slots[name][1] for name in own}
    if holder:
        changes[holder] = [tuple(part) for part in parts]
    return replaced(spec, **changes)


def fresh(spec: Estimator) -> Estimator:
    """An estimator that can be fitted without touching the spec."""
    if is_native(spec) and all(isinstance(value, ATOMS) for value in vars(spec).values()):
        return replaced(spec)
    return copy.deepcopy(spec)


def is_harmless(value: Any) -> bool:
    """Whether this is only scikit-learn's code, set up so that it never writes to its input."""
    if isinstance(value, (*ATOMS, np.ndarray, np.random.RandomState, slice, range)):
        return True
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(is_harmless, value))
    if isinstance(value, dict):
        return all(map(is_harmless, value.values()))
    if is_native(value):
        own = parameters(value)
        copies = all(own.get(name, True) for name in ("copy", "copy_X", "copy_x"))
        return copies and is_harmless(own)
    module = getattr(value, "__module__", None) or ""
    return isinstance(value, np.ufunc) or (
        module.startswith(("sklearn.", "numpy")) and not is_estimator(value)
    )


def _skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _splits(spec: Estimator) -> bool:
    """Whether running the steps one by one is all that this pipeline would do."""
    if type(spec) is not Pipeline or spec.verbose is not False or spec.transform_input is not None:
        return False
    names, steps = zip(*spec.steps, strict=True)
    reserved = _parameter_names(spec.__class__)
    return (
        len(set(names)) == len(names)
        and not any("__" in name or name in reserved for name in names)
        and all(_skipped(step) or hasattr(step, "transform") for step in steps[:-1])
        and hasattr(steps[-1], "fit")
        and not hasattr(spec, "_skl_callbacks")
    )


def stages(spec: Estimator, name: str = "") -> list[tuple[str, Estimator]]:
    """The named steps that really run, with nested pipelines laid flat. Anything else is one stage."""
    if not _splits(spec):
        return [(name, spec)]
    steps = [(f"{name}/{label}", step) for label, step in spec.steps if not _skipped(step)]
    return [stage for label, step in steps for stage in stages(step, label)]


def assemble(spec: Estimator, fitted: Iterator[Estimator]) -> Estimator:
    """The inverse of `stages`: the whole fitted estimator, from its fitted stages."""
    if not _splits(spec):
        return next(fitted)
    steps = [(name, step if _skipped(step) else assemble(step, fitted)) for name, step in spec.steps]
    return replaced(spec, steps=steps)


def route(spec: Estimator, params: Mapping[str, Any], method: str = "fit") -> list[Mapping[str, Any]]:
    """The fit parameters that each of `stages` receives."""
    if not params:
        return [{}] * len(stages(spec))
    if not _splits(spec):
        return [params]
    routed = spec._check_method_params(method=method, props=params)
    routes: list[Mapping[str, Any]] = []
    for position, (name, step) in enumerate(spec.steps, start=1):
        if not _skipped(step):
            called = method if position == len(spec.steps) else "fit_transform"
            if routed[name].get("transform"):
                raise NotImplementedError("Metadata for transform needs the pipeline itself.")
            own = routed[name].get(called if hasattr(step, called) else "fit", {})
            routes += route(step, own, called)
    return routes
