"""Chooses the next point among several spaces, and never the same one twice."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from scipy.stats import qmc

from parsearch.core.keys import Describer
from parsearch.core.records import Array
from parsearch.spaces.space import Space, count_proposals
from parsearch.strategies.bayes.surrogate import Aim, Evidence, Surrogate
from parsearch.strategies.racing.fold_scores import Estimates

MakeSurrogate = Callable[[Space, np.random.Generator], Surrogate]
Setting = tuple[Array, Mapping[str, Any]]

_MIN_RESULTS = 2
_RANDOM_TRIES = 64
# The share of results whose differences the surrogate sees at full size.
_NEAR_THE_BEST = 0.3
# The least scale of score differences, in standard errors of the leaders' score.
_FLOOR = 0.3
# The same for broad proposals, in standard deviations of one fold's noise.
_BROAD_FLOOR = 3
# The aims take turns. Fine proposals alone would follow noise, and broad ones alone would stop too early.
_AIMS: tuple[Aim, ...] = ("rival", "broad", "fine", "broad", "fine", "broad")


@dataclass(frozen=True)
class Proposal:
    space: int
    #: The proposed point and its parameters, then the others that the same fit answers.
    settings: Sequence[Setting]


class _SpaceState:
    """One space, and what has been proposed in it."""

    def __init__(self, space: Space, random: np.random.Generator, make: MakeSurrogate) -> None:
        self.space = space
        self.surrogate = make(space, random)
        self.starts = deque(space.starts)
        self.design = qmc.Halton(max(len(space.axes), 1), seed=random)
        self.unvisited = space.every_point()
        self.exhausted = False
        #: For each candidate: its point, its row in the fold scores and its proposal's number in this space.
        self.points = np.empty((0, len(space.axes)))
        self.rows = np.empty(0, dtype=int)
        self.proposal_numbers = np.empty(0, dtype=int)
        #: For each proposal: its first candidate's place in those arrays, and the seconds for one fit.
        self.first_candidates = np.empty(0, dtype=int)
        self.seconds = np.empty(0)
        #: Earlier results that are no candidates, since they lie outside the space. Their rows count from
        #: the end of the estimates.
        self.outside_points = np.empty((0, len(space.axes)))
        self.outside_rows = np.empty(0, dtype=int)

    @property
    def known_rows(self) -> Array:
        """A row for each proposal, and for each result outside the space."""
        return np.append(self.rows[self.first_candidates], self.outside_rows)

    def spread_out(self) -> Iterator[Array]:
        for _ in range(_RANDOM_TRIES):
            yield self.space.snap(self.design.random(1)[:, : len(self.space.axes)])[0]

    def evidence(self, values: Array, seen: Array, best: float, aim: Aim) -> Evidence:
        outside_values, values = values[self.outside_rows], values[self.rows]
        # Candidates from one fit say much the same. The first, the last and the best stand for all.
        ranked = np.lexsort((-values, -seen[self.rows].sum(axis=1), self.proposal_numbers))
        last_candidates = np.append(self.first_candidates[1:], len(values)) - 1
        chosen = np.unique(
            np.concatenate([self.first_candidates, last_candidates, ranked[self.first_candidates]])
        )
        chosen = chosen[~np.isnan(values[chosen])]
        seen = seen[np.append(self.rows[chosen], self.outside_rows)]
        fold_weights = seen / seen.sum(axis=1, keepdims=True) - 1 / seen.shape[1]
        proposed = self.points[self.first_candidates]
        pending = proposed[np.isnan(values[self.first_candidates])]
        points, values = (
            np.vstack([self.points[chosen], self.outside_points]),
            np.append(values[chosen], outside_values),
        )
        return Evidence(points, values, fold_weights, best, pending, proposed, self.seconds, aim)


class Proposer:
    """Makes ``n_iter`` proposals among the spaces that have no quota of their own.

    The first ``n_initial`` in each space are spread over it. Zero leaves that number to the space's size.
    """

    def __init__(
        self, spaces: Sequence[Space], n_iter: int, n_initial: int, make: MakeSurrogate, seed: int
    ) -> None:
        randoms = np.random.default_rng(seed).spawn(len(spaces))
        self._states = [
            _SpaceState(space, random, make) for space, random in zip(spaces, randoms, strict=True)
        ]
        self.total = count_proposals(spaces, n_iter)
        self._n_iter = n_iter
        self._n_initial = n_initial
        self._describe = Describer()
        self._tried: set[str] = set()
        self._made: list[tuple[_SpaceState, int]] = []
        self._rows = 0
        self._outside: Estimates | None = None

    def inherit(self, proposal: Proposal) -> None:
        """Count a proposal of an earlier search as one of this search."""
        state = self._states[proposal.space]
        self._tried.update(map(self._key, proposal.settings))
        state.starts = deque(start for start in state.starts if self._key(start) not in self._tried)
        state.design.fast_forward(1)
        self._record(state, list(proposal.settings))

    def adopt(self, proposal: Proposal) -> bool:
        """Count a proposal of one candidate that was made elsewhere, unless it has been tried."""
        if new := self._mark_if_new(proposal.settings[0]):
            self._record(self._states[proposal.space], list(proposal.settings))
        return new

    def learn_from(self, places: Sequence[tuple[int, Array]], estimates: Estimates) -> None:
        """Know earlier results that lie outside the spaces: for each, a space and a point beside it."""
        self._outside = estimates
        for number, state in enumerate(self._states):
            rows = [row for row, (space, _) in enumerate(places) if space == number]
            state.outside_points = np.array([places[row][1] for row in rows]).reshape(
                len(rows), len(state.space.axes)
            )
            state.outside_rows = np.array(rows, dtype=int) - len(places)

    def timed(self, proposal: int, seconds: float) -> None:
        state, number = self._made[proposal]
        state.seconds[number] = np.fmin(state.seconds[number], seconds)

    def propose(self, estimates: Estimates) -> Proposal | None:
        """``estimates`` has a row for each candidate of the earlier proposals."""
        aim = _AIMS[len(self._made) % len(_AIMS)]
        if (outside := self._outside) is not None:
            means, seen = np.append(estimates.means, outside.means), np.vstack([estimates.seen, outside.seen])
            estimates = replace(estimates, means=means, seen=seen)
        values = _rescaled(estimates, aim)
        while states := [state for state in self._states if self._has_room(state)]:
            state, settings = self._choose(states, values, estimates.seen, aim)
            setting = next(filter(self._mark_if_new, settings), None)
            if setting is not None:
                return self._record(
                    state, [setting, *filter(self._mark_if_new, state.space.shared_points(*setting))]
                )
            state.exhausted = True
        return None

    def _has_room(self, state: _SpaceState) -> bool:
        if state.exhausted:
            return False
        if state.space.quota is not None:
            return len(state.first_candidates) < state.space.quota
        return (
            sum(len(each.first_candidates) for each in self._states if each.space.quota is None)
            < self._n_iter
        )

    def _choose(
        self, states: list[_SpaceState], values: Array, seen: Array, aim: Aim
    ) -> tuple[_SpaceState, Iterable[Setting]]:
        def unexplored(state: _SpaceState) -> bool:
            wanted = self._n_initial or min(len(state.space.varying) + 2, 8)
            return bool(state.starts) or len(state.known_rows) < wanted

        informed = [
            state
            for state in states
            if np.count_nonzero(~np.isnan(values[state.known_rows])) >= _MIN_RESULTS
            and not np.isnan(values[state.rows]).all()
        ]
        points: Iterable[Array] = ()
        if (new := list(filter(unexplored, states))) or not informed:
            state = min(new or states, key=lambda state: len(state.first_candidates))
        else:
            counts = seen[: self._rows].sum(axis=1)
            best = values[: self._rows][counts == counts.max()].max()
            if aim == "rival" and len(informed) > 1:
                rivals = sorted(informed, key=lambda state: -np.nanmax(values[state.rows]))[1:]
                informed = [rivals[len(self._made) // len(_AIMS) % len(rivals)]]
                best = np.nanmax(values[informed[0].rows])
            suggestions = [
                each.surrogate.suggest(each.evidence(values, seen, best, aim)) for each in informed
            ]
            at = max(range(len(suggestions)), key=lambda at: suggestions[at][1])
            state, points = informed[at], suggestions[at][0]
        starts = (state.starts.popleft() for _ in range(len(state.starts)))
        points = chain(points, state.spread_out(), state.unvisited)
        return state, chain(starts, ((point, state.space.params(point)) for point in points))

    def _key(self, setting: Setting) -> str:
        return self._describe(dict(sorted(setting[1].items())))

    def _mark_if_new(self, setting: Setting) -> bool:
        key = self._key(setting)
        fresh = key not in self._tried
        self._tried.add(key)
        return fresh

    def _record(self, state: _SpaceState, settings: list[Setting]) -> Proposal:
        number = len(state.first_candidates)
        self._made.append((state, number))
        state.first_candidates = np.append(state.first_candidates, len(state.rows))
        state.seconds = np.append(state.seconds, np.nan)
        state.points = np.vstack([state.points, *(point for point, _ in settings)])
        state.rows = np.append(state.rows, self._rows + np.arange(len(settings)))
        state.proposal_numbers = np.append(state.proposal_numbers, [number] * len(settings))
        self._rows += len(settings)
        return Proposal(self._states.index(state), settings)


def _rescaled(estimates: Estimates, aim: Aim) -> Array:
    """Scores on a scale that keeps the best apart and squeezes the rest. A failure is worst of all."""
    means, counts = estimates.means, estimates.seen.sum(axis=1)
    values = np.full(len(means), np.nan)
    scored = ~np.isnan(means)
    if not scored.any():
        return np.where(counts > 0, 0.0, values)
    deficits = means[scored].max() - means[scored]
    scale = np.quantile(deficits[deficits > 0], _NEAR_THE_BEST) if deficits.any() else 1.0
    # Without a floor, results that crowd round one peak would make everything else look hopeless.
    floor = max(_FLOOR * estimates.standard_error, _BROAD_FLOOR * estimates.noise * (aim == "broad"))
    values[scored] = -np.log1p(deficits / max(scale, floor))
    values[~scored & (counts > 0)] = values[scored].min() - 0.5
    return (values - np.nanmean(values)) / (np.nanstd(values) or 1.0)
