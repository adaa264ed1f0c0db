"""The common shape of rules for ensembles that are the start of a longer one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import ClassVar

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import configure
from parsearch.sharing.rule import Declined, SharingRule, Training, Variant, by_size

_STAGES_TO_CHECK = 8


class FirstStages(SharingRule):
    """Fits the longest variant, and shortens it for the others. Its one parameter counts the stages."""

    parameters = ("n_estimators",)
    check_rows = 1000
    #: Whether a shortened model's predictions go on from those of the one before.
    incremental: ClassVar[bool] = False

    def shortener(self, fitted: UntypedEstimator, training: Training) -> Callable[[int], UntypedEstimator]:
        """A function from a number of stages, in ascending order, to the model with that many."""
        raise NotImplementedError

    def fit_longest(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        return training.fit(spec)

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        (name,) = self.parameters
        if not set(training.params) <= {"sample_weight"}:  # Such as a monitor, or a set for early stopping.
            return
        *shorter, (last, longest) = by_size(variants, name)
        fitted, seconds = self.fit_longest(longest, training)
        if shorter:
            shorten, before = self.shortener(fitted, training), None
            with suppress(Declined):  # The longest still has its model.
                for position, variant in shorter:
                    size = getattr(variant, name)
                    yield Variant(
                        position, shorten(size), seconds * size / getattr(longest, name), extends=before
                    )
                    before = position if self.incremental and training.outputs_only else None
        yield Variant(last, fitted, seconds)

    def cut_down(
        self, variants: Sequence[UntypedEstimator], training: Training
    ) -> Sequence[UntypedEstimator]:
        (name,) = self.parameters
        size = min(_STAGES_TO_CHECK, *(getattr(variant, name) for variant in variants))
        return [configure(variants[0], {name: stages}) for stages in (size, size + 2)]
