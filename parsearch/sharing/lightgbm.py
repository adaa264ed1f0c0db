"""LightGBM's scikit-learn models. This module is imported only when one of them turns up."""

from collections.abc import Callable
from functools import partial
from numbers import Integral

from lightgbm import LGBMClassifier, LGBMRegressor

from parsearch.core.records import Estimator
from parsearch.sharing.rule import Training, stand_in
from parsearch.sharing.stages import FirstStages

# Other spellings of the number of rounds or the kind of boosting, and ways to stop early.
_OVERRIDES = ("iter", "round", "num_tree", "early_stop", "boost")


class LightGBMStages(FirstStages):
    outputs_only = True

    def applies(self, estimator: Estimator) -> bool:
        extra = set(estimator.get_params()) - {"boosting_type", "boost_from_average"}
        # Later rounds of DART reweight the earlier trees.
        return (
            estimator.boosting_type == "gbdt"
            and isinstance(estimator.n_estimators, Integral)
            and int(estimator.n_estimators) > 0
            and not any(word in name for name in extra for word in _OVERRIDES)
        )

    def shortener(self, fitted: Estimator, training: Training) -> Callable[[int], Estimator]:
        methods = [
            name for name in ("predict", "predict_proba", "decision_function") if hasattr(fitted, name)
        ]
        return lambda size: stand_in(
            fitted, **{name: partial(getattr(fitted, name), num_iteration=size) for name in methods}
        )


RULES = dict.fromkeys((LGBMClassifier, LGBMRegressor), (LightGBMStages(),))
