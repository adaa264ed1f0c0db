"""Finds where a candidate of an earlier search lies, in spaces that may have changed since."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from parsearch.core.keys import Describer
from parsearch.core.records import Array
from parsearch.core.specs import ATOMS, is_estimator
from parsearch.spaces.axes import Axis, Numbers
from parsearch.spaces.parsing import OwnValues
from parsearch.spaces.space import Space


@dataclass(frozen=True)
class Place:
    space: int
    #: Its positions are below 0 or above 1 where a range has been narrowed past the candidate.
    point: Array
    #: The same candidate, with the parameters that the space names.
    params: Mapping[str, Any]
    #: How many of its values the space does not have.
    outside: int


def place(params: Mapping[str, Any], spaces: Sequence[Space], own_values: OwnValues) -> Place | None:
    """The place in the space that suits best. None if the candidate says nothing about any of them."""
    try:
        own = own_values(params)
    except (ValueError, TypeError, AttributeError):  # The estimator refuses these parameters.
        return None
    places = (_place(params, own, number, space) for number, space in enumerate(spaces))
    return min(
        filter(None, places),
        key=lambda each: (each.outside, each.params.keys() != params.keys()),
        default=None,
    )


def _place(params: Mapping[str, Any], own: Mapping[str, Any], number: int, space: Space) -> Place | None:
    describe = Describer()
    for name in params.keys() - set(space.names):
        if name not in own or is_estimator(params[name]) or describe(params[name]) != describe(own[name]):
            return None
    point, placed, outside = np.full(len(space.axes), 0.5), {}, 0
    for at, (name, axis) in enumerate(zip(space.names, space.axes, strict=True)):
        value = placed[name] = params.get(name, own.get(name))
        position = _locate(axis, value) if name in params or name in own else None
        if position is None:
            if is_estimator(value):  # Another model's scores are no guide to this one's.
                return None
            outside += 1
            position = axis.extrapolate(value)
        elif not isinstance(value, ATOMS):
            placed[name] = axis.value(position)
        point[at] = 0.5 if position is None else position
    return Place(number, point, placed, outside)


def _locate(axis: Axis, value: object) -> float | None:
    # To scikit-learn, 1.0 is often a share where 1 is a count.
    is_share = isinstance(axis, Numbers) and axis.whole and not isinstance(value, Integral)
    return None if is_share else axis.locate(value)
