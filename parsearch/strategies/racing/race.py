"""Gives further folds only to candidates that may still win.

Candidates that share fits run together, as a *heat*. Each heat takes its next folds as soon as its own last
ones are in, so no fold waits for another to end. To be repeatable, a race reads results in the order in
which it asked for them, and a fixed number of requests late, so that workers seldom wait for a slow one.
"""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np

from parsearch.core.records import Ask, Candidate, Outcome, Request
from parsearch.core.strategy import Strategy
from parsearch.strategies.racing.standings import EliminationRule, Standings

_LAG_PER_SLOT = 4
_REQUESTS_AT_ONCE = 8
_HEATS_PER_SLOT = 8
_HEATS_UNDER_BUDGET = 256


@dataclass(frozen=True)
class RaceConfig:
    """What a race needs to know of the search that it serves."""

    folds: Sequence[int]
    ask: Ask
    #: The figure to race on, which is NaN for a failure.
    score: Callable[[Outcome], float]
    #: Hears that a candidate is spared this many fits. The number is negative if it returns to the race.
    spare: Callable[[Candidate, int], None]
    #: Given the slots, the number to plan for. None uses results as they arrive, which is not repeatable.
    width: Callable[[int], int] | None


@dataclass(frozen=True, slots=True)
class CandidateBatch:
    number: int
    rows: Sequence[int]
    #: The positions of the folds still to come, in order.
    folds: Sequence[int]


@dataclass(slots=True, eq=False)
class _Step:
    #: The heat as it will be afterwards.
    batch: CandidateBatch
    expected: int
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def arrived(self) -> bool:
        return len(self.outcomes) == self.expected


class Race(Strategy):
    """With ``depth_first``, heats under way come before new ones, so that there is a winner early."""

    def __init__(self, config: RaceConfig, rule: EliminationRule, depth_first: bool) -> None:
        self.config = config
        self.standings = Standings(len(config.folds), rule)
        #: The candidate in each row of the standings.
        self.candidates: list[Candidate] = []
        self._first_folds = rule.first_folds
        self._depth_first = depth_first
        self._positions = {fold: position for position, fold in enumerate(config.folds)}
        self._ready: deque[CandidateBatch] = deque()
        self._steps: deque[_Step] = deque()
        self._dropped: list[CandidateBatch] = []
        self._awaited: dict[int, tuple[int, _Step]] = {}
        self._open = True

    @abstractmethod
    def new_heat(self, slots: int) -> CandidateBatch | None:
        """The next entrants. It is not called again once it has given None."""

    def measured(self, batch: CandidateBatch, outcomes: Sequence[Outcome]) -> None:
        """Some of a heat's folds have entered the standings."""

    def settled(self, batch: CandidateBatch) -> None:
        """A heat has had all its folds, or has been dropped."""

    def stride(self, batch: CandidateBatch, done: int) -> int:
        """How many folds a heat gets next, having had ``done``."""
        return ceil(done / 4)

    def enter(self, candidates: Sequence[Candidate], related: bool) -> range:
        self.candidates += candidates
        return self.standings.enter(len(candidates), related)

    def observe(self, outcome: Outcome) -> None:
        self._awaited[outcome.candidate][1].outcomes.append(outcome)

    def has_more(self) -> bool:
        return self._open

    def propose(self, slots: int, running: int) -> Sequence[Request]:
        ordered = self.config.width is not None
        if self.config.width is not None:
            slots = self.config.width(slots)
        else:
            for step in [step for step in self._steps if step.arrived]:
                self._read(step)
        lag = 1 if slots == 1 else _LAG_PER_SLOT * slots
        # In a fixed order, waiting would teach a request nothing. Asking now lets short fits share a task.
        requests: list[Request] = []
        while len(requests) < (_REQUESTS_AT_ONCE if ordered else 1):
            if not (ordered and len(self._steps) >= lag) and (batch := self._next_heat(slots)):
                requests.append(self._request(batch, slots))
            elif self._steps and self._steps[0].arrived:
                self._read(self._steps[0])
            elif self._steps or not self._readmit():
                break
        return requests

    def _next_heat(self, slots: int) -> CandidateBatch | None:
        while self._ready and (self._depth_first or not self._open):
            batch = self._ready.popleft()
            rows = self.standings.contenders(batch.rows)
            self._drop(replace(batch, rows=sorted(set(batch.rows) - set(rows))))
            if rows:
                return replace(batch, rows=rows)
            self.settled(batch)
        if not self._open:
            return None
        entrants = self.new_heat(slots)
        self._open = entrants is not None
        return entrants or self._next_heat(slots)

    def _request(self, batch: CandidateBatch, slots: int) -> Request:
        done = len(self.config.folds) - len(batch.folds)
        count = self.stride(batch, done) if done else self._first_folds
        if not self._open:  # Folds that may prove needless are better than idle workers.
            count = max(count, ceil(slots / (1 + len(self._ready) + len(self._steps))))
        folds = [self.config.folds[position] for position in batch.folds[:count]]
        step = _Step(replace(batch, folds=batch.folds[count:]), len(batch.rows) * len(folds))
        self._steps.append(step)
        self._awaited.update({self.candidates[row].index: (row, step) for row in batch.rows})
        return Request([self.candidates[row] for row in batch.rows], folds, self.config.ask)

    def _read(self, step: _Step) -> None:
        self._steps.remove(step)
        for outcome in step.outcomes:
            row, _ = self._awaited[outcome.candidate]
            self.standings.add(row, self._positions[outcome.fold], self.config.score(outcome))
        for row in step.batch.rows:
            del self._awaited[self.candidates[row].index]
        self.measured(step.batch, step.outcomes)
        if step.batch.folds:
            self._ready.append(step.batch)
        else:
            self.settled(step.batch)

    def _drop(self, batch: CandidateBatch) -> None:
        if batch.rows:
            self._dropped.append(batch)
            self.standings.drop(batch.rows)
        for row in batch.rows:
            self.config.spare(self.candidates[row], len(batch.folds))

    def _readmit(self) -> bool:
        """Bring back those who were dropped for a leader that has since faded or failed."""
        dropped, self._dropped = self._dropped, []
        self.standings.drop([row for batch in dropped for row in batch.rows], dropped=False)
        for batch, rows in [(batch, self.standings.contenders(batch.rows)) for batch in dropped]:
            for row in batch.rows:
                self.config.spare(self.candidates[row], -len(batch.folds))
            self._drop(replace(batch, rows=sorted(set(batch.rows) - set(rows))))
            if rows:
                self._ready.append(replace(batch, rows=rows))
        return bool(self._ready)


#: For a fixed set of candidates, whose best is not to be missed.
CAREFUL = EliminationRule(first_folds=2, deviations=2.0, indifference=0.5, pooled_share=0.5)


class FixedRace(Race):
    """Races the candidates of a grid or random search.

    ``group`` is given the slots, and gives the candidates in groups that share a fit, with related groups
    next to each other.
    """

    def __init__(
        self, config: RaceConfig, group: Callable[[int], Sequence[Sequence[Candidate]]], budgeted: bool
    ) -> None:
        super().__init__(config, CAREFUL, depth_first=budgeted)
        self._group = group
        self._fewest_heats = _HEATS_UNDER_BUDGET if budgeted else 1
        self._waiting: deque[CandidateBatch] | None = None

    def new_heat(self, slots: int) -> CandidateBatch | None:
        if self._waiting is None:
            groups = self._group(slots)
            count = min(len(groups), max(self._fewest_heats, _HEATS_PER_SLOT * slots))
            self._waiting = deque(
                CandidateBatch(
                    number,
                    self.enter([candidate for at in part for candidate in groups[at]], related=False),
                    range(len(self.config.folds)),
                )
                for number, part in enumerate(np.array_split(np.arange(len(groups)), count))
            )
        return self._waiting.popleft() if self._waiting else None
