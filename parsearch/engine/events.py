"""What executors tell the coordinator, what it commands, and the executor protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from parsearch.core.records import Fold, Outcome
from parsearch.planning.plan import Task, TaskReport

Cause: TypeAlias = Literal["crash", "killed", "memory", "timeout", "worker"]


@dataclass(frozen=True, slots=True)
class Resized:
    """``slots`` fits can now run at once."""

    slots: int
    #: Whether tasks may be submitted ahead of a free slot: always, while plenty are left, or never.
    ahead: Literal["always", "while plenty", "never"] = "never"
    #: The number can never change.
    fixed: bool = False


@dataclass(frozen=True, slots=True)
class Finished:
    task: int
    report: TaskReport


@dataclass(frozen=True, slots=True)
class Crashed:
    task: int
    cause: Cause
    reason: str
    #: The position of the unit that was running, if known.
    unit: int | None = None


Event: TypeAlias = Resized | Finished | Crashed


@dataclass(frozen=True, slots=True)
class Submit:
    task: Task


@dataclass(frozen=True, slots=True)
class Release:
    """No further task will need this prefix task's output."""

    task: int


@dataclass(frozen=True, slots=True)
class Deliver:
    outcomes: Sequence[Outcome]


@dataclass(frozen=True, slots=True)
class RuleDropped:
    """Said once for each sharing rule that crashed or failed its check."""

    rule: str
    reason: str
    #: Plain fits that were made before it was known that the rule was to blame.
    fallbacks: int = 0


Command: TypeAlias = Submit | Release | Deliver | RuleDropped


class Executor(Protocol):
    """Runs the tasks of one job."""

    #: Whether one task's output can be passed to another. If not, there are no prefix tasks.
    exports: bool

    def size(self) -> Resized:
        """The present width. Later changes come from `wait`."""

    def add_folds(self, folds: Mapping[int, Fold]) -> None: ...

    def submit(self, task: Task) -> None: ...

    def release(self, task: int) -> None: ...

    def wait(self, timeout: float) -> list[Event]: ...

    def expect(self, tasks: int, seconds: float) -> None:
        """Hear how much work has yet to be submitted, so that a cluster can grow."""

    def cancel(self) -> None:
        """Stop every task in flight. No event of theirs follows."""

    def close(self) -> None: ...

    def now(self) -> float: ...
