"""Decides what happens to the units of a task whose process died."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from parsearch.core.records import Outcome
from parsearch.engine.events import Cause
from parsearch.planning.plan import Group, Member, Stage, Unit


class RetryPolicy(NamedTuple):
    #: Deaths after which a shared fit is taken apart.
    split_after: int
    #: Deaths after which a fit runs while nothing else does, since a neighbour may be to blame.
    isolate_after: int
    #: Deaths after which it is given up.
    attempts: int


# A fit that overran would overrun again. A kill or a lost worker may have nothing to do with the fit.
_POLICIES: dict[Cause, RetryPolicy] = {
    "timeout": RetryPolicy(1, 1, 1),
    "crash": RetryPolicy(1, 2, 2),
    "memory": RetryPolicy(1, 1, 2),
    "killed": RetryPolicy(3, 2, 4),
    "worker": RetryPolicy(4, 3, 5),
}


@dataclass(slots=True)
class CrashedOutcome(Outcome):
    """The outcome of a fit that was given up because its process died."""

    cause: Cause = "crash"


@dataclass(eq=False)
class SharedCrash:
    """A crash in shared work. Its rules are to blame if each of its candidates then succeeds on its own."""

    rules: list[str]
    reason: str
    fits: int
    succeeded: int = 0


class Retries:
    def __init__(self) -> None:
        #: Suspects to run in a task of their own.
        self.apart: deque[Unit] = deque()
        #: Suspects to run while nothing else does.
        self.exclusive: deque[Unit] = deque()
        self._strikes: Counter[tuple[int, int, int, Cause]] = Counter()
        self._shared_crashes: dict[tuple[int, int], SharedCrash] = {}

    def __len__(self) -> int:
        return len(self.apart) + len(self.exclusive)

    def suspect(self, unit: Unit, cause: Cause, reason: str, proven: bool) -> list[Outcome]:
        """Queue a unit again, or give it up. It is ``proven`` to have been running when the process died."""
        if not proven:
            self.apart.append(unit)
            return []
        (group, fold), policy = unit, _POLICIES[cause]
        first = group.members[0]
        key = (first.candidate.index, len(group.members), fold, cause)
        self._strikes[key] += 1
        strikes = self._strikes[key]
        if len(group.members) > 1 and strikes >= policy.split_after:
            self.apart.extend(Unit(replace(group, members=(member,)), fold) for member in group.members)
            self._note_crash(unit, cause, reason, first.stages[-1:])
        elif strikes < policy.attempts:
            (self.apart if strikes < policy.isolate_after else self.exclusive).append(unit)
        elif cause in ("memory", "killed", "crash") and any(stage.rule for stage in first.stages):
            # A rule may crash, or need more memory than a plain fit. This comes last: it draws other seeds.
            self.exclusive.append(Unit(Group((Member(first.candidate, ()),), group.ask), fold))
            self._note_crash(unit, cause, reason, first.stages)
        else:
            return [CrashedOutcome(first.candidate.index, fold, fit_error=reason, cause=cause)]
        return []

    def rules_to_blame(self, outcome: Outcome) -> SharedCrash | None:
        """The crash whose last candidate this is, if they have all succeeded since."""
        crash = self._shared_crashes.pop((outcome.candidate, outcome.fold), None)
        if crash is None or outcome.error is not None:
            return None
        crash.succeeded += 1
        return crash if crash.succeeded == crash.fits else None

    def _note_crash(self, unit: Unit, cause: Cause, reason: str, stages: Sequence[Stage]) -> None:
        rules, members = [stage.rule.name for stage in stages if stage.rule], unit.group.members
        if cause == "crash" and rules:
            crash = SharedCrash(rules, reason, len(members))
            self._shared_crashes.update({(member.candidate.index, unit.fold): crash for member in members})
