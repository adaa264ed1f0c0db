"""Univariate feature selection: the features are scored once, and each variant only draws its own line."""

from collections.abc import Iterator, Sequence

from sklearn import feature_selection

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import replaced
from parsearch.sharing.rule import SharingRule


class OneScoring(SharingRule):
    parameters = ("k", "percentile", "alpha")
    check_rows = 500

    def cover(self, variants: Sequence[UntypedEstimator]) -> UntypedEstimator:
        # Only the largest k can be more than there are features, which deserves its warning.
        return max(variants, key=lambda variant: 0 if (k := getattr(variant, "k", 0)) == "all" else k)

    def derive(
        self, fitted: UntypedEstimator, variants: Sequence[UntypedEstimator]
    ) -> Iterator[UntypedEstimator]:
        return (replaced(fitted, **vars(variant)) for variant in variants)


RULES = dict.fromkeys(
    (
        feature_selection.SelectKBest,
        feature_selection.SelectPercentile,
        feature_selection.SelectFpr,
        feature_selection.SelectFdr,
        feature_selection.SelectFwe,
    ),
    (OneScoring(),),
)
