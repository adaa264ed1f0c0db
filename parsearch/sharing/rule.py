"""The protocol of sharing rules."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Protocol, TypeVar

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import replaced
from parsearch.sharing.outputs import outputs_agree

T = TypeVar("T")
#: By name, functions that take an estimator as their first argument.
Methods = Mapping[str, Callable[..., Any]]
#: X, y, and the keyword arguments of a fit.
FitData = tuple[Any, Any, Mapping[str, Any]]


class Declined(Exception):
    """A rule, or a model of its making, steps aside. The candidates are fitted plainly, with no warning."""


class Training(Protocol):
    """One stage's view of one fold, as a rule receives it."""

    #: The training rows. They are shared with other candidates: do not write to them.
    X: Any
    y: Any
    #: Keyword arguments for ``fit``, such as ``sample_weight``.
    params: Mapping[str, Any]
    #: Whether the stage hands its output on to another.
    transformer: bool
    #: Only predictions or transformed rows will be used, so `stand_in` models are welcome.
    outputs_only: bool
    #: Bytes that the rule may use for what it keeps.
    memory: int
    #: Cores that would otherwise be idle, this one included.
    cores: int

    def fit(
        self,
        spec: UntypedEstimator,
        X: Any = None,
        order: Any = None,
        methods: Methods | None = None,
        y: Any = None,
        seed: int | None = None,
    ) -> tuple[UntypedEstimator, float]:
        """Fit a copy of ``spec`` on the training rows, and give the seconds too.

        ``X`` and ``y`` take their place if given, and ``order`` says which training row each row of X is.
        ``methods`` override the copy's own during the fit, as those of a subclass would.
        Fits with one ``seed`` start from the same state of the global generators.
        """

    def fit_inner(
        self,
        variants: Sequence[UntypedEstimator],
        rule: "SharingRule | None",
        parts: Sequence[FitData],
        key: int,
    ) -> list[Iterator["Variant"]]:
        """For each part of the wrapper that ``key`` identifies, the inner variants that could be fitted."""

    def fit_transform(self, spec: UntypedEstimator) -> tuple[UntypedEstimator, float, Any]:
        """Like `fit` for a transformer, and also gives the transformed training rows."""

    def begin(self) -> None:
        """Announce a fit that the rule does by other means. It is counted, seeded and timed."""

    def branch(self, whole: UntypedEstimator, index: int, X: Any, name: str, key: Hashable) -> "Variant":
        """Fit one stage of a named branch on ``X``, which ``key`` identifies, with its own rule if any."""

    def apply(self, model: UntypedEstimator, X: Any, first: bool) -> Any:
        """Transform shared rows with a stage of a branch. The ``first`` must not write to them."""

    def part(self) -> str:
        """Which rows a transformer is now being applied to: ``"test"``, ``"train"`` or ``"check"``."""

    def remember(self, key: Hashable, compute: Callable[[], T], across_folds: bool = False) -> T:
        """Compute something once for these training rows, and keep it while memory allows."""

    def describe(self, value: Any) -> str:
        """A key for a parameter value or an estimator, for use with `remember`."""


@dataclass(frozen=True, slots=True)
class Variant:
    """A rule's answer for the variant at ``position``."""

    position: int
    model: UntypedEstimator
    #: What a fit of its own would have taken. None means the time that it took to produce.
    seconds: float | None = None
    #: For a transformer: what ``fit_transform`` would have returned. None means ``transform``.
    output: Any = None
    #: The position of an earlier variant whose outputs are the same, so that its scores can be used.
    same_as: int | None = None
    #: The position of an earlier variant whose predictions this one adds to, so that its time counts too.
    extends: int | None = None
    #: Check this one against a plain fit, besides the first, since it is the likeliest to show a mistake.
    check: bool = False


class SharingRule:
    """Answers several variants of one estimator from shared work.

    Variants are unfitted estimators of one class that differ only in `parameters`. A simple rule defines
    `cover` and `derive`. In each search, its first answer is compared with a plain fit. If they differ, or
    if the rule raises, it is dropped with a warning, and each variant is fitted on its own.
    """

    #: Parameters in which variants may differ, at little cost for each further variant.
    parameters: ClassVar[tuple[str, ...]] = ()
    #: Further parameters in which they may differ, though each value may need a fit. They are grouped
    #: only while that leaves every worker something to do.
    sequential: ClassVar[tuple[str, ...]] = ()
    #: Groups are split until there are this many. More suit a rule whose `sequential` values seldom share.
    groups_for_each_slot: ClassVar[int] = 2
    #: Whether the rule may change scores, and so runs only under ``share="approximate"``, unchecked.
    approximate: ClassVar[bool] = False
    #: Whether the rule gives only `stand_in` models, and so cannot serve a custom scorer.
    outputs_only: ClassVar[bool] = False
    #: Whether the rule has a faster way of fitting, and so is used even for a single variant.
    fits_faster: ClassVar[bool] = False
    #: Whether it seeds the parts of a fit itself, so that an unseeded variant agrees only in distribution.
    reseeds: ClassVar[bool] = False
    #: How many training rows are enough for the check. None means all.
    check_rows: ClassVar[int | None] = None

    @property
    def name(self) -> str:
        return type(self).__name__

    def applies(self, estimator: UntypedEstimator) -> bool:
        """Whether the rule is certain to be right for this unfitted estimator."""
        return True

    def cover(self, variants: Sequence[UntypedEstimator]) -> UntypedEstimator:
        """The one estimator to fit, from which the variants can be derived."""
        raise NotImplementedError

    def derive(
        self, fitted: UntypedEstimator, variants: Sequence[UntypedEstimator]
    ) -> Iterable[UntypedEstimator | None]:
        """A fitted estimator for each variant, in order, or None for one that needs a fit of its own."""
        raise NotImplementedError

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        """Answer the variants in any order. Those that are left out are fitted on their own."""
        cover = self.cover(variants)
        keys = [training.describe(variant) for variant in (*variants, cover)]
        covered = keys.index(keys[-1])
        fitted, seconds = training.fit([*variants, cover][covered])
        if covered < len(variants):  # Before `derive` can change it.
            yield Variant(covered, fitted, seconds)
        furthest = max(range(len(variants)), key=lambda at: _distance(variants[at], cover, self.parameters))
        for position, model in enumerate(self.derive(fitted, variants)):
            if model is not None and position != covered:
                yield Variant(position, model, seconds, check=position == furthest)

    def cut_down(
        self, variants: Sequence[UntypedEstimator], training: Training
    ) -> Sequence[UntypedEstimator]:
        """Cheaper variants that take the same path through the rule, on which it is checked instead."""
        return variants

    def agrees(self, derived: Any, plain: Any) -> bool:
        """Whether the output of one of its models is near enough to that of a plain fit."""
        return outputs_agree(derived, plain)


def _distance(variant: UntypedEstimator, cover: UntypedEstimator, names: Sequence[str]) -> tuple[int, float]:
    """How unlike the cover a variant is. A limit of None is taken to lie above every number."""
    pairs = [(getattr(variant, name, None), getattr(cover, name, None)) for name in names]
    numbers = [(float(own), other) for own, other in pairs if isinstance(own, Real) and own != other]
    return len(numbers), sum(
        abs(own - float(other)) if isinstance(other, Real) else -own for own, other in numbers
    )


def stand_in(fitted: UntypedEstimator, /, **methods: Callable[[Any], Any]) -> UntypedEstimator:
    """A copy of a fitted model with some methods replaced. It is only ever asked for its outputs."""

    def named(name: str, method: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def respond(X: Any) -> Any:
            return method(X)

        respond.__name__ = name  # Scorers choose how to read the output by the method's name.
        return respond

    return replaced(fitted, **{name: named(name, method) for name, method in methods.items()})


def per_input(compute: Callable[[Any], T]) -> Callable[[Any], T]:
    """Remember a function's result for each input object. Stand-ins always get the same objects."""
    known: dict[int, tuple[Any, T]] = {}

    def recall(X: Any) -> T:
        if id(X) not in known:
            known[id(X)] = (X, compute(X))
        return known[id(X)][1]

    return recall


def converted_once(X: Any, convert: Callable[[Any], T], training: Training) -> T:
    """Like `per_input`, for all the fits on a fold. The entry holds X, so that its id is not reused."""
    key = ("converted", getattr(convert, "func", convert), id(X))
    return training.remember(key, lambda: (X, convert(X)))[1]


def grouped(items: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


class RunningSum:
    """A sum over the first members of an ensemble, for each input, that only ever has to be extended."""

    def __init__(self, start: Callable[[Any], Any], add: Callable[[Any, Any, range], None]) -> None:
        """``start(X)`` makes the empty sum, and ``add(X, total, members)`` extends it in place."""
        self._start = start
        self._add = add
        self._state: Callable[[Any], list[Any]] = per_input(lambda X: [0, start(X)])

    def of(self, X: Any, members: int) -> Any:
        state = self._state(X)
        if members < state[0]:
            state[:] = 0, self._start(X)
        counted, state[0] = state[0], sys.maxsize  # If adding fails halfway, the next call starts again.
        self._add(X, state[1], range(counted, members))
        state[0] = members
        return state[1].copy(order="K")


def by_size(variants: Sequence[UntypedEstimator], name: str) -> list[tuple[int, UntypedEstimator]]:
    """The variants with their positions, in ascending order of a parameter."""
    return sorted(enumerate(variants), key=lambda item: getattr(item[1], name))
