"""Decides what happens to the units of a task whose process died."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from parsearch.core.records import FoldId, Outcome
from parsearch.engine.events import Cause
from parsearch.planning.plan import SingleCandidate, StagedGroup, StoppedCandidate, Unit
from parsearch.sharing.rule import SharingRule


class RetryPolicy(NamedTuple):
    #: Crashes after which a group's candidates are fitted one by one.
    split_after: int
    #: Crashes after which a fit runs while nothing else does, since another fit may be the cause.
    isolate_after: int
    #: Crashes after which it is given up.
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
        #: Units to run again in a task of their own.
        self.separate: deque[Unit] = deque()
        #: Units to run again while nothing else does.
        self.exclusive: deque[Unit] = deque()
        self._crash_counts: Counter[tuple[int, int, FoldId, Cause]] = Counter()
        self._shared_crashes: dict[tuple[int, FoldId], SharedCrash] = {}

    def __len__(self) -> int:
        return len(self.separate) + len(self.exclusive)

    def retry(self, unit: Unit, cause: Cause, reason: str, certain: bool) -> list[Outcome]:
        """Queue a unit again, or give it up. ``certain`` says that it was running when the process died."""
        if not certain:
            self.separate.append(unit)
            return []
        (group, fold), policy = unit, _POLICIES[cause]
        first = group.candidates[0]
        key = (first.index, len(group.candidates), fold, cause)
        self._crash_counts[key] += 1
        crashes = self._crash_counts[key]
        if isinstance(group, StagedGroup) and len(group.members) > 1 and crashes >= policy.split_after:
            self.separate.extend(Unit(replace(group, members=(member,)), fold) for member in group.members)
            last_rule = group.members[0].stages[-1].rule
            self._note_crash(unit, cause, reason, [last_rule] if last_rule else [])
        elif crashes < policy.attempts:
            (self.separate if crashes < policy.isolate_after else self.exclusive).append(unit)
        elif cause in ("memory", "killed", "crash") and group.rules:
            # A rule may crash, or need more memory than a plain fit. This comes last: it draws other seeds.
            self.exclusive.append(Unit(SingleCandidate(first, group.returns), fold))
            self._note_crash(unit, cause, reason, group.rules)
        else:
            folds = group.folds if isinstance(group, StoppedCandidate) else [fold]
            return [CrashedOutcome(first.index, each, fit_error=reason, cause=cause) for each in folds]
        return []

    def rules_to_blame(self, outcome: Outcome) -> SharedCrash | None:
        """The crash whose last candidate this is, if they have all succeeded since."""
        crash = self._shared_crashes.pop((outcome.candidate, outcome.fold), None)
        if crash is None or outcome.error is not None:
            return None
        crash.succeeded += 1
        return crash if crash.succeeded == crash.fits else None

    def _note_crash(self, unit: Unit, cause: Cause, reason: str, rules: Sequence[SharingRule]) -> None:
        if cause == "crash" and rules:
            candidates = unit.group.candidates
            crash = SharedCrash([rule.name for rule in rules], reason, len(candidates))
            self._shared_crashes.update({(candidate.index, unit.fold): crash for candidate in candidates})
