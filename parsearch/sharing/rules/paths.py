"""Regularisation paths: each linear model starts from the one before. Scores may change slightly."""

from collections.abc import Iterator, Sequence

from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import replaced
from parsearch.sharing.rule import SharingRule, Training, Variant


class WarmPath(SharingRule):
    parameters = ("C", "alpha")
    approximate = True

    def applies(self, estimator: UntypedEstimator) -> bool:
        # liblinear cannot start warm, and coordinate descent may fail if it does.
        solver = getattr(estimator, "solver", None)
        descent = solver in ("newton-cd", "newton-cd-gram") or (solver == "auto" and estimator.l1_ratio)
        return not (solver == "liblinear" or descent)

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        def weakness(item: tuple[int, UntypedEstimator]) -> float:
            inverse = getattr(item[1], "C", "deprecated")  # scikit-learn 1.10 has both, and uses one.
            return -item[1].alpha if isinstance(inverse, str) else inverse

        fitted = variants[0]
        for position, variant in sorted(enumerate(variants), key=weakness):
            fitted, seconds = training.fit(replaced(fitted, **{**vars(variant), "warm_start": True}))
            yield Variant(position, replaced(fitted, warm_start=variant.warm_start), seconds)


RULES = dict.fromkeys((LogisticRegression, Lasso, ElasticNet), (WarmPath(),))
