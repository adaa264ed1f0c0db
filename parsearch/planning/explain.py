"""A plan in words and numbers, for ``explain``."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from parsearch.planning.plan import Group, StagedGroup


@dataclass(frozen=True, repr=False)
class Explanation:
    """What a search would do. Print it, or read its attributes.

    Attributes
    ----------
    candidates, folds : int
        The size of the search.
    groups : int
        Sets of candidates that are answered together on each fold.
    steps_asked, steps_planned : int
        Fits of pipeline steps before the last: without sharing, and with it.
    rules : dict
        For each sharing rule, the number of candidates that it may serve. It stands aside where the data
        leaves nothing to gain.
    """

    candidates: int
    folds: int
    groups: int
    steps_asked: int
    steps_planned: int
    rules: dict[str, int]

    @classmethod
    def of(cls, groups: Sequence[Group], folds: int) -> "Explanation":
        members = [member for group in groups if isinstance(group, StagedGroup) for member in group.members]
        candidates = sum(len(group.candidates) for group in groups)
        prefixes = [stage.key for member in members for stage in member.stages[:-1]]
        names = [{rule.name for stage in member.stages for rule in stage.rules} for member in members]
        rules = Counter(name for own in names for name in own)
        return cls(
            candidates, folds, len(groups), len(prefixes) * folds, len(set(prefixes)) * folds, dict(rules)
        )

    def __repr__(self) -> str:
        lines = [
            f"{self.candidates:,} candidates on {self.folds:,} folds: "
            f"{self.candidates * self.folds:,} fits asked for",
            f"last step: fitted in {self.groups * self.folds:,} groups, {self.groups:,} on each fold",
        ]
        if self.steps_asked:
            lines.append(
                f"earlier pipeline steps: {self.steps_planned:,} fits in place of {self.steps_asked:,}"
            )
        lines += [
            f"rule {name}: may serve {count:,} candidates" for name, count in sorted(self.rules.items())
        ]
        if self.groups == self.candidates and self.steps_planned == self.steps_asked and not self.rules:
            lines.append("nothing is shared")
        return "\n".join(lines)
