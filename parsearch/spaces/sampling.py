"""Candidates from a space without a surrogate: grids, independent draws and an even sequence."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from scipy.stats import qmc

from parsearch.spaces.axes import Axis, Choice, Range
from parsearch.spaces.space import Space

#: A space as it is written: a range or a list of values for each parameter. A random search, a Bayesian
#: search and `compare_searches` all take it as it is.
Dimensions = Mapping[str, Range | Sequence[Any]]
Grid = dict[str, Sequence[Any]]


def count_points(grids: Sequence[Mapping[str, Sequence[Any]]]) -> int:
    return sum(prod(map(len, grid.values())) for grid in grids)


def distributions(space: Space) -> dict[str, Axis | list[Any]]:
    """The space for a random search. Equally likely values stay a list, which is drawn without repeats."""
    return {
        name: axis.values if isinstance(axis, Choice) and _equally_likely(axis) else axis
        for name, axis in zip(space.names, space.axes, strict=True)
    }


def _equally_likely(axis: Choice) -> bool:
    count = len(axis.values)
    return np.allclose([axis.level(at) for at in range(count)], _midpoints(count))


def _midpoints(count: int) -> list[float]:
    """The middles of equal parts of an axis. Its ends would make a coarse grid look worse than it is."""
    return [(part + 0.5) / count for part in range(count)]


def grid_within(space: Space, budget: float) -> Grid:
    """Every listed value, and as many values of each range as fit the budget, but at least two."""
    counts = [len(axis.values) if isinstance(axis, Choice) else min(axis.size or 2, 2) for axis in space.axes]
    while growing := [
        at
        for at, axis in enumerate(space.axes)
        if counts[at] != axis.size and prod(counts) // counts[at] * (counts[at] + 1) <= budget
    ]:
        counts[min(growing, key=counts.__getitem__)] += 1
    return {name: _levels(axis, n) for name, axis, n in zip(space.names, space.axes, counts, strict=True)}


def _levels(axis: Axis, count: int) -> list[Any]:
    if isinstance(axis, Choice):
        return axis.values
    positions = map(axis.level, range(count)) if count == axis.size else _midpoints(count)
    return list(dict.fromkeys(map(axis.value, positions)))


def rounded_grid(dimensions: Dimensions, points: int) -> Grid:
    """Every listed value, and up to ``points`` round values of each range, from end to end."""
    positions = np.linspace(0, 1, points).tolist()
    return {
        name: list(dict.fromkeys(map(values.rounded, positions))) if isinstance(values, Range) else values
        for name, values in dimensions.items()
    }


def rounded_sequence(dimensions: Dimensions, seed: int) -> Iterator[dict[str, Any]]:
    """Endless candidates from a Halton sequence, which covers a space more evenly than independent draws."""
    sequence = qmc.Halton(len(dimensions), seed=seed)
    while True:
        yield {
            name: values.rounded(at) if isinstance(values, Range) else values[int(at * len(values))]
            for (name, values), at in zip(dimensions.items(), sequence.random()[0], strict=True)
        }
