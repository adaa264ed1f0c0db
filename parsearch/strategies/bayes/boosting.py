"""A Bayesian search whose boosters stop early, and whose leaders are finished at a lower learning rate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parsearch.core.records import Candidate, Outcome, Stopping
from parsearch.spaces.space import Space
from parsearch.strategies.bayes.proposer import Proposal
from parsearch.strategies.bayes.strategy import BayesStrategy
from parsearch.strategies.racing.fold_scores import Estimates
from parsearch.strategies.racing.race import CandidateBatch

# By how much a leader's rate is divided. Its rounds and its cost grow by as much.
_MAX_SLOWING, _LEAST_SLOWING = 7.0, 1.4
#: The most of a time budget that is kept for finishing.
_FINISHING_SHARE = 0.45
# The shares of the most rounds, and of the time that is left, that a fit is planned to use.
_OF_ROUNDS, _OF_TIME = 0.8, 0.8
# The first fits must also wait for their workers to start.
_OF_TIME_AT_FIRST = 0.5
#: The proposals at which a long search finishes a new leader.
_INTERIM = frozenset(round(12 * 1.6**step) for step in range(15))


@dataclass(frozen=True)
class Budget:
    proposals: int
    #: The whole time budget, and a function for what is left of it. Both are infinite without one.
    seconds: float
    seconds_left: Callable[[], float]
    #: From a proposal's number and a figure that depends on the clock, the one that a journal repeats.
    remembered: Callable[[int, int], int]


@dataclass(frozen=True)
class _Explored:
    """A candidate that had all its folds at the rate for exploring."""

    row: int
    rounds: int
    seconds: float


class BoostingStrategy(BayesStrategy):
    """``stopping`` says how a candidate of a space is stopped, if it is. The rest is as for its base."""

    def __init__(
        self,
        *arguments: Any,
        spaces: Sequence[Space],
        stopping: Callable[[Space, Mapping[str, Any]], Stopping | None],
        budget: Budget,
    ) -> None:
        super().__init__(*arguments)
        self._spaces = spaces
        self._stopping = stopping
        self._budget = budget
        #: By the number of the proposal. Each is taken out when it is finished.
        self._explored: dict[int, _Explored] = {}
        self._finishing: set[int] = set()
        #: The rows with a result at the rate for exploring, and those at another, which are no fair rivals.
        self._exploring_rows: list[int] = []
        self._other_rows: list[int] = []

    def inherit(
        self, proposal: Proposal, candidates: Sequence[Candidate], outcomes: Sequence[Mapping[int, Outcome]]
    ) -> None:
        space, (point, params) = self._spaces[proposal.space], proposal.settings[0]
        if not space.pinned:
            return super().inherit(proposal, candidates, outcomes)
        # The proposer knows it as it would have proposed it, with the most rounds.
        at, most = next(iter(space.pinned.items()))
        name, point = space.names[at], point.copy()
        point[at] = most
        first = (point, {**params, name: space.axes[at].value(most)})
        super().inherit(replace(proposal, settings=[first, *proposal.settings[1:]]), candidates, outcomes)
        self._note(len(self.trials) - 1, params[name], list(outcomes[0].values()))

    def evidence(self) -> Estimates:
        estimates = super().evidence()
        if not (self._other_rows and self._exploring_rows):
            return estimates
        means = estimates.means.copy()
        means[self._other_rows] = np.minimum(means[self._other_rows], means[self._exploring_rows].max())
        return replace(estimates, means=means)

    def next_proposal(self) -> Proposal | None:
        return self._finishing_proposal() or super().next_proposal()

    def new_batch(self, slots: int) -> CandidateBatch | None:
        if (batch := super().new_batch(slots)) is None:
            return None
        candidate = self.candidates[row := batch.rows[0]]
        stopping = self._stopping(self._spaces[self.trials[batch.number].space], candidate.params)
        finishing = batch.number in self._finishing
        if stopping and (finishing or self.fold_scores.counts.max() < self.fold_scores.n_folds):
            # The search needs this result, so it gets every fold, and fewer rounds if the time runs out.
            share = _OF_TIME if finishing else _OF_TIME_AT_FIRST
            stopping = replace(stopping, bars=(-np.inf,), seconds=share * self._budget.seconds_left())
        elif stopping:
            stopping = replace(
                stopping, bars=self.fold_scores.bars(batch.folds, self._other_rows) or (-np.inf,)
            )
        self.candidates[row] = replace(candidate, stopping=stopping)
        return batch

    def on_scores(self, batch: CandidateBatch, outcomes: Sequence[Outcome]) -> None:
        super().on_scores(batch, outcomes)
        if self._spaces[self.trials[batch.number].space].pinned and (chosen := outcomes[0].chosen):
            self._note(batch.number, next(iter(chosen.values())), outcomes)

    def _note(self, number: int, rounds: int, outcomes: Sequence[Outcome]) -> None:
        trial = self.trials[number]
        space, point = self._spaces[trial.space], trial.points[0].copy()
        at, *rate = space.pinned
        exploring = bool(rate) and np.isclose(point[rate[0]], space.pinned[rate[0]])
        point[at] = space.axes[at].locate(rounds)
        self.trials[number] = replace(trial, points=[point, *trial.points[1:]])
        if (
            exploring
            and len(outcomes) == self.fold_scores.n_folds
            and not any(each.error for each in outcomes)
        ):
            seconds = sum(each.finished - each.started for each in outcomes)
            self._explored[number] = _Explored(trial.rows[0], rounds, max(seconds, 1e-3))
            self._exploring_rows += (
                trial.rows[:1] if np.isfinite(self.fold_scores.estimates().means[trial.rows[0]]) else ()
            )
        elif rate and not exploring:
            self._other_rows += trial.rows

    def _finishing_proposal(self) -> Proposal | None:
        """The best explored candidate at another rate, if it is time for that."""
        left = self._budget.proposals - len(self.trials)
        means = np.nan_to_num(self.fold_scores.estimates().means, nan=-np.inf)
        for number in sorted(self._explored, key=lambda number: -means[self._explored[number].row]):
            if left <= 0 or not (slowing := self._slowing(self._explored[number], number, left)):
                break
            trial, params = self.trials[number], self.candidates[self._explored.pop(number).row].params
            space, point = self._spaces[trial.space], trial.points[0].copy()
            (rounds_at, most), (at, _) = space.pinned.items()
            axis, name = space.axes[at], space.names[at]
            rate = min(max(float(f"{params[name] / slowing:.3g}"), axis.value(0)), axis.value(1))
            point[[rounds_at, at]] = most, axis.locate(rate)
            changes = {name: rate, space.names[rounds_at]: space.axes[rounds_at].value(most)}
            if self._proposer.adopt(proposal := Proposal(trial.space, [(point, {**params, **changes})])):
                self._finishing.add(len(self.trials))
                return proposal
        return None

    def _slowing(self, explored: _Explored, number: int, proposals_left: int) -> float:
        """By how much to divide a candidate's rate, or 0 to go on exploring. Below 1, its rounds ran out."""
        budget, space = self._budget, self._spaces[self.trials[number].space]
        most, rate = (space.axes[at].value(to) for at, to in space.pinned.items())
        lowest = space.axes[list(space.pinned)[1]].value(0)
        wanted = min(_MAX_SLOWING, _OF_ROUNDS * most / explored.rounds, rate / max(lowest, 1e-9))
        due = proposals_left <= min(max(budget.proposals // 12, 2), 4)
        # A long search may be interrupted, so it also finishes each new leader now and then.
        means, left = self.fold_scores.estimates().means, budget.seconds_left()
        far_to_go = proposals_left > 4 * len(self.trials) and left >= 0.8 * budget.seconds
        leads = means[explored.row] >= means[self._exploring_rows].max(initial=-np.inf)
        due |= bool(far_to_go and leads and len(self.trials) in _INTERIM)
        if np.isinf(budget.seconds):
            return wanted * due
        needed = min(explored.seconds * (wanted / _OF_TIME + 1), _FINISHING_SHARE * budget.seconds)
        affordable = _OF_TIME * left / explored.seconds
        worthwhile = (due or left <= needed) and affordable >= min(wanted, _LEAST_SLOWING)
        return budget.remembered(len(self.trials), round(100 * min(wanted, affordable) * worthwhile)) / 100
