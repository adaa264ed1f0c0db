"""Decision thresholds: one fit and one prediction for all of them."""

from collections.abc import Iterator, Sequence

from sklearn.model_selection import FixedThresholdClassifier

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import never_mutates_input, replaced
from parsearch.sharing.rule import SharingRule, Training, Variant, per_input, stand_in


class OnePrediction(SharingRule):
    parameters = ("threshold",)
    check_rows = 500

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        fitted, seconds = training.fit(variants[0])
        inner = fitted.estimator_
        if training.outputs_only and never_mutates_input(inner):
            names = [name for name in ("predict_proba", "decision_function") if hasattr(inner, name)]
            inner = stand_in(inner, **{name: per_input(getattr(inner, name)) for name in names})
        for position, variant in enumerate(variants):
            yield Variant(position, replaced(fitted, threshold=variant.threshold, estimator_=inner), seconds)


RULES = {FixedThresholdClassifier: (OnePrediction(),)}
