"""Finds what is cheap in a space and what has no effect, so that proposals can use it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array
from parsearch.core.specs import SIZE_PARAMETERS
from parsearch.sharing.inert import inert_in_candidate
from parsearch.sharing.registry import find_rule
from parsearch.spaces.space import SharedAxis, Space

_COUNTS = (*SIZE_PARAMETERS, "n_neighbors")


def _inert(space: Space, estimator: Estimator) -> Callable[[Array], Array] | None:
    """`Space.inert`, or None if every parameter always counts."""

    @cache
    def without_effect(*changes: tuple[int, float]) -> tuple[bool, ...]:
        """For each axis, when these categories replace those of the first point."""
        params = {**space.starts[-1][1], **{space.names[at]: space.axes[at].value(to) for at, to in changes}}
        try:
            names = inert_in_candidate(estimator, params)
        except Exception:  # The candidate's own fit will say what is wrong with it.
            names = set()
        return tuple(name in names for name in space.names)

    deciding = [
        at
        for at, axis in enumerate(space.axes)
        if not axis.ordered
        and any(without_effect((at, axis.level(each))) != without_effect() for each in range(axis.size or 0))
    ]

    def inert(points: Array) -> Array:
        rows = [without_effect(*zip(deciding, row, strict=True)) for row in points[:, deciding].tolist()]
        return np.array(rows, dtype=bool).reshape(points.shape)

    return inert if deciding or any(without_effect()) else None


def with_savings(space: Space, estimator: Estimator, share: bool | str) -> Space:
    space = replace(space, inert=_inert(space, estimator))
    if not share:
        return space

    def last_step(params: Mapping[str, Any]) -> tuple[str, Any]:
        """The prefix of the last step's parameter names, and its rule."""
        try:
            path, step = specs.stages(specs.configure(estimator, params))[-1]
            prefix = "".join(f"{label}__" for label in path.split("/")[1:])
            return prefix, find_rule(step, share == "approximate")
        except Exception:  # Whatever is wrong with this candidate, its own fit will say it best.
            return "", None

    def is_free(name: str, params: Mapping[str, Any]) -> bool:
        prefix, rule = last_step(params)
        return rule is not None and name in [prefix + own for own in rule.parameters]

    start = space.starts[-1][1]
    prefix, _ = last_step(start)
    names = {at: space.names[at] for at in space.varying}
    before = [at for at, name in names.items() if not f"{name}__".startswith(prefix)]
    free = {
        name.removeprefix(prefix): at
        for at, name in names.items()
        if space.axes[at].ordered and is_free(name, start)
    }
    shared_axis = None
    if free:
        own = min(free, key=lambda name: name not in _COUNTS)
        shared_axis = SharedAxis(
            free[own], own in _COUNTS, own in SIZE_PARAMETERS, lambda params: is_free(prefix + own, params)
        )
    return replace(space, shared_axis=shared_axis, prefix_axes=before)
