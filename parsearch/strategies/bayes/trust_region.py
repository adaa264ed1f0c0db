"""The surrogate for a plain function: expected improvement, mostly within a box around the best point."""

from itertools import cycle

import numpy as np

from parsearch.core.records import Array
from parsearch.spaces.space import Space
from parsearch.strategies.bayes.improvement import ExpectedImprovement
from parsearch.strategies.bayes.surrogate import Evidence

# A function may be far more rugged than a cross-validation score. A process cannot follow that over the
# whole space, and would spend its proposals in the corners. So these kinds of box take turns.
_TURNS = ("whole", "leaders", "one axis", "small", "leaders", "one axis", "leaders", "small", "one axis")
_LEADERS = 6
# How far each kind of box reaches from its centre.
_SMALL, _LARGE = 0.025, 0.3


class TrustRegion(ExpectedImprovement):
    def __init__(self, space: Space, random: np.random.Generator) -> None:
        super().__init__(space, random)
        self._turns = cycle(_TURNS)
        self._axes = cycle(space.varying)
        # A box always holds the neighbours of a whole number, and every category.
        self._least_reach = np.array(
            [1.5 / (axis.size or np.inf) if axis.ordered else 1 for axis in space.axes]
        )

    def _region(self, ranked: Array, evidence: Evidence) -> tuple[Array, Array]:
        turn, centre = next(self._turns), np.clip(ranked[0], 0, 1)
        if turn == "whole" or not self._space.varying:
            return super()._region(ranked, evidence)
        reach = np.full(len(centre), _SMALL)
        if turn == "leaders":
            squares = ((ranked[:_LEADERS] - centre) ** 2).mean(axis=0)
            reach = np.clip(np.sqrt((squares + squares.mean()) / 2), _SMALL, _LARGE)
        reach = np.maximum(reach, self._least_reach)
        if turn == "one axis":
            reach = np.maximum(reach, _LARGE) * (np.arange(len(centre)) == next(self._axes))
        return np.clip(centre - reach, 0, 1), np.clip(centre + reach, 0, 1)
