"""Merges the candidates of a request into groups that share work. It runs no fit and reads no clock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil
from numbers import Integral
from typing import Any, TypeVar

from sklearn.utils import get_tags

from parsearch._compat.estimators import has_callbacks
from parsearch._compat.sklearn import is_known_valid
from parsearch.core import specs
from parsearch.core.keys import Describer, digest
from parsearch.core.protocols import Estimator
from parsearch.core.records import Candidate, Request
from parsearch.core.sizes import size_of
from parsearch.core.specs import SIZE_PARAMETERS
from parsearch.planning.job import FunctionJob, Job
from parsearch.planning.plan import Group, Member, SingleCandidate, Stage, StagedGroup, StoppedCandidate
from parsearch.sharing.inert import inert_parameters
from parsearch.sharing.registry import find_rule
from parsearch.sharing.rule import SharingRule, grouped
from parsearch.sharing.verdicts import Verdicts
from parsearch.sharing.wrapper import InsideWrapper

T = TypeVar("T")

# A group reports nothing until it has finished, and is repeated whole after a kill, so few fits may be in it.
_MAX_FITS_IN_SEQUENCE = 8
_SMALL_FIT_BYTES = 2**19
_MAX_VARIANTS_IN_NODE = 16


@dataclass(frozen=True, slots=True)
class _Step:
    """What the planner learns from one configured step, whatever precedes it."""

    key: int
    #: The key without the parameters that the rule shares, and then without the sequential ones too.
    fit: int
    family: int
    rule: SharingRule | None
    read_only: bool
    checked: bool
    size: float


@dataclass(frozen=True, slots=True)
class _Planned:
    member: Member
    last: _Step


def chunks(items: Sequence[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


class Planner:
    def __init__(self, job: Job, share: bool | str) -> None:
        #: What the checks have found, in all the runs that use this planner.
        self.verdicts = Verdicts()
        self._job = job
        self._share = share
        self._outputs_only = job.outputs_only
        self._data_bytes = size_of(job.X)
        self._describe = Describer()
        self._valid: dict[tuple[type, str, str], bool] = {}
        self._pairwise: dict[int, bool] = {}
        self._unchanged: dict[tuple[str, int], _Step | None] = {}
        try:
            self._base = {id(step) for _, step in specs.stages(job.estimator)}
        except (TypeError, ValueError):  # Malformed steps, which candidates may yet replace.
            self._base = set()

    def plan(self, request: Request, slots: int) -> list[Group]:
        """Groups in the order to run them: equal prefixes together, and costly ones first within those."""
        families: dict[object, list[_Planned] | SingleCandidate] = {}
        staged: dict[int, list[_Planned]] = {}
        for position, candidate in enumerate(request.candidates):
            if candidate.stopping is not None:
                families["single", position] = StoppedCandidate(
                    candidate, request.returns, folds=request.folds
                )
            elif (item := self._staged(candidate, request)) is None:
                families["single", position] = SingleCandidate(
                    candidate, request.returns, faster=bool(self._share)
                )
            else:
                key = item.member.stages[-1].family
                families[key] = staged.setdefault(key, [])
                staged[key].append(item)
        nodes = _Nodes(_MAX_VARIANTS_IN_NODE if slots <= len(request.folds) else 1)
        groups: list[Group] = []
        for family in families.values():
            if isinstance(family, SingleCandidate):
                groups.append(family)
                continue
            rules = family[0].member.stages[-1].rules
            per_slot = (rules[-1] if rules else SharingRule).groups_for_each_slot
            wanted = ceil(per_slot * slots / max(len(request.folds), 1)) if slots > 1 else 1
            pieces = ceil(wanted / len(families))
            for part in _divide(family, pieces, self._data_bytes):
                members = tuple(item.member for item in part)
                weight = sum(max(item.last.size for item in fit) for fit in _by_fit(part))
                groups.append(StagedGroup(members, request.returns, nodes.of(members[0]), weight))
        return sorted(groups, key=lambda group: (nodes.rank(group.nodes), -group.weight))

    def _staged(self, candidate: Candidate, request: Request) -> _Planned | None:
        """None if the candidate must be fitted whole."""
        if isinstance(self._job, FunctionJob):
            return None
        spec = specs.configure(self._job.estimator, candidate.params)
        if not self._share or request.returns.model or candidate.hooks:
            return None
        try:
            named = specs.stages(spec)
            steps = [step for name, estimator in named if (step := self._known_step(name, estimator))]
            if len(steps) < len(named) or self._is_pairwise(steps[0], named[0][1]):
                return None
        except Exception:  # Whatever is wrong with this candidate, its own fit will say it best.
            return None
        if request.returns.train_scores and len(steps) == 1 and not (steps[0].rule or steps[0].read_only):
            return None  # Nothing would be shared, and the model may know its training rows by identity.
        stages, before = [], 0
        for step in steps:
            key = digest(before, step.key)
            family = digest(before, step.family) if step.rule else key
            stages.append(Stage(key, family, step.rule, step.read_only, step.checked))
            before = key
        return _Planned(Member(candidate, tuple(stages)), steps[-1])

    def _known_step(self, name: str, estimator: Estimator) -> _Step | None:
        if id(estimator) not in self._base:
            return self._step(name, estimator)
        if (name, id(estimator)) not in self._unchanged:
            self._unchanged[name, id(estimator)] = self._step(name, estimator)
        return self._unchanged[name, id(estimator)]

    def _step(self, name: str, estimator: Estimator) -> _Step | None:
        if has_callbacks(estimator):
            return None
        params = specs.parameters(estimator)
        size = max(
            (params[key] for key in SIZE_PARAMETERS if isinstance(params.get(key), Integral)), default=1
        )
        texts = {key: self._describe(value) for key, value in params.items()}
        # One invalid value must fail alone, so it never joins a family.
        valid = all(self._is_valid(estimator, key, params[key], text) for key, text in texts.items())
        traits = (specs.never_mutates_input(estimator), valid and specs.is_simple(estimator), max(size, 1))
        rule = find_rule(estimator, self._share == "approximate", self._outputs_only) if valid else None
        if isinstance(rule, InsideWrapper):
            return self._wrapper_step(name, estimator, rule)
        if rule is None and (not specs.is_native(estimator) or specs.origin(estimator)[1]):
            key = digest(name, self._describe(estimator))
            return _Step(key, key, key, None, *traits)
        header = (name, self._describe.header(estimator))
        inert = inert_parameters(estimator, params) if valid and self._outputs_only else ()

        def without(*ignored: str) -> int:
            return digest(header, [item for item in texts.items() if item[0] not in ignored])

        key = without(*inert)
        if rule is None:
            return _Step(key, key, key, None, *traits)
        fit = digest(type(rule).__name__, without(*inert, *rule.parameters))
        family = without(*inert, *rule.parameters, *rule.sequential) if rule.sequential else fit
        return _Step(key, fit, digest(type(rule).__name__, family), rule, *traits)

    def _wrapper_step(self, name: str, wrapper: Estimator, rule: InsideWrapper) -> _Step | None:
        """Variants of a wrapper are grouped as those of its inner estimator would be."""
        if (inner := self._step(name, rule.inner(wrapper))) is None:
            return None
        outer = digest(name, self._describe(rule.with_inner(wrapper, None)))
        key, fit, family = (digest(outer, each) for each in (inner.key, inner.fit, inner.family))
        around = replace(rule, inner_rule=inner.rule, key=outer) if inner.rule or rule.has_steps else None
        return _Step(key, fit, family, around, specs.never_mutates_input(wrapper), False, inner.size)

    def _is_valid(self, estimator: Estimator, name: str, value: Any, text: str) -> bool:
        key = (type(estimator), name, text)
        if key not in self._valid:
            self._valid[key] = is_known_valid(estimator, name, value)
        return self._valid[key]

    def _is_pairwise(self, step: _Step, estimator: Estimator) -> bool:
        if step.fit not in self._pairwise:
            self._pairwise[step.fit] = get_tags(estimator).input_tags.pairwise
        return self._pairwise[step.fit]


def _by_fit(items: Sequence[_Planned]) -> list[list[_Planned]]:
    return list(grouped(items, lambda item: item.last.fit).values())


def _divide(family: Sequence[_Planned], pieces: int, data_bytes: int) -> Iterator[list[_Planned]]:
    """Split a family into about ``pieces`` groups, so that sharing never leaves a wide cluster idle."""
    fits = _by_fit(family)
    small = family[0].last.size * data_bytes < _SMALL_FIT_BYTES
    most = _MAX_FITS_IN_SEQUENCE * (8 if small else 1)
    for bundle in chunks(fits, min(most, max(1, len(fits) // pieces))):
        members = [item for fit in bundle for item in fit]
        # Splitting one fit's variants repeats the fit, which pays only when there are many to score.
        size = max(_MAX_VARIANTS_IN_NODE, ceil(len(members) * len(fits) / pieces))
        yield from chunks(members, size) if pieces >= 2 * len(fits) + 1 else [members]


class _Nodes:
    """Numbers the prefix nodes of a request. Variants of a step share a node when a rule serves them."""

    def __init__(self, max_variants: int) -> None:
        self._max_variants = max_variants
        self._variants: dict[int, dict[int, int]] = {}
        self._order: dict[int, int] = {}

    def of(self, member: Member) -> tuple[int, ...]:
        nodes = []
        for stage in member.stages[:-1]:
            variants = self._variants.setdefault(stage.family, {})
            nodes.append(stage.family + variants.setdefault(stage.key, len(variants)) // self._max_variants)
            self._order.setdefault(nodes[-1], len(self._order))
        return tuple(nodes)

    def rank(self, nodes: tuple[int, ...]) -> list[int]:
        return [self._order[node] for node in nodes]
