"""The five kinds of search, each made from one description of a space."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.search.base import Search
from parsearch.search.bayes import BayesSearchCV
from parsearch.search.grid import GridSearchCV, RandomizedSearchCV
from parsearch.search.halving import HalvingRandomSearchCV
from parsearch.spaces.axes import Axis
from parsearch.spaces.parsing import read_spaces
from parsearch.spaces.sampling import Grid, count_points, distributions, grid_within

SEARCHES = ("grid", "random", "raced", "halving", "bayes")

#: How many times larger than the other searches a grid may be.
_MAX_GRID_EXCESS = 20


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
        drawn: list[dict[str, Any]] = [distributions(space) for space in self._spaces]
        if any(isinstance(values, Axis) for each in drawn for values in each.values()):
            return drawn, self.n_iter
        return drawn, min(self.n_iter, count_points(drawn))

    def grids(self) -> list[Grid]:
        grids = [grid_within(space, self.n_iter / len(self._spaces)) for space in self._spaces]
        if (points := count_points(grids)) > _MAX_GRID_EXCESS * self.n_iter:
            raise ValueError(
                f"The smallest grid over this space has {points:,} points, where the other searches try "
                f"{self.n_iter:,}. Leave 'grid' out of searches, or raise n_iter."
            )
        return grids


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
