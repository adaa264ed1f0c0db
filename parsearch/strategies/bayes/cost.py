"""What a point will cost to try, from what is shared and, where they may be used, from measured times."""

from collections.abc import Callable

import numpy as np

from parsearch.core.records import Array
from parsearch.spaces.axes import Numbers
from parsearch.spaces.space import Space

# Priors, until fits have been timed: how cost grows with an ensemble's size, and the logarithm of the cost's
# ratio when the steps before the last are cached.
_SIZE_POWER = 0.8
_CACHED = -0.5
_SHRINKAGE = 0.3


def log_cost(space: Space, proposed: Array, seconds: Array) -> Callable[[Array], Array]:
    """A function from points to the logarithm of their cost, by a linear model."""
    ordered = [at for at, axis in enumerate(space.axes) if axis.ordered]
    # Irrational weights give each combination of the prefix's values a number of its own.
    irrationals = np.sqrt(np.arange(2, len(space.prefix_axes) + 2) + np.pi)

    def prefix_ids(points: Array) -> Array:
        return (points[:, list(space.prefix_axes)] * irrationals).sum(axis=1)

    def features(points: Array, cached: Array) -> Array:
        size = np.zeros(len(points))
        if (
            space.shared_axis
            and space.shared_axis.costly
            and isinstance(axis := space.axes[space.shared_axis.axis], Numbers)
        ):
            sizes = np.log(np.maximum(axis.numbers(np.append(points[:, space.shared_axis.axis], 0.5)), 1))
            size = sizes[:-1] - sizes[-1]
        # The constant is large so that shrinkage leaves it free.
        return np.column_stack(
            [size, cached & bool(space.prefix_axes), np.full(len(points), 100), points[:, ordered]]
        )

    known, first = np.unique(prefix_ids(proposed), return_index=True)
    weights = np.concatenate([[_SIZE_POWER, _CACHED], np.zeros(1 + len(ordered))])
    if (timed := seconds > 0).any():
        design = features(proposed, ~np.isin(np.arange(len(proposed)), first))[timed]
        errors = np.log(seconds[timed]) - design @ weights
        weights += np.linalg.solve(design.T @ design + _SHRINKAGE * np.eye(len(weights)), design.T @ errors)
    return lambda points: features(points, np.isin(prefix_ids(points), known)) @ weights
