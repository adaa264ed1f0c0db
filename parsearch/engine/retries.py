"""Decides what happens to the units of a task whose process died."""

from collections import Counter, deque
from dataclasses import dataclass, replace

from parsearch.core.records import Outcome
from parsearch.engine.events import Cause
from parsearch.planning.plan import Group, Member, Unit

# A fit that overran would overrun again. A kill or a lost worker may have nothing to do with the fit.
_ATTEMPTS: dict[Cause, int] = {"timeout": 1, "crash": 2, "memory": 2, "killed": 3, "worker": 5}


@dataclass(slots=True)
class Casualty(Outcome):
    """The outcome of a fit that was given up because its process died."""

    cause: Cause = "crash"


class Retries:
    def __init__(self) -> None:
        #: Suspects to run in a task of their own.
        self.apart: deque[Unit] = deque()
        #: Suspects to run while nothing else does, since a neighbour may have used up the memory.
        self.exclusive: deque[Unit] = deque()
        self._strikes: Counter[tuple[int, int]] = Counter()

    def __len__(self) -> int:
        return len(self.apart) + len(self.exclusive)

    def suspect(self, unit: Unit, cause: Cause, reason: str, proven: bool) -> list[Outcome]:
        """Queue a unit again, or give it up. It is ``proven`` to have been running when the process died."""
        group, fold = unit
        if len(group.members) > 1 or not proven:
            self.apart.extend(Unit(replace(group, members=(member,)), fold) for member in group.members)
            return []
        (member,) = group.members
        self._strikes[member.candidate.index, fold] += 1
        left = _ATTEMPTS[cause] - self._strikes[member.candidate.index, fold]
        if left <= 0:
            return [Casualty(member.candidate.index, fold, fit_error=reason, cause=cause)]
        if left == 1 and any(stage.rule for stage in member.stages) and cause != "crash":
            unit = Unit(Group((Member(member.candidate, ()),), group.ask), fold)  # The rule may be to blame.
        short_of_memory = left == 1 and cause in ("memory", "killed")
        (self.exclusive if short_of_memory else self.apart).append(unit)
        return []
