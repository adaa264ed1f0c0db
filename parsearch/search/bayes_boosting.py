"""Prepares a Bayesian search's spaces for boosters: who is stopped early, and at which rate to explore."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array, Stopping
from parsearch.search.stopping import Params, no_booster, refuse_obstacle, stopping_for, up_to_own_rounds
from parsearch.spaces.axes import Choice, Numbers, Range
from parsearch.spaces.parsing import names_outside
from parsearch.spaces.rounds import Booster, booster_of, whole_values
from parsearch.spaces.space import Space

#: Fits are cheap at this learning rate, and rank settings much as they do at a lower one.
_EXPLORING_RATE = 0.15
# With a lower product of rate and most rounds, the rounds run out first, and the rate has to be searched.
_LEAST_ROOM = 40
_MIN_PROPOSALS_FOR_STAGES = 10


class BoosterSpaces:
    """``setting`` is the search's ``early_stopping``. None stops boosters whose rounds are in their space."""

    def __init__(self, estimator: Estimator, setting: int | None, refit: object) -> None:
        self._estimator = estimator
        self._setting = setting
        self._refit = refit

    def with_rounds(self, spaces: Sequence[Space]) -> list[Space]:
        """If stopping was asked for, the rounds are a parameter of each booster's space."""
        if not self._setting:
            return list(spaces)
        found = [self._boosters(space) for space in spaces]
        if not any(map(any, found)):
            raise no_booster(specs.configure(self._estimator, spaces[0].params(_middle(spaces[0]))))
        widened = []
        for space, boosters in zip(spaces, found, strict=True):
            for booster in filter(None, boosters):
                refuse_obstacle(booster)
            same = len({each and (each.rounds_name, each.rounds) for each in boosters}) == 1
            if same and (first := boosters[0]) and first.rounds_name not in space.names:
                most = up_to_own_rounds(first)[-1]
                axis = Range(1, most) if most > 1 else Choice([1])
                space = replace(space, names=[*space.names, first.rounds_name], axes=[*space.axes, axis])
            widened.append(space)
        return widened

    def pinned(self, space: Space, given: Sequence[Params], proposals: int) -> Space:
        """The space with the rounds at their most, and in a long search with the rate at which to explore.

        ``given`` are the user's initial points, which keep the values that they name.
        """
        boosters = self._boosters(space)
        first = boosters[0]
        allowed = self._allowed(space, first)
        uniform = all(each and first and each.rounds_name == first.rounds_name for each in boosters)
        if not (first and allowed and uniform) or any(each and each.obstacle for each in boosters):
            return self._without_shared_rounds(space)
        values: dict[str, float] = {first.rounds_name: allowed[-1]}
        axes = dict(zip(space.names, space.axes, strict=True))
        others = {space.names[at] for at in space.varying} - {first.rounds_name, first.rate_name}
        axis = axes.get(first.rate_name)
        if others and proposals >= _MIN_PROPOSALS_FOR_STAGES and isinstance(axis, Numbers) and not axis.size:
            rate = min(_EXPLORING_RATE, axis.value(1))
            if rate >= 2 * axis.low and rate * allowed[-1] >= _LEAST_ROOM:
                values[first.rate_name] = rate
        pins = {space.names.index(name): axes[name].locate(value) or 0.0 for name, value in values.items()}

        def pin(point: Array, params: Params, own: Params) -> tuple[Array, Params]:
            moved = {at: to for at, to in pins.items() if space.names[at] not in own}
            point = point.copy()
            point[list(moved)] = list(moved.values())
            return point, {
                **params,
                **{space.names[at]: space.axes[at].value(to) for at, to in moved.items()},
            }

        named = chain((each for each in given if not names_outside(space, each)), repeat({}))
        starts = [pin(*start, own) for start, own in zip(space.starts, named, strict=False)]
        return self._without_shared_rounds(replace(space, pinned=pins, starts=starts))

    def stopping(self, space: Space, params: Params) -> Stopping | None:
        booster = self._booster(params)
        if booster is None or booster.obstacle or self._setting is False:
            return None
        allowed = self._allowed(space, booster)
        if not allowed:
            asked = self._setting and booster.rounds_name not in space.names
            return (
                stopping_for(booster, self._setting, up_to_own_rounds(booster), self._refit)
                if asked
                else None
            )
        if space.pinned and booster.rounds != allowed[-1]:  # An initial point with rounds of its own.
            return None
        return stopping_for(booster, self._setting, allowed, self._refit)

    def _without_shared_rounds(self, space: Space) -> Space:
        """A stopped fit has tried all the rounds already."""
        shared = space.shared_axis
        if shared is None:
            return space

        def applies(params: Params) -> bool:
            return shared.applies(params) and self.stopping(space, params) is None

        return replace(space, shared_axis=None if space.pinned else replace(shared, applies=applies))

    def _allowed(self, space: Space, booster: Booster | None) -> Sequence[int]:
        if booster is None or self._setting is False or booster.rounds_name not in space.names:
            return ()
        allowed = whole_values(space.axes[space.names.index(booster.rounds_name)])
        return allowed if self._setting or len(allowed) > 1 else ()

    def _booster(self, params: Params) -> Booster | None:
        try:
            return booster_of(specs.configure(self._estimator, params))
        except Exception:  # Whatever is wrong with this candidate, its own fit will say it best.
            return None

    def _boosters(self, space: Space) -> list[Booster | None]:
        """That of the middle of the space, and then with each category in turn."""
        params = space.params(_middle(space))
        changes = [
            {name: value}
            for name, axis in zip(space.names, space.axes, strict=True)
            if isinstance(axis, Choice) and not axis.ordered
            for value in axis.values
        ]
        return [self._booster({**params, **change}) for change in ({}, *changes)]


def _middle(space: Space) -> Array:
    return np.full(len(space.axes), 0.5)
