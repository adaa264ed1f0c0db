"""XGBoost's scikit-learn models. This module is imported only when one of them turns up."""

from collections.abc import Callable
from numbers import Integral

from xgboost import XGBClassifier, XGBRegressor

from parsearch.core.records import Estimator
from parsearch.core.specs import replaced
from parsearch.sharing.rule import Training
from parsearch.sharing.stages import FirstStages


class XGBoostStages(FirstStages):
    def applies(self, estimator: Estimator) -> bool:
        # Later rounds of DART reweight the earlier trees.
        return (
            estimator.booster in (None, "gbtree")
            and isinstance(estimator.n_estimators, Integral)
            and int(estimator.n_estimators) > 0
            and not (estimator.early_stopping_rounds or estimator.callbacks)
            and not any("drop" in name for name in estimator.get_params())
        )

    def shortener(self, fitted: Estimator, training: Training) -> Callable[[int], Estimator]:
        return lambda size: replaced(fitted, n_estimators=size, _Booster=fitted.get_booster()[:size])


RULES = dict.fromkeys((XGBClassifier, XGBRegressor), (XGBoostStages(),))
