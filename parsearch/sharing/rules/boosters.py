"""The common shape of the rules for LightGBM, XGBoost and CatBoost."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from numbers import Integral
from typing import ClassVar, Generic, TypeVar

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.sizes import size_of
from parsearch.core.specs import configure
from parsearch.sharing.rule import Declined, SharingRule, Training, Variant

T = TypeVar("T")

_ROUNDS_TO_CHECK = 4
# No tree of a check's few rows is this deep, or has so many leaves.
_LOOSE_LIMIT = 1001


class BoosterRounds(SharingRule):
    """A fit also answers variants with fewer rounds, and those whose other limits its trees never reached.

    The `sequential` parameters are those limits. A subclass bins each fold once, in `fit_binned`.
    """

    parameters: ClassVar[tuple[str, ...]] = ("n_estimators",)
    fits_faster = True
    check_rows = 1000
    groups_for_each_slot = 4
    #: The rule steps aside for other arguments of ``fit``, such as a set for early stopping.
    fit_parameters: ClassVar[frozenset[str]] = frozenset({"sample_weight"})

    def rounds(self, spec: UntypedEstimator) -> int:
        return spec.n_estimators

    def with_rounds(self, spec: UntypedEstimator, rounds: int) -> UntypedEstimator:
        return configure(spec, {"n_estimators": rounds})

    def limits(self, spec: UntypedEstimator) -> Mapping[str, float]:
        """The value of each `sequential` parameter, as a number that is infinite for no limit."""
        return {}

    def reaches(self, fitted: UntypedEstimator, name: str, limit: float) -> bool:
        """Whether any of the model's trees has, or may have, the size that this limit allows."""
        raise NotImplementedError

    def is_start_of(self, variant: UntypedEstimator, spec: UntypedEstimator) -> bool:
        """Whether, limits aside, the variant's rounds are the first rounds of the spec's."""
        return self.rounds(variant) <= self.rounds(spec)

    def fit_binned(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        raise NotImplementedError

    def derived(
        self, fitted: UntypedEstimator, variant: UntypedEstimator, training: Training
    ) -> UntypedEstimator:
        """The variant's model, from the first rounds of a fitted one."""
        raise NotImplementedError

    def for_scoring(self, model: UntypedEstimator, training: Training) -> UntypedEstimator:
        """What scorers are given in place of a fitted or derived model."""
        return model

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        if not set(training.params) <= self.fit_parameters:
            return
        left = sorted(range(len(variants)), key=lambda at: self.rounds(variants[at]))
        while left:
            own = min(left, key=lambda at: (*self.limits(variants[at]).values(), -self.rounds(variants[at])))
            spec = variants[own]
            fitted, seconds = self.fit_binned(spec, training)
            reaches = cache(partial(self.reaches, fitted))
            served = [at for at in left if at != own and self._serves(spec, variants[at], reaches)]
            left = [at for at in left if at != own and at not in served]
            first_with: dict[int, int] = {}
            with suppress(Declined):  # The one that was fitted still has its model.
                for position in served:
                    rounds = self.rounds(variants[position])
                    model = self.for_scoring(self.derived(fitted, variants[position], training), training)
                    share = rounds / self.rounds(spec)
                    yield Variant(position, model, seconds * share, same_as=first_with.get(rounds))
                    first_with.setdefault(rounds, position)
            yield Variant(
                own, self.for_scoring(fitted, training), seconds, same_as=first_with.get(self.rounds(spec))
            )

    def _serves(
        self, spec: UntypedEstimator, variant: UntypedEstimator, reaches: Callable[[str, float], bool]
    ) -> bool:
        wanted = self.limits(variant)
        return self.is_start_of(variant, spec) and not any(
            limit != wanted[name] and reaches(name, min(limit, wanted[name]))
            for name, limit in self.limits(spec).items()
        )

    def cut_down(
        self, variants: Sequence[UntypedEstimator], training: Training
    ) -> Sequence[UntypedEstimator]:
        first, rounds = self.limits(variants[0]), min(_ROUNDS_TO_CHECK, *map(self.rounds, variants))
        varied = [name for name in first if any(self.limits(each)[name] != first[name] for each in variants)]
        return [
            self.with_rounds(
                configure(variants[0], dict.fromkeys(varied, _LOOSE_LIMIT - more)), rounds + more
            )
            for more in (0, 1)
        ]


def is_count(value: object, least: int) -> bool:
    """The libraries check their parameters only as they fit, and an invalid one must fail alone."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


@dataclass
class _Sized(Generic[T]):
    value: T
    nbytes: int


def bin_once(training: Training, key: Hashable, bin_rows: Callable[[], T]) -> T:
    """Remember a library's binned rows, whose size is taken to be half that of the rows."""
    return training.remember(("bins", key), lambda: _Sized(bin_rows(), size_of(training.X) // 2)).value
