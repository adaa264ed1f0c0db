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
from parsearch.strategies.standings import Caution, Standings

_LAG_PER_SLOT = 4
_REQUESTS_AT_ONCE = 8
_HEATS_PER_SLOT = 8
_HEATS_UNDER_BUDGET = 256


@dataclass(frozen=True)
class Course:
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
class Heat:
    number: int
    rows: Sequence[int]
    #: The positions of the folds still to come, in order.
    folds: Sequence[int]


@dataclass(slots=True, eq=False)
class _Step:
    #: The heat as it will be afterwards.
    heat: Heat
    expected: int
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def arrived(self) -> bool:
        return len(self.outcomes) == self.expected


class Race(Strategy):
    """With ``depth_first``, heats under way come before new ones, so that there is a winner early."""

    def __init__(self, course: Course, caution: Caution, depth_first: bool) -> None:
        self.course = course
        self.standings = Standings(len(course.folds), caution)
        #: The candidate in each row of the standings.
        self.candidates: list[Candidate] = []
        self._first_folds = caution.first_folds
        self._depth_first = depth_first
        self._positions = {fold: position for position, fold in enumerate(course.folds)}
        self._ready: deque[Heat] = deque()
        self._steps: deque[_Step] = deque()
        self._dropped: list[Heat] = []
        self._awaited: dict[int, tuple[int, _Step]] = {}
        self._open = True

    @abstractmethod
    def new_heat(self, slots: int) -> Heat | None:
        """The next entrants. It is not called again once it has given None."""

    def measured(self, heat: Heat, outcomes: Sequence[Outcome]) -> None:
        """Some of a heat's folds have entered the standings."""

    def settled(self, heat: Heat) -> None:
        """A heat has had all its folds, or has been dropped."""

    def stride(self, heat: Heat, done: int) -> int:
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
        ordered = self.course.width is not None
        if self.course.width is not None:
            slots = self.course.width(slots)
        else:
            for step in [step for step in self._steps if step.arrived]:
                self._read(step)
        lag = 1 if slots == 1 else _LAG_PER_SLOT * slots
        # In a fixed order, waiting would teach a request nothing. Asking now lets short fits share a task.
        requests: list[Request] = []
        while len(requests) < (_REQUESTS_AT_ONCE if ordered else 1):
            if not (ordered and len(self._steps) >= lag) and (heat := self._next_heat(slots)):
                requests.append(self._request(heat, slots))
            elif self._steps and self._steps[0].arrived:
                self._read(self._steps[0])
            elif self._steps or not self._readmit():
                break
        return requests

    def _next_heat(self, slots: int) -> Heat | None:
        while self._ready and (self._depth_first or not self._open):
            heat = self._ready.popleft()
            rows = self.standings.contenders(heat.rows)
            self._drop(replace(heat, rows=sorted(set(heat.rows) - set(rows))))
            if rows:
                return replace(heat, rows=rows)
            self.settled(heat)
        if not self._open:
            return None
        entrants = self.new_heat(slots)
        self._open = entrants is not None
        return entrants or self._next_heat(slots)

    def _request(self, heat: Heat, slots: int) -> Request:
        done = len(self.course.folds) - len(heat.folds)
        count = self.stride(heat, done) if done else self._first_folds
        if not self._open:  # Folds that may prove needless are better than idle workers.
            count = max(count, ceil(slots / (1 + len(self._ready) + len(self._steps))))
        folds = [self.course.folds[position] for position in heat.folds[:count]]
        step = _Step(replace(heat, folds=heat.folds[count:]), len(heat.rows) * len(folds))
        self._steps.append(step)
        self._awaited.update({self.candidates[row].index: (row, step) for row in heat.rows})
        return Request([self.candidates[row] for row in heat.rows], folds, self.course.ask)

    def _read(self, step: _Step) -> None:
        self._steps.remove(step)
        for outcome in step.outcomes:
            row, _ = self._awaited[outcome.candidate]
            self.standings.add(row, self._positions[outcome.fold], self.course.score(outcome))
        for row in step.heat.rows:
            del self._awaited[self.candidates[row].index]
        self.measured(step.heat, step.outcomes)
        if step.heat.folds:
            self._ready.append(step.heat)
        else:
            self.settled(step.heat)

    def _drop(self, heat: Heat) -> None:
        if heat.rows:
            self._dropped.append(heat)
            self.standings.drop(heat.rows)
        for row in heat.rows:
            self.course.spare(self.candidates[row], len(heat.folds))

    def _readmit(self) -> bool:
        """Bring back those who were dropped for a leader that has since faded or failed."""
        dropped, self._dropped = self._dropped, []
        self.standings.drop([row for heat in dropped for row in heat.rows], dropped=False)
        for heat, rows in [(heat, self.standings.contenders(heat.rows)) for heat in dropped]:
            for row in heat.rows:
                self.course.spare(self.candidates[row], -len(heat.folds))
            self._drop(replace(heat, rows=sorted(set(heat.rows) - set(rows))))
            if rows:
                self._ready.append(replace(heat, rows=rows))
        return bool(self._ready)


#: For a fixed set of candidates, whose best is not to be missed.
CAREFUL = Caution(first_folds=2, deviations=2.0, indifference=0.5, pooled_share=0.5)


class FixedRace(Race):
    """Races the candidates of a grid or random search.

    ``group`` is given the slots, and gives the candidates in groups that share a fit, with related groups
    next to each other.
    """

    def __init__(
        self, course: Course, group: Callable[[int], Sequence[Sequence[Candidate]]], budgeted: bool
    ) -> None:
        super().__init__(course, CAREFUL, depth_first=budgeted)
        self._group = group
        self._fewest_heats = _HEATS_UNDER_BUDGET if budgeted else 1
        self._waiting: deque[Heat] | None = None

    def new_heat(self, slots: int) -> Heat | None:
        if self._waiting is None:
            groups = self._group(slots)
            count = min(len(groups), max(self._fewest_heats, _HEATS_PER_SLOT * slots))
            self._waiting = deque(
                Heat(
                    number,
                    self.enter([candidate for at in part for candidate in groups[at]], related=False),
                    range(len(self.course.folds)),
                )
                for number, part in enumerate(np.array_split(np.arange(len(groups)), count))
            )
        return self._waiting.popleft() if self._waiting else None
