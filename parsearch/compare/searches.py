"""The five kinds of search, each made from one description of a space."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from sklearn.base import clone

from parsearch.core import specs
from parsearch.core.records import Estimator
from parsearch.search.base import Search
from parsearch.search.bayes import BayesSearchCV
from parsearch.search.grid import GridSearchCV, RandomizedSearchCV
from parsearch.search.halving import HalvingRandomSearchCV
from parsearch.spaces.axes import Axis, Choice
from parsearch.spaces.parsing import read_spaces
from parsearch.spaces.space import Space

SEARCHES = ("grid", "random", "raced", "halving", "bayes")

#: How many times larger than the other searches a grid may be.
_MAX_GRID_EXCESS = 20


@dataclass(frozen=True)
class _Draws:
    """An axis as a distribution for scikit-learn's sampler."""

    axis: Axis

    def rvs(self, random_state: Any) -> Any:
        return self.axis.value(random_state.uniform())


class Contenders:
    """With one seed, the random, raced and halving searches start from the same candidates."""

    def __init__(self, estimator: Estimator, space: Any, n_iter: int) -> None:
        given = [space] if isinstance(space, Mapping) else space
        if not all(isinstance(each, Mapping) for each in given):
            raise TypeError("space must be a dict from parameter names to their values, or a list of dicts.")
        self.estimator, self.n_iter = _uncached(estimator), n_iter
        self._given = [{name: _uncached_choices(values) for name, values in each.items()} for each in given]
        self._spaces = read_spaces(self._given if space else space)
        #: A candidate from each space.
        self.middles = [each.params(np.full(len(each.axes), 0.5)) for each in self._spaces]
        for params in self.middles:
            specs.configure(self.estimator, params)  # A misspelt name is refused here, before any fit.

    def make(self, name: str, seed: int) -> Search:
        if name == "grid":
            return GridSearchCV(self.estimator, self.grids())
        if name == "bayes":
            return BayesSearchCV(self.estimator, self._given, n_iter=self.n_iter, random_state=seed)
        drawn, n_iter = self.distributions()
        if name == "halving":
            options: dict[str, Any] = {"min_resources": "exhaust", "random_state": seed}
            return HalvingRandomSearchCV(self.estimator, drawn, n_candidates=n_iter, **options)
        return RandomizedSearchCV(
            self.estimator, drawn, n_iter=n_iter, race=name == "raced", random_state=seed
        )

    def distributions(self) -> tuple[list[dict[str, Any]], int]:
        """The spaces as a random search takes them, and how many candidates it can draw."""
        drawn = [dict(zip(each.names, map(_distribution, each.axes), strict=True)) for each in self._spaces]
        if any(isinstance(values, _Draws) for each in drawn for values in each.values()):
            return drawn, self.n_iter
        return drawn, min(self.n_iter, _count_points(drawn))

    def grids(self) -> list[dict[str, list[Any]]]:
        grids = [_grid(space, self.n_iter / len(self._spaces)) for space in self._spaces]
        if (points := _count_points(grids)) > _MAX_GRID_EXCESS * self.n_iter:
            raise ValueError(
                f"The smallest grid over this space has {points:,} points, where the other searches try "
                f"{self.n_iter:,}. Leave 'grid' out of searches, or raise n_iter."
            )
        return grids


def _count_points(grids: Sequence[Mapping[str, Sequence[Any]]]) -> int:
    return sum(prod(map(len, grid.values())) for grid in grids)


def _middles(count: int) -> list[float]:
    """The middles of equal parts of an axis. Its ends would make a coarse grid look worse than it is."""
    return [(part + 0.5) / count for part in range(count)]


def _distribution(axis: Axis) -> Any:
    """Equally likely values stay a list, which is drawn from without repeats."""
    if isinstance(axis, Choice):
        count = len(axis.values)
        if np.allclose([axis.level(at) for at in range(count)], _middles(count)):
            return axis.values
    return _Draws(axis)


def _grid(space: Space, budget: float) -> dict[str, list[Any]]:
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
    positions = map(axis.level, range(count)) if count == axis.size else _middles(count)
    return list(dict.fromkeys(map(axis.value, positions)))


def _uncached(value: Any) -> Any:
    """A pipeline's ``memory`` would hand one search's fitted steps to the next."""
    params = value.get_params() if specs.is_estimator(value) else {}
    caches = [
        name
        for name, held in params.items()
        if name.rpartition("__")[2] == "memory"
        and (isinstance(held, str | os.PathLike) or hasattr(held, "cache"))
    ]
    return clone(value).set_params(**dict.fromkeys(caches)) if caches else value


def _uncached_choices(dimension: Any) -> Any:
    values = getattr(dimension, "categories", dimension)
    if isinstance(values, list | tuple) and any(_uncached(value) is not value for value in values):
        return [_uncached(value) for value in values]
    return dimension
