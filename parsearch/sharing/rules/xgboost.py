"""XGBoost's scikit-learn models. This module is imported only when one of them turns up."""

from collections.abc import Callable
from functools import partial
from numbers import Integral

from xgboost import XGBClassifier, XGBRegressor

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import replaced
from parsearch.sharing.rule import Declined, Training, stand_in
from parsearch.sharing.rules.stages import FirstStages


class XGBoostStages(FirstStages):
    def applies(self, estimator: UntypedEstimator) -> bool:
        # Later rounds of DART reweight the earlier trees.
        return (
            estimator.booster in (None, "gbtree")
            and isinstance(estimator.n_estimators, Integral)
            and int(estimator.n_estimators) > 0
            and not (estimator.early_stopping_rounds or estimator.callbacks)
            and not any("drop" in name for name in estimator.get_params())
        )

    def shortener(self, fitted: UntypedEstimator, training: Training) -> Callable[[int], UntypedEstimator]:
        def shorten(size: int) -> UntypedEstimator:
            if not fitted.enable_categorical:
                return replaced(fitted, n_estimators=size, _Booster=fitted.get_booster()[:size])
            # A slice forgets the categories, and would read other rows by the wrong codes.
            if not training.outputs_only:
                raise Declined("A custom scorer could see the later trees.")
            methods = [name for name in ("predict", "predict_proba") if hasattr(fitted, name)]
            return stand_in(
                fitted,
                **{name: partial(getattr(fitted, name), iteration_range=(0, size)) for name in methods},
            )

        return shorten


RULES = dict.fromkeys((XGBClassifier, XGBRegressor), (XGBoostStages(),))
