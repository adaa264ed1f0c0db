"""Iterative solvers: a ``max_iter`` that was never reached changes nothing."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn import neural_network

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import replaced
from parsearch.sharing.rule import SharingRule, Training, Variant, by_size


class StoppedEarly(SharingRule):
    sequential = ("max_iter",)
    check_rows = 500

    def applies(self, estimator: UntypedEstimator) -> bool:
        # These solvers may hand over to another, and then count their iterations differently.
        solver = getattr(estimator, "solver", None)
        newton = solver in ("newton-cholesky", "newton-cd", "newton-cd-gram")
        return not (newton or (solver == "auto" and estimator.l1_ratio))

    def fit_one(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        return training.fit(spec)

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        last: Variant | None = None
        for position, variant in by_size(variants, "max_iter"):
            if last is None or np.max(last.model.n_iter_) >= last.model.max_iter - 1:
                last = Variant(position, *self.fit_one(variant, training))
                yield last
            else:
                model = replaced(last.model, max_iter=variant.max_iter)
                yield Variant(position, model, last.seconds, same_as=last.position)


RULES = dict.fromkeys((neural_network.MLPClassifier, neural_network.MLPRegressor), (StoppedEarly(),))
