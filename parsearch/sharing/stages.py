"""The common shape of rules for ensembles that are the start of a longer one."""

from collections.abc import Callable, Iterator, Sequence

from parsearch.core.records import Estimator
from parsearch.sharing.rule import SharingRule, Training, Variant, by_size


class FirstStages(SharingRule):
    """Fits the longest variant, and shortens it for the others. Its one parameter counts the stages."""

    parameters = ("n_estimators",)

    def shortener(self, fitted: Estimator, training: Training) -> Callable[[int], Estimator]:
        """A function from a number of stages, in ascending order, to the model with that many."""
        raise NotImplementedError

    def fit_longest(self, spec: Estimator, training: Training) -> tuple[Estimator, float]:
        return training.fit(spec)

    def fit(self, variants: Sequence[Estimator], training: Training) -> Iterator[Variant]:
        (name,) = self.parameters
        if not set(training.params) <= {"sample_weight"}:  # Such as a monitor, or a set for early stopping.
            return
        ascending = by_size(variants, name)
        fitted, seconds = self.fit_longest(ascending[-1][1], training)
        shorten, longest = self.shortener(fitted, training), getattr(ascending[-1][1], name)
        for position, variant in ascending:
            size = getattr(variant, name)
            yield Variant(position, shorten(size), seconds * size / longest)
