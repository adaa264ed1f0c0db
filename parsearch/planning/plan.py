"""The plan as plain data: groups of candidates, the tasks cut from them, and what a task reports."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple, TypeAlias

from parsearch.core.records import REFIT, Candidate, FoldId, Outcome, ReturnOptions
from parsearch.sharing.rule import SharingRule
from parsearch.sharing.verdicts import Verdicts
from parsearch.sharing.wrapper import InsideWrapper


class Stage(NamedTuple):
    """One step of a candidate's pipeline, as the planner sees it."""

    #: Equal when this step and all before it are equal.
    key: int
    #: Equal when the steps before are equal and `rule` can serve both variants of this one.
    family: int
    rule: SharingRule | None
    #: Only code such as scikit-learn's, which needs no copy of its input.
    never_mutates_input: bool
    #: Its parameters are known to be valid, so no fit needs to check them.
    checked: bool = False

    @property
    def rules(self) -> list[SharingRule]:
        """Its rule, followed by those of the estimators that it wraps."""
        rules, rule = [], self.rule
        while rule is not None:
            rules.append(rule)
            rule = rule.inner_rule if isinstance(rule, InsideWrapper) else None
        return rules


class Member(NamedTuple):
    """A candidate of a `StagedGroup`, with at least one stage."""

    candidate: Candidate
    stages: tuple[Stage, ...]


@dataclass(frozen=True, slots=True, eq=False)
class StagedGroup:
    """Candidates with the same prefix, whose last stage is fitted together on any one fold."""

    members: tuple[Member, ...]
    returns: ReturnOptions
    #: For each step of the prefix, the node of the task graph that can compute it.
    nodes: tuple[int, ...] = ()
    #: A guess at the cost, relative to other groups, for use until it has been measured.
    weight: float = 1.0

    @property
    def candidates(self) -> list[Candidate]:
        return [member.candidate for member in self.members]

    @property
    def rules(self) -> list[SharingRule]:
        return [rule for stage in self.members[0].stages for rule in stage.rules]


@dataclass(frozen=True, slots=True, eq=False)
class SingleCandidate:
    """A candidate that is evaluated whole and shares nothing, as in scikit-learn."""

    candidate: Candidate
    returns: ReturnOptions
    weight: float = 1.0
    #: Whether it may be fitted by a faster way that gives the same model.
    faster: bool = False

    @property
    def candidates(self) -> list[Candidate]:
        return [self.candidate]

    @property
    def nodes(self) -> tuple[int, ...]:
        return ()

    @property
    def rules(self) -> list[SharingRule]:
        return []


@dataclass(frozen=True, slots=True, eq=False)
class StoppedCandidate(SingleCandidate):
    """A candidate with early stopping. Its one unit, on the first of its ``folds``, fits them all."""

    folds: Sequence[FoldId] = ()


Group: TypeAlias = StagedGroup | SingleCandidate


class Unit(NamedTuple):
    """The smallest piece of work: one group on one fold."""

    group: Group
    fold: FoldId


@dataclass(frozen=True, slots=True)
class _BaseTask:
    id: int
    _: KW_ONLY
    #: The ids of the prefix tasks whose output it can use. Without them it computes the prefix itself.
    inputs: tuple[int, ...] = ()
    #: Slots that have nothing else to do, this one included.
    threads: int = 1
    #: Among the last tasks of the run, so other cores will soon fall idle.
    closing: bool = False
    #: What the search has found about its rules so far.
    verdicts: Verdicts = field(default_factory=Verdicts)


@dataclass(frozen=True, slots=True)
class PrefixTask(_BaseTask):
    """Fit a pipeline prefix on one fold, and keep its output on the cluster for other tasks."""

    fold: FoldId
    #: One member for each variant of the prefix's last step.
    members: tuple[Member, ...]
    depth: int
    returns: ReturnOptions


@dataclass(frozen=True, slots=True)
class FitTask(_BaseTask):
    """Evaluate units, and report an outcome for each of their candidates."""

    #: Runs of units. The task may stop between runs once it has used more than twice ``seconds``.
    runs: Sequence[Sequence[Unit]]
    #: Where prefixes are not exported: members whose prefixes its own fits can serve, for later tasks.
    later_members: tuple[Member, ...] = ()
    seconds: float = 0.0

    @property
    def units(self) -> list[Unit]:
        return [unit for run in self.runs for unit in run]

    @property
    def is_refit(self) -> bool:
        return self.runs[0][0].fold is REFIT


Task: TypeAlias = FitTask | PrefixTask


@dataclass(slots=True)
class TaskReport:
    outcomes: list[Outcome] = field(default_factory=list)
    #: The wall time of each unit that ran. The units after these were not started.
    seconds: list[float] = field(default_factory=list)
    cpu_seconds: float = 0.0
    steps_run: int = 0
    checks: int = 0
    fallbacks: int = 0
    verdicts: Verdicts = field(default_factory=Verdicts)
    #: The names of the rules that derived any part of the outcomes.
    rules_used: set[str] = field(default_factory=set)
    exported: bool = False
    #: Message, category, file and line.
    warnings: list[tuple[str, type[Warning], str, int]] = field(default_factory=list)
    #: An exception that ends the run, as it would end scikit-learn's.
    fatal: BaseException | None = None
