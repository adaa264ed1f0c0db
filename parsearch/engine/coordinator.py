"""Turns events into commands. It does no I/O and reads no clock."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from parsearch.core.records import Outcome
from parsearch.core.strategy import Strategy
from parsearch.engine.backlog import Backlog
from parsearch.engine.events import (
    Command,
    Crashed,
    Deliver,
    Event,
    Finished,
    Release,
    Resized,
    RuleDropped,
    Submit,
)
from parsearch.engine.retries import Retries
from parsearch.planning.plan import FitTask, PrefixTask, StagedGroup, StoppedCandidate, Task, TaskReport
from parsearch.planning.planner import Planner
from parsearch.sharing.rule import grouped
from parsearch.sharing.verdicts import Verdicts

# Filling a wide cluster takes seconds. Results that arrive meanwhile show how to batch the rest.
_MAX_SUBMITS_AT_ONCE = 32
_LONGEST_TO_PROPOSE_AHEAD = 0.1


class Coordinator:
    def __init__(
        self, strategy: Strategy, planner: Planner, task_ids: Iterator[int], exports: bool, by_candidate: bool
    ) -> None:
        #: `advance` left room in the window, so it should be called again without waiting.
        self.has_more = False
        self._strategy = strategy
        self._planner = planner
        self._verdicts = planner.verdicts
        self._task_ids = task_ids
        self._backlog = Backlog(task_ids, exports, by_candidate)
        self._retries = Retries()
        self._size = Resized(0)
        self._running: dict[int, Task] = {}
        self._exclusive: int | None = None

    @property
    def done(self) -> bool:
        """Meaningful after `advance`."""
        return self._strategy.satisfied() or not (self._running or self._backlog or self._retries)

    def outlook(self) -> tuple[int, float]:
        """About how many tasks, and how many seconds of work, have yet to be submitted."""
        units, costs = len(self._backlog), self._backlog.costs
        seconds = units * costs.mean()
        batches = int(seconds / costs.batch_seconds(units, max(self._size.slots, 1))) + 1
        return min(units, batches) if seconds else units, seconds

    def handle(self, event: Event) -> list[Command]:
        if isinstance(event, Resized):
            self._size = event
            return []
        task = self._running.pop(event.task)
        outcomes: Sequence[Outcome] = ()
        report = event.report if isinstance(event, Finished) else TaskReport()
        commands = self._learn(report.verdicts)
        if report.rules_used & self._verdicts.dropped.keys():  # Another process has found the rule wrong.
            report = TaskReport()
        if isinstance(task, PrefixTask):
            self._backlog.prepared(task.id, report.exported, report.cpu_seconds)
        elif isinstance(event, Finished):
            outcomes, units, times = report.outcomes, task.units, report.seconds
            for unit, seconds in zip(units, times, strict=False):
                self._backlog.measured(unit.group, seconds)
            self._backlog.put_back(units[len(times) :])
        else:
            outcomes = self._retry(task, event)
        for outcome in outcomes:
            self._strategy.observe(outcome)
            if crashed := self._retries.rules_to_blame(outcome):
                reasons = dict.fromkeys(crashed.rules, f"the process died. {crashed.reason}")
                commands += self._learn(Verdicts(dropped=reasons), crashed.fits)
        return [Deliver(outcomes), *commands] if outcomes else commands

    def _learn(self, verdicts: Verdicts, fallbacks: int = 0) -> list[Command]:
        return [
            RuleDropped(name, verdicts.dropped[name], fallbacks) for name in self._verdicts.update(verdicts)
        ]

    def advance(self) -> list[Command]:
        """Fill the submission window, which is bounded by the cluster's width."""
        commands: list[Command] = []
        self.has_more = False
        while len(self._running) < self._window() and not self._strategy.satisfied():
            task = self._next_task()
            if task is None:
                break
            self._running[task.id] = task = replace(task, verdicts=self._verdicts.copy())
            commands.append(Submit(task))
            if len(commands) == _MAX_SUBMITS_AT_ONCE:
                self.has_more = True
                break
        commands += [Release(task) for task in self._backlog.releasable]
        self._backlog.releasable.clear()
        return commands

    def _window(self) -> int:
        if self._exclusive in self._running:
            return 0
        slots, ahead = max(self._size.slots, 1), self._size.ahead
        if not self._backlog.costs.known:  # The first results show how to batch the rest.
            return slots
        # A proposal that is made early knows less, which only short fits make up for.
        if self._strategy.has_more() and self._backlog.costs.mean() > _LONGEST_TO_PROPOSE_AHEAD:
            return slots
        # With several workers, a task submitted early may wait behind a long one while another worker idles.
        plenty = ahead == "always" or (ahead == "while plenty" and len(self._backlog) > 4 * slots)
        return 2 * slots if plenty else slots

    def _next_task(self) -> Task | None:
        slots = max(self._size.slots, 1)
        if self._retries.separate:
            return FitTask(next(self._task_ids), [[self._retries.separate.popleft()]])
        if not self._backlog:
            for request in self._strategy.propose(slots, len(self._running)):
                groups = self._planner.plan(request, slots)
                for stopped, alike in grouped(
                    groups, lambda each: isinstance(each, StoppedCandidate)
                ).items():
                    self._backlog.add(alike, request.folds[:1] if stopped else request.folds)
        outstanding = len(self._backlog) + len(self._running)
        task = self._backlog.next_task(slots, slots - len(self._running), self._size.fixed)
        if task is not None and self._strategy.has_more():
            return task
        if task is not None:
            # A task of several units may yet hand most of them back.
            closing = len(self._backlog) < slots and isinstance(task, FitTask)
            closing &= self._backlog.costs.known or outstanding <= slots
            return replace(task, threads=max(1, slots // outstanding), closing=closing)
        if self._retries.exclusive and not self._running:
            self._exclusive = next(self._task_ids)
            return FitTask(self._exclusive, [[self._retries.exclusive.popleft()]])
        return None

    def _retry(self, task: FitTask, event: Crashed) -> list[Outcome]:
        """Queue the units of a crashed task again. Returns the outcomes of those that are given up."""
        suspects = task.units
        if event.unit is not None:
            others, suspects = suspects, [suspects.pop(event.unit)]
            self._backlog.put_back(others)
        # A prefix that a rule serves is fitted together with its variants for the task's other members.
        staged = [group for group, _ in suspects if isinstance(group, StagedGroup)]
        served = any(stage.rule for group in staged for stage in group.members[0].stages[:-1])
        certain = len(suspects) == 1 and not (served and (task.later_members or len(task.units) > 1))
        return [
            lost
            for unit in suspects
            for lost in self._retries.retry(unit, event.cause, event.reason, certain)
        ]
