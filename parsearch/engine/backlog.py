"""The units that wait, and how they are cut into tasks.

Units run fold by fold, with equal prefixes together. So few prefixes are alive at once, and the first fold
measures every group. Those that turn out long enough to decide the finish then jump the queue.
"""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from math import ceil
from typing import Literal

from parsearch.core.records import FoldId, fold_seed
from parsearch.engine.costs import Costs
from parsearch.planning.plan import FitTask, Group, Member, PrefixTask, StagedGroup, Task, Unit

# Each input is a file descriptor in one message to a child process.
_MAX_INPUTS = 64
_MAX_UNITS = 2000


@dataclass(slots=True, eq=False)
class _Node:
    """One pipeline prefix on one fold."""

    key: int
    depth: int
    variants: dict[int, Member] = field(default_factory=dict)
    pending: int = 0
    state: Literal["new", "preparing", "ready", "unshared"] = "new"
    #: The id of its prefix task, once it has one.
    task: int = field(init=False)
    waiting: list[Unit] = field(default_factory=list)


class Backlog:
    """With ``by_candidate``, each group gets all its folds before the next, as a time budget needs."""

    def __init__(self, task_ids: Iterator[int], exports: bool, by_candidate: bool) -> None:
        self.costs = Costs()
        #: Prefix tasks whose output is no longer needed. The coordinator empties it.
        self.releasable: list[int] = []
        self._task_ids = task_ids
        self._exports = exports
        self._by_candidate = by_candidate
        self._front: deque[Unit] = deque()
        self._requests: deque[Iterator[Unit]] = deque()
        self._pending: dict[Group, set[FoldId]] = {}
        self._length = 0
        self._nodes: dict[tuple[FoldId, int], _Node] = {}
        self._preparing: dict[int, _Node] = {}
        self._prefix_seconds: dict[int, float] = {}
        self._longest: list[tuple[float, int, Group]] = []
        self._promoted: list[tuple[float, int, Unit]] = []
        self._order = count()

    def __len__(self) -> int:
        return self._length

    def add(self, groups: Sequence[Group], folds: Sequence[FoldId]) -> None:
        for group in groups:
            self._count(group, folds)
        if self._by_candidate:
            # Cheap groups come first, so that some finish even within a short budget.
            cheap_first = sorted(groups, key=lambda group: group.weight)
            self._requests.append(Unit(group, fold) for group in cheap_first for fold in folds)
        else:
            self._requests.append(Unit(group, fold) for fold in folds for group in groups)

    def put_back(self, units: Sequence[Unit]) -> None:
        for group, fold in units:
            self._count(group, [fold])
        self._front.extendleft(reversed(units))

    def measured(self, group: Group, seconds: float) -> None:
        if self.costs.record(group, seconds) and not self._by_candidate:
            heapq.heappush(self._longest, (-seconds, next(self._order), group))

    def prepared(self, task: int, exported: bool, seconds: float) -> None:
        """If the prefix could not be exported, each task computes it for itself."""
        node = self._preparing.pop(task)
        self._prefix_seconds[node.key] = seconds
        node.state = "ready" if exported else "unshared"
        if not exported:
            self.releasable.append(task)
        self._front.extendleft(reversed(node.waiting))
        node.waiting = []

    def next_task(self, slots: int, idle: int, fixed: bool) -> Task | None:
        """The next task, or None if every unit waits for a prefix. No more slots will come if ``fixed``."""
        budget = self.costs.batch_seconds(self._length, slots, idle)
        # The folds of one group take about equally long, so they can be split evenly before any is timed.
        # If they prove slow, all the slots hand the rest back at about the same time.
        split_evenly = fixed and idle > 0 and len(self._pending) == 1 and not self.costs.known
        most_units = ceil(self._length / idle) if split_evenly else _MAX_UNITS
        if slots > 1:
            self._promote(slots, budget)
        runs: list[list[Unit]] = []
        inputs: set[int] = set()
        local: dict[_Node, None] = {}
        seconds, units = 0.0, 0
        while (unit := self._next()) is not None:
            node = self._needed(unit)
            if node is not None and node.state == "preparing":
                node.waiting.append(unit)
                continue
            cost = self.costs.of(unit.group) * (node.pending if node else 1)
            prepare = node is not None and (cost > budget or self._by_candidate)
            # Units that were timed on a prepared prefix say nothing of what it costs on this fold.
            cost += self._prefix_seconds.get(node.key, 0.0) if node else 0.0
            long = seconds + cost > budget and not split_evenly
            full = long or len(inputs) >= _MAX_INPUTS or units >= min(most_units, _MAX_UNITS)
            if runs and (full or prepare):
                self._front.appendleft(unit)
                break
            if node is not None and prepare:
                return self._prepare(node, unit)
            runs.append([unit, *self._following(unit, node)])
            if not self._exports:
                local |= dict.fromkeys(self._chain(unit))
            for each in runs[-1]:
                inputs.update(self._take(each))
            seconds, units = seconds + cost, units + len(runs[-1])
        if not runs:
            return None
        later_members = tuple(member for node in local if node.pending for member in node.variants.values())
        return FitTask(
            next(self._task_ids), runs, inputs=tuple(inputs), later_members=later_members, seconds=budget
        )

    def _count(self, group: Group, folds: Sequence[FoldId]) -> None:
        self._pending.setdefault(group, set()).update(folds)
        self._length += len(folds)
        if not isinstance(group, StagedGroup):
            return
        first = group.members[0]
        for depth, key in enumerate(group.nodes, start=1):
            for fold in folds:
                node = self._nodes.get((fold, key)) or self._nodes.setdefault((fold, key), _Node(key, depth))
                node.pending += 1
                node.variants.setdefault(first.stages[depth - 1].key, first)

    def _chain(self, unit: Unit) -> list[_Node]:
        return [self._nodes[unit.fold, key] for key in unit.group.nodes]

    def _next(self) -> Unit | None:
        while self._front or self._promoted or self._requests:
            if self._promoted and not self._front:
                self._front.append(heapq.heappop(self._promoted)[2])
            unit = self._front.popleft() if self._front else next(self._requests[0], None)
            if unit is None:
                self._requests.popleft()
            elif unit.fold in self._pending.get(unit.group, ()):  # A promoted unit is in the queue twice.
                return unit
        return None

    def _promote(self, slots: int, budget: float) -> None:
        threshold = max(budget, self._length * self.costs.mean() / (4 * slots))
        while self._longest and -self._longest[0][0] > threshold:
            rank, _, group = heapq.heappop(self._longest)
            for fold in sorted(self._pending.get(group, ()), key=fold_seed):
                heapq.heappush(self._promoted, (rank, next(self._order), Unit(group, fold)))

    def _needed(self, unit: Unit) -> _Node | None:
        """The prefix that must be computed before this unit, because other units need it too."""
        needed = None
        for node in self._chain(unit) if self._exports else ():
            if node.state == "preparing":
                return node
            if node.state != "new":
                needed = None
                if node.state == "unshared":
                    break
            # Steps that serve the very same units are computed in one go.
            elif node.pending > 1 and (needed is None or needed.pending == node.pending):
                needed = node
        return needed

    def _following(self, unit: Unit, node: _Node | None) -> Iterable[Unit]:
        """The other units under a prefix that is cheap enough to stay inside one task."""
        found: dict[Unit, None] = {}
        while node is not None and (other := self._next()) is not None:
            if node not in self._chain(other):
                self._front.appendleft(other)
                break
            if other != unit:
                found[other] = None
        return found

    def _inputs(self, unit: Unit) -> list[int]:
        return [node.task for node in self._chain(unit) if node.state == "ready"][-1:]

    def _prepare(self, node: _Node, unit: Unit) -> PrefixTask:
        node.state, node.task = "preparing", next(self._task_ids)
        node.waiting.append(unit)
        self._preparing[node.task] = node
        members, inputs = tuple(node.variants.values()), tuple(self._inputs(unit))
        return PrefixTask(node.task, unit.fold, members, node.depth, unit.group.returns, inputs=inputs)

    def _take(self, unit: Unit) -> list[int]:
        inputs = self._inputs(unit)
        self._length -= 1
        self._pending[unit.group].remove(unit.fold)
        if not self._pending[unit.group]:
            del self._pending[unit.group]
        for node in self._chain(unit):
            node.pending -= 1
            if not node.pending:
                del self._nodes[unit.fold, node.key]
                if node.state == "ready":
                    self.releasable.append(node.task)
        return inputs
