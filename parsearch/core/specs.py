"""Unfitted estimators as values: configured without cloning, and split into stages.

A *spec* is an estimator that is never fitted or changed, so specs may share parts. ``clone`` and
``set_params`` cost about a millisecond on a pipeline, which is more than many shared fits. Only
scikit-learn's own classes take that shortcut: any other is cloned and set just as scikit-learn would.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from parsearch._compat.estimators import has_callbacks, parameter_names, step_params
from parsearch.core.protocols import UntypedEstimator

ATOMS = (type(None), bool, int, float, str, bytes, np.generic)
_ORIGIN = "_parsearch_origin"
# The defaults of a pipeline's transform_input, before scikit-learn 1.10 and since.
_USUAL_INPUTS = (None, Pipeline([]).transform_input)
_PIPELINE_PARAMETERS = frozenset(Pipeline([]).get_params(deep=False))
#: For each class that holds named estimators, the parameter that lists them.
PARTS = {"Pipeline": "steps", "FeatureUnion": "transformer_list", "ColumnTransformer": "transformers"}
#: Parameters that the time of a fit grows with.
SIZE_PARAMETERS = ("n_estimators", "max_iter", "iterations")
# Their estimators leave their input alone, as scikit-learn's do.
_CAREFUL_PACKAGES = ("imblearn.", "lightgbm.", "xgboost.")


def is_native(value: object) -> bool:
    """Whether this is one of scikit-learn's own estimators, whose conventions can be relied on."""
    kind: Any = type(value)
    return _is_native_class(kind)


@cache
def _is_native_class(kind: type) -> bool:
    path = kind.__module__.split(".")
    internal = "tests" in path or "utils" in path or "frozen" in path
    return path[0] == "sklearn" and not internal and issubclass(kind, BaseEstimator)


def _is_pipeline(value: object) -> bool:
    """scikit-learn's pipeline or imbalanced-learn's, which holds and sets its steps in the same way."""
    kind = type(value)
    return kind is Pipeline or (kind.__module__, kind.__name__) == ("imblearn.pipeline", "Pipeline")


def parameters(spec: UntypedEstimator) -> dict[str, Any]:
    """``get_params(deep=False)``, without inspecting the signature each time."""
    if type(spec).get_params is BaseEstimator.get_params or is_native(spec):
        names = parameter_names(spec.__class__)
        if names is not None:
            return {name: getattr(spec, name) for name in names}
    return spec.get_params(deep=False)


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def replaced(estimator: UntypedEstimator, /, **attributes: Any) -> UntypedEstimator:
    """A shallow copy with some attributes changed."""
    changed = object.__new__(type(estimator))
    changed.__dict__.update(estimator.__dict__, **attributes)
    return changed


def instantiate(base: UntypedEstimator, params: Mapping[str, Any]) -> UntypedEstimator:
    """A candidate's estimator, made exactly as scikit-learn makes it."""
    estimator = clone(base)
    return estimator.set_params(**clone(dict(params), safe=False)) if params else estimator


def configure(base: UntypedEstimator, params: Mapping[str, Any]) -> UntypedEstimator:
    """The spec of a candidate. Raises scikit-learn's own error for a parameter that does not exist."""
    with suppress(KeyError, AttributeError, TypeError, ValueError):
        return _configure(base, map_inside(dict(params), _unfitted))
    return instantiate(base, params)


def origin(spec: UntypedEstimator) -> tuple[UntypedEstimator, Mapping[str, Any]]:
    """What a spec was cloned from, and the parameters then set, which ``get_params`` may not show."""
    owner, base, params = getattr(spec, "__dict__", {}).get(_ORIGIN, (None, spec, {}))
    return (base, params) if owner == id(spec) else (spec, {})  # A copy may have been changed since.


def map_inside(value: Any, change: Callable[[Any], Any]) -> Any:
    """A value with ``change`` applied to everything in its containers, as far as ``clone`` would look."""
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(map_inside(item, change) for item in value)
    if type(value) is dict:
        return {key: map_inside(item, change) for key, item in value.items()}
    return value if isinstance(value, ATOMS) else change(value)


def _unfitted(value: Any) -> Any:
    """Drop the fitted state of scikit-learn's estimators. Other objects stay, so they can be recognised."""
    if not is_native(value):
        return value
    parts = {name: item for name, item in parameters(value).items() if not isinstance(item, ATOMS)}
    return replaced(clone(replaced(value, **dict.fromkeys(parts))), **map_inside(parts, _unfitted))


def _configure(spec: UntypedEstimator, params: Mapping[str, Any]) -> UntypedEstimator:
    if not params:
        return spec
    holder = PARTS.get(type(spec).__name__)
    known = is_native(spec) or _is_pipeline(spec)
    if not known or (holder is None and type(spec).set_params is not BaseEstimator.set_params):
        made = instantiate(spec, params)
        made.__dict__[_ORIGIN] = (id(made), spec, params)
        return made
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


def fresh(spec: Any) -> Any:
    """An estimator that can be fitted without touching the spec."""
    base, params = origin(spec)
    if params:
        return instantiate(base, params)
    if is_native(spec) or _is_pipeline(spec):
        return replaced(spec, **map_inside(vars(spec), fresh))
    return clone(spec, safe=False)


def fit_transform(model: UntypedEstimator, X: Any, y: Any, params: Mapping[str, Any]) -> Any:
    """Fit a step, and transform its training rows, as a pipeline does."""
    if hasattr(model, "fit_transform"):
        return model.fit_transform(X, y, **params)
    return model.fit(X, y, **params).transform(X)


def is_simple(value: Any) -> bool:
    """Whether this is scikit-learn's own estimator, and holds nothing whose parameters need checking too."""
    return is_native(value) and all(isinstance(item, ATOMS) for item in parameters(value).values())


def never_mutates_input(value: Any) -> bool:
    """Whether this is only code such as scikit-learn's, set up so that it never writes to its input."""
    if isinstance(value, (*ATOMS, np.ndarray, np.random.RandomState, slice, range)):
        return True
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(never_mutates_input, value))
    if isinstance(value, dict):
        return all(map(never_mutates_input, value.values()))
    if is_native(value) or (type(value).__module__.startswith(_CAREFUL_PACKAGES) and is_estimator(value)):
        own = parameters(value)
        copies = all(own.get(name, True) for name in ("copy", "copy_X", "copy_x"))
        return copies and never_mutates_input(own)
    module = getattr(value, "__module__", None) or ""
    return isinstance(value, np.ufunc) or (
        module.startswith(("sklearn.", "numpy")) and not is_estimator(value)
    )


def _skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _splits(spec: UntypedEstimator) -> bool:
    """Whether running the steps one by one is all that this pipeline would do."""
    if type(spec) is not Pipeline or spec.verbose is not False or spec.transform_input not in _USUAL_INPUTS:
        return False
    names, steps = zip(*spec.steps, strict=True)
    return (
        (spec.memory is None or isinstance(spec.memory, str) or hasattr(spec.memory, "cache"))
        and len(set(names)) == len(names)
        and not any("__" in name or name in _PIPELINE_PARAMETERS for name in names)
        and all(_skipped(step) or hasattr(step, "transform") for step in steps[:-1])
        and hasattr(steps[-1], "fit")
        and not has_callbacks(spec)
    )


def stages(spec: UntypedEstimator, name: str = "") -> list[tuple[str, UntypedEstimator]]:
    """The named steps that really run, with nested pipelines laid flat. Anything else is one stage."""
    if not _splits(spec):
        return [(name, spec)]
    steps = [(f"{name}/{label}", step) for label, step in spec.steps if not _skipped(step)]
    return [stage for label, step in steps for stage in stages(step, label)]


def last_step(estimator: UntypedEstimator) -> UntypedEstimator:
    while _is_pipeline(estimator) and estimator.steps:
        estimator = estimator.steps[-1][1]
    return estimator


def ends_pipeline(spec: UntypedEstimator, index: int) -> bool:
    """Whether a stage is the last of some pipeline, which will then require it to look fitted."""
    names = [name for name, _ in stages(spec)]
    holder = names[index].rpartition("/")[0]
    return _splits(spec) and not any(name.startswith(holder + "/") for name in names[index + 1 :])


def assemble(spec: UntypedEstimator, fitted: Iterator[UntypedEstimator]) -> UntypedEstimator:
    """The inverse of `stages`: the whole fitted estimator, from its fitted stages."""
    if not _splits(spec):
        return next(fitted)
    steps = [(name, step if _skipped(step) else assemble(step, fitted)) for name, step in spec.steps]
    return replaced(spec, steps=steps)


def route(spec: UntypedEstimator, params: Mapping[str, Any], method: str = "fit") -> list[Mapping[str, Any]]:
    """The fit parameters that each of `stages` receives."""
    if not params:
        return [{}] * len(stages(spec))
    if not _splits(spec):
        return [params]
    routed = step_params(spec, method, params)
    routes: list[Mapping[str, Any]] = []
    for position, (name, step) in enumerate(spec.steps, start=1):
        if not _skipped(step):
            called = method if position == len(spec.steps) else "fit_transform"
            if routed[name].get("transform"):
                raise NotImplementedError("Metadata for transform needs the pipeline itself.")
            own = routed[name].get(called if hasattr(step, called) else "fit", {})
            if own.keys() & set(spec.transform_input or ()):
                raise NotImplementedError("Only the pipeline itself can transform its fit parameters.")
            routes += route(step, own, called)
    return routes
