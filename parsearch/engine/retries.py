"""Decides what happens to the units of a task whose process died."""

from collections import Counter, deque
from dataclasses import dataclass, replace
from typing import NamedTuple

from parsearch.core.records import Outcome
from parsearch.engine.events import Cause
from parsearch.planning.plan import Group, Member, Unit


class _Patience(NamedTuple):
    #: Deaths after which a shared fit is taken apart.
    together: int
    #: Deaths after which a fit runs while nothing else does, since a neighbour may be to blame.
    in_company: int
    #: Deaths after which it is given up.
    attempts: int


# A fit that overran would overrun again. A kill or a lost worker may have nothing to do with the fit.
_PATIENCE: dict[Cause, _Patience] = {
    "timeout": _Patience(1, 1, 1),
    "crash": _Patience(1, 2, 2),
    "memory": _Patience(1, 1, 2),
    "killed": _Patience(3, 2, 4),
    "worker": _Patience(4, 3, 5),
}


@dataclass(slots=True)
class Casualty(Outcome):
    """The outcome of a fit that was given up because its process died."""

    cause: Cause = "crash"


class Retries:
    def __init__(self) -> None:
        #: Suspects to run in a task of their own.
        self.apart: deque[Unit] = deque()
        #: Suspects to run while nothing else does.
        self.exclusive: deque[Unit] = deque()
        self._strikes: Counter[tuple[int, int, int, Cause]] = Counter()

    def __len__(self) -> int:
        return len(self.apart) + len(self.exclusive)

    def suspect(self, unit: Unit, cause: Cause, reason: str, proven: bool) -> list[Outcome]:
        """Queue a unit again, or give it up. It is ``proven`` to have been running when the process died."""
        if not proven:
            self.apart.append(unit)
            return []
        (group, fold), patience = unit, _PATIENCE[cause]
        first = group.members[0]
        key = (first.candidate.index, len(group.members), fold, cause)
        self._strikes[key] += 1
        strikes = self._strikes[key]
        if len(group.members) > 1 and strikes >= patience.together:
            self.apart.extend(Unit(replace(group, members=(member,)), fold) for member in group.members)
        elif strikes < patience.attempts:
            (self.apart if strikes < patience.in_company else self.exclusive).append(unit)
        elif cause in ("memory", "killed") and any(stage.rule for stage in first.stages):
            # A rule may need more memory than a plain fit. This comes last, since it draws other seeds.
            self.exclusive.append(Unit(Group((Member(first.candidate, ()),), group.ask), fold))
        else:
            return [Casualty(first.candidate.index, fold, fit_error=reason, cause=cause)]
        return []
