"""Chooses the next point among several spaces, and never the same one twice."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from scipy.stats import qmc

from parsearch.core.keys import Describer
from parsearch.core.records import Array
from parsearch.spaces.space import Space
from parsearch.strategies.bayes.surrogate import Aim, Evidence, Surrogate
from parsearch.strategies.racing.standings import Estimates

MakeSurrogate = Callable[[Space, np.random.Generator], Surrogate]
Setting = tuple[Array, Mapping[str, Any]]

_MIN_RESULTS = 2
_RANDOM_TRIES = 64
# The share of results whose differences the surrogate sees at full size.
_NEAR_THE_BEST = 0.3
# In standard errors of the leaders' score.
_FLOOR = 0.3
# In standard deviations of one fold's noise.
_BROAD_FLOOR = 3
# Alone, fine proposals chase luck on a rough score, and broad ones settle on the first plateau.
_AIMS: tuple[Aim, ...] = ("rival", "broad", "fine", "broad", "fine", "broad")


@dataclass(frozen=True)
class Proposal:
    space: int
    #: The proposed point and its parameters, then the others that the same fit answers.
    settings: Sequence[Setting]


class _Region:
    """One space, and what has been proposed in it."""

    def __init__(self, space: Space, random: np.random.Generator, make: MakeSurrogate) -> None:
        self.space = space
        self.surrogate = make(space, random)
        self.starts = deque(space.starts)
        self.design = qmc.Halton(max(len(space.axes), 1), seed=random)
        self.unvisited = space.every_point()
        self.exhausted = False
        #: For each candidate: its point, its row in the standings and its proposal's number in this space.
        self.points = np.empty((0, len(space.axes)))
        self.rows = np.empty(0, dtype=int)
        self.owners = np.empty(0, dtype=int)
        #: For each proposal: its first candidate's place in those arrays, and the seconds for one fit.
        self.heads = np.empty(0, dtype=int)
        self.seconds = np.empty(0)

    def spread_out(self) -> Iterator[Array]:
        for _ in range(_RANDOM_TRIES):
            yield self.space.snap(self.design.random(1)[:, : len(self.space.axes)])[0]

    def evidence(self, values: Array, seen: Array, best: float, aim: Aim) -> Evidence:
        values = values[self.rows]
        # Candidates from one fit say much the same. Its ends, and the best that lasted, stand for them all.
        ranked = np.lexsort((-values, -seen[self.rows].sum(axis=1), self.owners))
        tails = np.append(self.heads[1:], len(values)) - 1
        chosen = np.unique(np.concatenate([self.heads, tails, ranked[self.heads]]))
        chosen = chosen[~np.isnan(values[chosen])]
        seen = seen[self.rows[chosen]]
        tilts = seen / seen.sum(axis=1, keepdims=True) - 1 / seen.shape[1]
        proposed = self.points[self.heads]
        pending = proposed[np.isnan(values[self.heads])]
        points = self.points[chosen]
        return Evidence(points, values[chosen], tilts, best, pending, proposed, self.seconds, aim)


class Proposer:
    """Makes ``n_iter`` proposals among the spaces that have no quota of their own.

    The first ``n_initial`` in each space are spread over it. Zero leaves that number to the space's size.
    """

    def __init__(
        self, spaces: Sequence[Space], n_iter: int, n_initial: int, make: MakeSurrogate, seed: int
    ) -> None:
        randoms = np.random.default_rng(seed).spawn(len(spaces))
        self._regions = [_Region(space, random, make) for space, random in zip(spaces, randoms, strict=True)]
        self._n_iter = n_iter
        self._n_initial = n_initial
        self._describe = Describer()
        self._tried: set[str] = set()
        self._made: list[tuple[_Region, int]] = []
        self._rows = 0

    def timed(self, proposal: int, seconds: float) -> None:
        region, number = self._made[proposal]
        region.seconds[number] = np.fmin(region.seconds[number], seconds)

    def propose(self, estimates: Estimates) -> Proposal | None:
        """``estimates`` has a row for each candidate of the earlier proposals."""
        aim = _AIMS[len(self._made) % len(_AIMS)]
        values = _warped(estimates, aim)
        while regions := [region for region in self._regions if self._has_room(region)]:
            region, settings = self._choose(regions, values, estimates.seen, aim)
            setting = next(filter(self._claim, settings), None)
            if setting is not None:
                return self._record(region, [setting, *filter(self._claim, region.space.rungs(*setting))])
            region.exhausted = True
        return None

    def _has_room(self, region: _Region) -> bool:
        if region.exhausted:
            return False
        if region.space.quota is not None:
            return len(region.heads) < region.space.quota
        return sum(len(each.heads) for each in self._regions if each.space.quota is None) < self._n_iter

    def _choose(
        self, regions: list[_Region], values: Array, seen: Array, aim: Aim
    ) -> tuple[_Region, Iterable[Setting]]:
        def unexplored(region: _Region) -> bool:
            wanted = self._n_initial or min(len(region.space.varying) + 2, 8)
            return bool(region.starts) or len(region.heads) < wanted

        informed = [
            region
            for region in regions
            if np.count_nonzero(~np.isnan(values[region.rows[region.heads]])) >= _MIN_RESULTS
        ]
        points: Iterable[Array] = ()
        if (new := list(filter(unexplored, regions))) or not informed:
            region = min(new or regions, key=lambda region: len(region.heads))
        else:
            counts = seen.sum(axis=1)
            best = values[counts == counts.max()].max()
            if aim == "rival" and len(informed) > 1:
                rivals = sorted(informed, key=lambda region: -np.nanmax(values[region.rows]))[1:]
                informed = [rivals[len(self._made) // len(_AIMS) % len(rivals)]]
                best = np.nanmax(values[informed[0].rows])
            offers = [each.surrogate.suggest(each.evidence(values, seen, best, aim)) for each in informed]
            at = max(range(len(offers)), key=lambda at: offers[at][1])
            region, points = informed[at], offers[at][0]
        starts = (region.starts.popleft() for _ in range(len(region.starts)))
        points = chain(points, region.spread_out(), region.unvisited)
        return region, chain(starts, ((point, region.space.params(point)) for point in points))

    def _claim(self, setting: Setting) -> bool:
        key = self._describe(dict(sorted(setting[1].items())))
        fresh = key not in self._tried
        self._tried.add(key)
        return fresh

    def _record(self, region: _Region, settings: list[Setting]) -> Proposal:
        number = len(region.heads)
        self._made.append((region, number))
        region.heads = np.append(region.heads, len(region.rows))
        region.seconds = np.append(region.seconds, np.nan)
        region.points = np.vstack([region.points, *(point for point, _ in settings)])
        region.rows = np.append(region.rows, self._rows + np.arange(len(settings)))
        region.owners = np.append(region.owners, [number] * len(settings))
        self._rows += len(settings)
        return Proposal(self._regions.index(region), settings)


def _warped(estimates: Estimates, aim: Aim) -> Array:
    """Scores on a scale that keeps the best apart and squeezes the rest. A failure is worst of all."""
    means, counts = estimates.means, estimates.seen.sum(axis=1)
    values = np.full(len(means), np.nan)
    scored = ~np.isnan(means)
    if not scored.any():
        return np.where(counts > 0, 0.0, values)
    gaps = means[scored].max() - means[scored]
    scale = np.quantile(gaps[gaps > 0], _NEAR_THE_BEST) if gaps.any() else 1.0
    # Without a floor, results that crowd round one peak would make everything else look hopeless.
    floor = max(_FLOOR * estimates.standard_error, _BROAD_FLOOR * estimates.noise * (aim == "broad"))
    values[scored] = -np.log1p(gaps / max(scale, floor))
    values[~scored & (counts > 0)] = values[scored].min() - 0.5
    return (values - np.nanmean(values)) / (np.nanstd(values) or 1.0)
