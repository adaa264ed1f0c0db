"""LightGBM's scikit-learn models. This module is imported only when one of them turns up."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import cast

from lightgbm import Booster, LGBMClassifier, LGBMRegressor
from lightgbm.callback import CallbackEnv

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.sharing.rule import Training, stand_in
from parsearch.sharing.rules.stages import FirstStages

# Other spellings of the number of rounds or the kind of boosting, and ways to stop early.
_OVERRIDES = ("iter", "round", "num_tree", "early_stop", "boost")


class LightGBMStages(FirstStages):
    outputs_only = True

    def applies(self, estimator: UntypedEstimator) -> bool:
        extra = set(estimator.get_params()) - {"boosting_type", "boost_from_average"}
        # Later rounds of DART reweight the earlier trees.
        return (
            estimator.boosting_type == "gbdt"
            and isinstance(estimator.n_estimators, Integral)
            and int(estimator.n_estimators) > 0
            and not any(word in name for name in extra for word in _OVERRIDES)
        )

    def fit_longest(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        return training.fit(spec, methods={"fit": _fit_counting_trees})

    def shortener(self, fitted: UntypedEstimator, training: Training) -> Callable[[int], UntypedEstimator]:
        methods = [
            name for name in ("predict", "predict_proba", "decision_function") if hasattr(fitted, name)
        ]

        def shorten(size: int) -> UntypedEstimator:
            kept = fitted._kept_after_round[size - 1]
            return stand_in(
                fitted, **{name: partial(getattr(fitted, name), num_iteration=kept) for name in methods}
            )

        return shorten


def _fit_counting_trees(model: UntypedEstimator, *data: Array, **params: Array) -> None:
    """A round that finds no split is discarded, so the first n that are kept may be more than n rounds."""
    kept: list[int] = []

    def count(state: CallbackEnv) -> None:
        kept.append(cast(Booster, state.model).current_iteration())

    super(type(model), model).fit(*data, callbacks=[count], **params)
    model._kept_after_round = kept


RULES = dict.fromkeys((LGBMClassifier, LGBMRegressor), (LightGBMStages(),))
