"""Gives further folds only to candidates that may still win.

Candidates that share fits run together, as a batch. Each batch gets its next folds as soon as its own last
ones have ended, whatever the other batches are doing. To be repeatable, a race reads results in the order in
which it asked for them. It asks a fixed number of requests ahead, so that workers seldom wait for a slow one.
"""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np

from parsearch.core.records import Candidate, Outcome, Request, ReturnOptions, cv_fold
from parsearch.core.strategy import Strategy
from parsearch.strategies.racing.fold_scores import EliminationRule, FoldScores

_LAG_PER_SLOT = 4
_REQUESTS_AT_ONCE = 8
_BATCHES_PER_SLOT = 8
_MIN_BATCHES_WITH_TIME_BUDGET = 256
# A fold is short if it has less than this share of the most training rows, as in a time series.
_SHORT_FOLD = 0.7


@dataclass(frozen=True)
class RaceConfig:
    """What a race needs to know of the search that it serves."""

    folds: Sequence[int]
    returns: ReturnOptions
    #: The figure to race on, which is NaN for a failure.
    score: Callable[[Outcome], float]
    #: Called with a dropped candidate and the fits that it skips. The number is negative if it returns.
    on_skipped: Callable[[Candidate, int], None]
    #: From the slots that there are, the number to plan for, which stays fixed so that the race repeats.
    #: With None, results are used as they arrive.
    planned_slots: Callable[[int], int] | None
    #: The training rows of each fold, where they may differ.
    train_sizes: Sequence[int] = ()


@dataclass(frozen=True, slots=True)
class CandidateBatch:
    """Candidates that get their folds together, as rows of a `FoldScores`."""

    number: int
    rows: Sequence[int]
    #: The positions of the folds still to come, in order.
    folds: Sequence[int]


@dataclass(slots=True, eq=False)
class _PendingRequest:
    """A request whose results have not been read yet."""

    #: The batch as it will be afterwards.
    batch: CandidateBatch
    expected: int
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def arrived(self) -> bool:
        return len(self.outcomes) == self.expected


def _with_bars(candidate: Candidate, bars: tuple[float, ...]) -> Candidate:
    stopping = candidate.stopping
    return (
        replace(candidate, stopping=replace(stopping, bars=bars))
        if stopping and not stopping.bars
        else candidate
    )


class Race(Strategy):
    """With ``depth_first``, batches under way come before new ones, so that there is a winner early."""

    def __init__(self, config: RaceConfig, rule: EliminationRule, depth_first: bool) -> None:
        self.config = config
        sizes = np.asarray(config.train_sizes)
        self._short = np.flatnonzero(sizes < _SHORT_FOLD * sizes.max(initial=0)).tolist()
        if self._short:
            rule = replace(rule, first_folds=max(rule.first_folds, 2))
        self.fold_scores = FoldScores(len(config.folds), rule, self._short)
        #: The candidate in each row of `fold_scores`.
        self.candidates: list[Candidate] = []
        self._first_folds = rule.first_folds
        self._depth_first = depth_first
        self._positions = {fold: position for position, fold in enumerate(config.folds)}
        self._ready: deque[CandidateBatch] = deque()
        self._pending: deque[_PendingRequest] = deque()
        self._dropped: list[CandidateBatch] = []
        self._awaited: dict[int, tuple[int, _PendingRequest]] = {}
        self._more_batches = True

    @abstractmethod
    def new_batch(self, slots: int) -> CandidateBatch | None:
        """The next new candidates. It is not called again once it has given None."""

    def on_scores(self, batch: CandidateBatch, outcomes: Sequence[Outcome]) -> None:
        """Some of a batch's folds have been added to `fold_scores`."""

    def on_batch_end(self, batch: CandidateBatch) -> None:
        """A batch has had all its folds, or has been dropped."""

    def lag(self, slots: int) -> int:
        """In the fixed order, how many requests may be unread when a further one is made."""
        return 1 if slots == 1 else _LAG_PER_SLOT * slots

    def next_fold_count(self, batch: CandidateBatch, done: int) -> int:
        """How many folds a batch gets next, having had ``done``."""
        return ceil(done / 4)

    def fold_order(self, turn: int = 0) -> list[int]:
        """The positions of a new batch's folds, starting ``turn`` folds on.

        Long and short folds rank candidates differently, so everyone gets them alternately, from both ends.
        """
        if not self._short:
            return np.roll(np.arange(len(self.config.folds)), -turn).tolist()
        rising = np.argsort(self.config.train_sizes, kind="stable")
        return np.column_stack([rising[::-1], rising]).ravel()[: len(rising)].tolist()

    def enter(self, candidates: Sequence[Candidate], related: bool) -> range:
        self.candidates += candidates
        return self.fold_scores.enter(len(candidates), related)

    def observe(self, outcome: Outcome) -> None:
        self._awaited[outcome.candidate][1].outcomes.append(outcome)

    def has_more(self) -> bool:
        return self._more_batches

    def propose(self, slots: int, running: int) -> Sequence[Request]:
        ordered = self.config.planned_slots is not None
        if self.config.planned_slots is not None:
            slots = self.config.planned_slots(slots)
        else:
            for pending in [pending for pending in self._pending if pending.arrived]:
                self._read(pending)
        lag = self.lag(slots)
        # In a fixed order, waiting would teach a request nothing. Asking now lets short fits share a task.
        requests: list[Request] = []
        while len(requests) < (_REQUESTS_AT_ONCE if ordered else 1):
            if not (ordered and len(self._pending) >= lag) and (batch := self._next_batch(slots)):
                requests.append(self._request(batch, slots))
            elif self._pending and self._pending[0].arrived:
                self._read(self._pending[0])
            elif self._pending or not self._readmit():
                break
        return requests

    def _next_batch(self, slots: int) -> CandidateBatch | None:
        while self._ready and (self._depth_first or not self._more_batches):
            batch = self._ready.popleft()
            rows = self.fold_scores.contenders(batch.rows)
            self._drop(replace(batch, rows=sorted(set(batch.rows) - set(rows))))
            if rows:
                return replace(batch, rows=rows)
            self.on_batch_end(batch)
        if not self._more_batches:
            return None
        new = self.new_batch(slots)
        self._more_batches = new is not None
        return new or self._next_batch(slots)

    def _request(self, batch: CandidateBatch, slots: int) -> Request:
        done = len(self.config.folds) - len(batch.folds)
        count = self.next_fold_count(batch, done) if done else self._first_folds
        if self.config.planned_slots is not None and slots > 1:  # Fewer requests need more folds each.
            count = max(count, ceil(2 * slots / self.lag(slots)))
        if not self._more_batches:  # Folds that may prove needless are better than idle workers.
            count = max(count, ceil(slots / (1 + len(self._ready) + len(self._pending))))
        candidates = [self.candidates[row] for row in batch.rows]
        if any(each.stopping for each in candidates):  # They race in the worker that has all their folds.
            count, bars = len(batch.folds), self.fold_scores.bars(batch.folds)
            candidates = [_with_bars(each, bars) for each in candidates]
        folds = [self.config.folds[position] for position in batch.folds[:count]]
        pending = _PendingRequest(replace(batch, folds=batch.folds[count:]), len(batch.rows) * len(folds))
        self._pending.append(pending)
        self._awaited.update({self.candidates[row].index: (row, pending) for row in batch.rows})
        return Request(candidates, folds, self.config.returns)

    def _read(self, pending: _PendingRequest) -> None:
        self._pending.remove(pending)
        for outcome in pending.outcomes:
            row, _ = self._awaited[outcome.candidate]
            if outcome.skipped:
                self.fold_scores.drop([row])
                self.config.on_skipped(self.candidates[row], 1)
            else:
                self.fold_scores.add(row, self._positions[cv_fold(outcome.fold)], self.config.score(outcome))
        for row in pending.batch.rows:
            del self._awaited[self.candidates[row].index]
        self.on_scores(pending.batch, [each for each in pending.outcomes if not each.skipped])
        if pending.batch.folds:
            self._ready.append(pending.batch)
        else:
            self.on_batch_end(pending.batch)

    def _drop(self, batch: CandidateBatch) -> None:
        if batch.rows:
            self._dropped.append(batch)
            self.fold_scores.drop(batch.rows)
        for row in batch.rows:
            self.config.on_skipped(self.candidates[row], len(batch.folds))

    def _readmit(self) -> bool:
        """Bring back candidates that were dropped for a leader that has since fallen back or failed."""
        dropped, self._dropped = self._dropped, []
        self.fold_scores.drop([row for batch in dropped for row in batch.rows], dropped=False)
        for batch, rows in [(batch, self.fold_scores.contenders(batch.rows)) for batch in dropped]:
            for row in batch.rows:
                self.config.on_skipped(self.candidates[row], -len(batch.folds))
            self._drop(replace(batch, rows=sorted(set(batch.rows) - set(rows))))
            if rows:
                self._ready.append(replace(batch, rows=rows))
        return bool(self._ready)


#: For a fixed set of candidates, whose best is not to be missed.
CAUTIOUS_RULE = EliminationRule(first_folds=2, deviations=2.0, indifference=0.5, pooled_share=0.5)


class FixedRace(Race):
    """Races the candidates of a grid or random search.

    ``group`` is given the slots, and gives the candidates in groups that share a fit, with related groups
    next to each other.
    """

    def __init__(
        self, config: RaceConfig, group: Callable[[int], Sequence[Sequence[Candidate]]], budgeted: bool
    ) -> None:
        super().__init__(config, CAUTIOUS_RULE, depth_first=budgeted)
        self._group = group
        self._min_batches = _MIN_BATCHES_WITH_TIME_BUDGET if budgeted else 1
        self._waiting: deque[CandidateBatch] | None = None

    def new_batch(self, slots: int) -> CandidateBatch | None:
        if self._waiting is None:
            groups = self._group(slots)
            count = min(len(groups), max(self._min_batches, _BATCHES_PER_SLOT * slots))
            self._waiting = deque(
                CandidateBatch(
                    number,
                    self.enter([candidate for at in part for candidate in groups[at]], related=False),
                    self.fold_order(),
                )
                for number, part in enumerate(np.array_split(np.arange(len(groups)), count))
            )
        return self._waiting.popleft() if self._waiting else None
