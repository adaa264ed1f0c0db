"""Turns the spaces and initial points that users write into `Space` objects."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array
from parsearch.spaces.axes import Axis, Choice, Numbers, Quantiles, Range, Steps, is_number
from parsearch.spaces.defaults import starting_points
from parsearch.spaces.space import Space

#: From a candidate's parameters, the value that each parameter has when it is not set.
OwnValues = Callable[[Mapping[str, Any]], Mapping[str, Any]]

_PRIORS = ("uniform", "log-uniform")
_SAMPLED_VALUES = 200


def read_spaces(search_spaces: Any, seed: int = 0) -> list[Space]:
    """``seed`` is for a distribution that can only be sampled, which is replaced by a list of its draws."""
    entries = [search_spaces] if isinstance(search_spaces, Mapping) else list(search_spaces)
    if not entries or not search_spaces:
        raise ValueError("search_spaces is empty. Give a dict from parameter names to their values.")
    spaces = []
    for entry in entries:
        dimensions, quota = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, None)
        if not isinstance(dimensions, Mapping):
            raise TypeError(f"Each search space must be a dict or a pair (dict, n_iter), not {entry!r}.")
        if quota is not None and not (isinstance(quota, Integral) and int(quota) > 0):
            raise ValueError(f"A search space's own n_iter must be a positive integer, not {quota!r}.")
        names = sorted(dimensions)
        axes = []
        for name in names:
            try:
                axes.append(_axis(dimensions[name], seed))
            except ValueError as error:
                raise ValueError(f"Cannot search {name}={dimensions[name]!r}: {error}.") from None
        spaces.append(Space(names, axes, None if quota is None else int(quota)))
    return spaces


def _axis(dimension: Any, seed: int) -> Axis:
    if isinstance(dimension, Axis):
        return dimension
    if hasattr(dimension, "categories") and hasattr(dimension, "prior"):
        return Choice(dimension.categories, dimension.prior)
    if hasattr(dimension, "low") and hasattr(dimension, "prior"):
        whole = np.issubdtype(dimension.dtype, np.integer)
        log, step = dimension.prior == "log-uniform", getattr(dimension, "step", None)
        if step is not None:
            return Steps(dimension.low, dimension.high, step, log, whole)
        return Range(dimension.low, dimension.high, log, whole)
    if hasattr(dimension, "ppf") and hasattr(dimension, "support"):
        return Quantiles(dimension)
    if hasattr(dimension, "rvs"):
        random = np.random.RandomState(seed)
        return Choice([dimension.rvs(random_state=random) for _ in range(_SAMPLED_VALUES)])
    if isinstance(dimension, np.ndarray) and dimension.ndim == 1:
        return Choice(dimension.tolist())
    if isinstance(dimension, str) or not isinstance(dimension, Sequence):
        raise ValueError("give a Real, an Integer, a Categorical, a scipy distribution or a list of values")
    bounds, rest = dimension[:2], dimension[2:]
    if len(bounds) == 2 and all(map(is_number, bounds)):
        has_prior = len(rest) in (1, 2) and isinstance(rest[0], str)
        if (has_prior and rest[0] in _PRIORS) or (isinstance(dimension, tuple) and not rest):
            return Range(bounds[0], bounds[1], log="log-uniform" in rest[:1])
        if has_prior and "uniform" in rest[0].lower():
            raise ValueError(f"the prior must be one of {_PRIORS}")
        if not rest and not (all(isinstance(bound, Integral) for bound in bounds) and np.ptp(bounds) <= 1):
            warnings.warn(
                f"{dimension} is searched as two values, though scikit-optimize reads it as a range. Write "
                f"{tuple(bounds)} for the range, or Categorical({dimension}) for the two values.",
                UserWarning,
                stacklevel=1,
            )
    return Choice(dimension)


def estimator_values(estimator: Estimator, params: Mapping[str, Any]) -> dict[str, Any]:
    """The `OwnValues` of an estimator. Steps that ``params`` replace bring their own."""
    specs.configure(estimator, params)  # A misspelt name is refused here, before any fit.
    steps = {name: value for name, value in params.items() if specs.is_estimator(value)}
    return {**specs.configure(estimator, steps).get_params(), **steps}


def with_starts(
    spaces: list[Space], own_values: OwnValues, given: Sequence[Mapping[str, Any]]
) -> list[Space]:
    """Each space starts with the points given for it, and then with the parameters' own values."""
    starts: list[list[tuple[Array, Mapping[str, Any]]]] = [[] for _ in spaces]
    for params in given:
        if not isinstance(params, Mapping):
            raise TypeError(f"initial_points must be a list of dicts, but holds {params!r}.")
        outside = [names_outside(space, params) for space in spaces]
        if all(outside):
            name = min(outside, key=len)[0]
            raise ValueError(f"The initial point {params!r} is in no search space, because of its {name}.")
        at = outside.index([])
        starts[at].append(_complete_point(spaces[at], own_values, params))
    return [
        replace(space, starts=[*own, _complete_point(space, own_values, {})])
        for space, own in zip(spaces, starts, strict=True)
    ]


def with_experience(space: Space, estimator: Estimator) -> Space:
    """A space with `with_starts`, and then the starting points of its family, moved into its ranges."""
    own = space.starts[-1][1]
    varying = {space.names[at] for at in space.varying}
    points = [
        {name: value for name, value in point.items() if name in space.names}
        for point in starting_points(specs.configure(estimator, own))
    ]
    starts = [
        _complete_point(space, partial(_values_near, {**own, **point}), {})
        for point in points
        if (varying & point.keys()) - set(names_outside(space, point))
    ]
    return replace(space, starts=[*space.starts, *starts])


def _values_near(values: Mapping[str, Any], _: Mapping[str, Any]) -> Mapping[str, Any]:
    return values


def names_outside(space: Space, params: Mapping[str, Any]) -> list[str]:
    axes = dict(zip(space.names, space.axes, strict=True))
    return [name for name, value in params.items() if name not in axes or axes[name].locate(value) is None]


def _complete_point(
    space: Space, own_values: OwnValues, given: Mapping[str, Any]
) -> tuple[Array, dict[str, Any]]:
    """Parameters that are not given take their own value, the nearest to it, or else the middle one."""
    point = space.snap(np.full((1, len(space.axes)), 0.5))[0]
    params = {**space.params(point), **given}
    own = {**own_values(params), **given}
    for at, (name, axis) in enumerate(zip(space.names, space.axes, strict=True)):
        value: Any = own.get(name)
        if isinstance(axis, Numbers) and is_number(value) and name not in given:
            # A whole number may mean a count where the axis holds shares, and the other way about.
            same_kind = axis.whole == isinstance(value, Integral)
            value = min(max(value, axis.value(0)), axis.value(1)) if same_kind else None
            value = axis.nearest(np.array(value)).item() if same_kind and isinstance(axis, Steps) else value
        if (position := axis.locate(value)) is not None:
            point[at] = position
            exact = isinstance(axis, Numbers) and not axis.whole
            params[name] = float(value) if exact else axis.value(position)
    return point, params
