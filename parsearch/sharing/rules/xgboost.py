"""XGBoost's scikit-learn models. This module is imported only when one of them turns up."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from xgboost import DMatrix, XGBClassifier, XGBRegressor

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import replaced
from parsearch.sharing.rule import Declined, Training, stand_in
from parsearch.sharing.rules.boosters import BoosterRounds, bin_once, is_count

_DEFAULT_DEPTH = 6
_DEEPEST = 10_000


class XGBoostStages(BoosterRounds):
    sequential = ("max_depth",)

    def applies(self, estimator: UntypedEstimator) -> bool:
        # Later rounds of DART reweight the earlier trees.
        return (
            estimator.booster in (None, "gbtree")
            and (estimator.n_estimators is None or is_count(estimator.n_estimators, least=1))
            and (estimator.max_depth is None or is_count(estimator.max_depth, least=0))
            and not (estimator.early_stopping_rounds or estimator.callbacks)
            and not any("drop" in name for name in estimator.get_params())
        )

    def rounds(self, spec: UntypedEstimator) -> int:
        return spec.get_num_boosting_rounds()

    def limits(self, spec: UntypedEstimator) -> Mapping[str, float]:
        return {"max_depth": _DEFAULT_DEPTH if spec.max_depth is None else spec.max_depth or math.inf}

    def reaches(self, fitted: UntypedEstimator, name: str, limit: float) -> bool:
        # Other methods prune what they have grown, and trees of several outputs cannot be written out.
        if not _uses_histograms(fitted) or fitted.multi_strategy == "multi_output_tree":
            return True
        # In text, each level of a tree is indented by one more tab.
        booster, indent = fitted.get_booster(), "\t" * int(min(limit, _DEEPEST))
        return any(indent in tree for part in (booster[:1], booster) for tree in part.get_dump())

    def fit_binned(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        if not _uses_histograms(spec):
            return training.fit(spec)
        return training.fit(spec, methods={"_create_dmatrix": partial(_shared_matrix, training)})

    def derived(
        self, fitted: UntypedEstimator, variant: UntypedEstimator, training: Training
    ) -> UntypedEstimator:
        rounds = self.rounds(variant)
        model = replaced(fitted, n_estimators=variant.n_estimators, max_depth=variant.max_depth)
        if rounds == self.rounds(fitted):
            return model
        if not fitted.enable_categorical:
            return replaced(model, _Booster=fitted.get_booster()[:rounds])
        # A slice forgets the categories, and would read other rows by the wrong codes.
        if not training.outputs_only:
            raise Declined("A custom scorer could see the later trees.")
        names = [name for name in ("predict", "predict_proba") if hasattr(fitted, name)]
        return stand_in(
            fitted, **{name: partial(getattr(fitted, name), iteration_range=(0, rounds)) for name in names}
        )


def _uses_histograms(spec: UntypedEstimator) -> bool:
    on_cpu = spec.device in (None, "cpu")
    return on_cpu and spec.tree_method in (None, "auto", "hist") and "updater" not in spec.get_params()


def _shared_matrix(training: Training, model: UntypedEstimator, **arguments: Any) -> DMatrix:
    settings = {name: value for name, value in arguments.items() if name not in ("data", "label", "weight")}
    key = training.describe([settings, model.max_bin, model.n_jobs])
    return bin_once(training, key, partial(super(type(model), model)._create_dmatrix, **arguments))


RULES = dict.fromkeys((XGBClassifier, XGBRegressor), (XGBoostStages(),))
