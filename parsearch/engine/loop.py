"""Drives a coordinator and an executor until a strategy is done."""

from collections.abc import Sequence
from typing import Protocol

from parsearch.core.records import Outcome
from parsearch.engine.coordinator import Coordinator
from parsearch.engine.events import Command, Executor, Finished, Release, RuleDropped, Submit
from parsearch.planning.plan import TaskReport

_LONGEST_WAIT = 0.25


class Listener(Protocol):
    def reported(self, report: TaskReport) -> None:
        """A task has finished. Raise to end the run."""

    def deliver(self, outcomes: Sequence[Outcome]) -> None: ...

    def rule_dropped(self, dropped: RuleDropped) -> None: ...

    def tick(self) -> None: ...


def run(
    coordinator: Coordinator, executor: Executor, listener: Listener, deadline: float = float("inf")
) -> bool:
    """Return whether the strategy finished before ``deadline``. Work in flight never outlives the call."""

    def perform(commands: Sequence[Command]) -> None:
        for command in commands:
            if isinstance(command, Submit):
                executor.submit(command.task)
            elif isinstance(command, Release):
                executor.release(command.task)
            elif isinstance(command, RuleDropped):
                listener.rule_dropped(command)
            else:
                listener.deliver(command.outcomes)

    try:
        coordinator.handle(executor.size())
        perform(coordinator.advance())
        while not coordinator.done:
            left = deadline - executor.now()
            if left <= 0:
                return False
            executor.expect(*coordinator.outlook())
            for event in executor.wait(0 if coordinator.has_more else min(left, _LONGEST_WAIT)):
                if isinstance(event, Finished):
                    listener.reported(event.report)
                perform(coordinator.handle(event))
            perform(coordinator.advance())
            listener.tick()
        return True
    finally:
        executor.cancel()
