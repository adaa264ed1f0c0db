"""A space of parameters as a unit cube, and what is cheap to try in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from parsearch.core.records import Array
from parsearch.spaces.axes import Axis, Numbers

# Where a fit's further candidates lie on a shared axis: at fractions of its own value, or on both sides.
_SIZE_RATIOS = np.array([0.8, 0.62, 0.45, 0.25])
_OFFSETS = np.array([-0.3, -0.15, -0.05, 0.05, 0.15, 0.3])


@dataclass(frozen=True)
class SharedAxis:
    """An axis along which one fit answers many values."""

    axis: int
    #: Whether a fit answers only the values below its own, as with the number of trees.
    downwards: bool
    #: Whether a fit's cost is in proportion to the value.
    costly: bool
    #: Whether that holds for a candidate with these parameters.
    applies: Callable[[Mapping[str, Any]], bool]


@dataclass(frozen=True, eq=False)
class Space:
    """Each parameter is an axis, and a point has a position from 0 to 1 on each."""

    names: Sequence[str]
    axes: Sequence[Axis]
    #: The exact number of proposals to make here. None shares a budget with the other spaces.
    quota: int | None = None
    shared_axis: SharedAxis | None = None
    #: The axes of the steps before the last. Workers keep their output, so repeating them is cheap.
    prefix_axes: Sequence[int] = ()
    #: Points to try first, each with the exact parameters that it stands for.
    starts: Sequence[tuple[Array, Mapping[str, Any]]] = field(default=())
    #: From points, which of their positions have no effect, as ``gamma`` has none with a linear kernel.
    inert: Callable[[Array], Array] | None = None
    #: By axis, the position of every proposal: a stopped booster's rounds, and then perhaps its rate.
    pinned: Mapping[int, float] = field(default_factory=dict)

    @property
    def varying(self) -> list[int]:
        return [at for at, axis in enumerate(self.axes) if axis.size != 1 and at not in self.pinned]

    def params(self, point: Array) -> dict[str, Any]:
        return {name: axis.value(at) for name, axis, at in zip(self.names, self.axes, point, strict=True)}

    def snap(self, points: Array) -> Array:
        snapped = np.clip(points, 0, 1)
        for at, axis in enumerate(self.axes):
            snapped[:, at] = self.pinned[at] if at in self.pinned else axis.snap(snapped[:, at])
        return snapped

    def effective(self, points: Array) -> Array:
        """The points for measuring distances: all values of a parameter that has no effect are one."""
        return points if self.inert is None else np.where(self.inert(points), 0.5, points)

    def every_point(self) -> Iterator[Array]:
        """All the points of a finite space, and none of another."""
        sizes = [1 if at in self.pinned else axis.size or 0 for at, axis in enumerate(self.axes)]
        for number in range(prod(sizes)):
            point = []
            for at, (axis, size) in enumerate(zip(self.axes, sizes, strict=True)):
                number, level = divmod(number, size)
                point.append(self.pinned[at] if at in self.pinned else axis.level(level))
            yield np.array(point)

    def shared_points(self, point: Array, params: Mapping[str, Any]) -> list[tuple[Array, dict[str, Any]]]:
        """The further points, with their parameters, that the fit for this one answers."""
        shared_axis = self.shared_axis
        if shared_axis is None or not shared_axis.applies(params):
            return []
        axis, name, own = self.axes[shared_axis.axis], self.names[shared_axis.axis], point[shared_axis.axis]
        if not shared_axis.downwards:
            positions = own + _OFFSETS
        elif isinstance(axis, Numbers):
            positions = axis.positions(np.maximum(params[name] * _SIZE_RATIOS, axis.low))
        else:
            positions = own * _SIZE_RATIOS
        points = np.tile(point, (len(positions), 1))
        points[:, shared_axis.axis] = axis.snap(np.clip(positions, 0, 1))
        return [(each, {**params, name: axis.value(each[shared_axis.axis])}) for each in points]


def count_proposals(spaces: Sequence[Space], n_iter: int) -> int:
    """The most proposals in all, if the spaces without a quota share ``n_iter``."""
    quotas = [space.quota for space in spaces]
    return sum(filter(None, quotas)) + n_iter * (None in quotas)
