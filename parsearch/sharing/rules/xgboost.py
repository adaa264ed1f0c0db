"""XGBoost's scikit-learn models. This module is imported only when one of them turns up."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from xgboost import DMatrix, XGBClassifier, XGBRegressor

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import replaced
from parsearch.sharing.rule import Declined, Training, converted_once, stand_in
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
        unnamed = _needs_no_names(spec, training)
        return training.fit(spec, methods={"_create_dmatrix": partial(_shared_matrix, training, unnamed)})

    def for_scoring(self, model: UntypedEstimator, training: Training) -> UntypedEstimator:
        if not (_uses_histograms(model) and _needs_no_names(model, training)):
            return model
        convert = partial(_numbers, training.X.columns)

        def respond(method: Callable[[Array], Array], X: Any) -> Array:
            return method(converted_once(X, convert, training))

        # XGBoost's predict and predict_proba do not call each other.
        return stand_in(model, **{name: partial(respond, getattr(model, name)) for name in _outputs(model)})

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
        return stand_in(
            fitted,
            **{
                name: partial(getattr(fitted, name), iteration_range=(0, rounds)) for name in _outputs(fitted)
            },
        )


def _uses_histograms(spec: UntypedEstimator) -> bool:
    on_cpu = spec.device in (None, "cpu")
    return on_cpu and spec.tree_method in (None, "auto", "hist") and "updater" not in spec.get_params()


def _outputs(model: UntypedEstimator) -> list[str]:
    return [name for name in ("predict", "predict_proba") if hasattr(model, name)]


def _is_frame_of_numbers(X: Any) -> bool:
    kinds = set(X.dtypes) if hasattr(X, "iloc") and X.ndim == 2 else {None}
    return all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds)


def _needs_no_names(spec: UntypedEstimator, training: Training) -> bool:
    """XGBoost compares a frame's column names in every round, and converts it for every prediction."""
    named = (spec.monotone_constraints, spec.interaction_constraints, spec.feature_types)
    return training.outputs_only and all(each is None for each in named) and _is_frame_of_numbers(training.X)


def _numbers(columns: Any, X: Any) -> Array:
    if not (_is_frame_of_numbers(X) and X.columns.equals(columns)):
        raise Declined("Only XGBoost itself can tell whether it takes these rows.")
    return np.ascontiguousarray(X.to_numpy(np.float32))


def _shared_matrix(training: Training, unnamed: bool, model: UntypedEstimator, **arguments: Any) -> DMatrix:
    settings = {name: value for name, value in arguments.items() if name not in ("data", "label", "weight")}

    def bin_rows() -> DMatrix:
        matrix = super(type(model), model)._create_dmatrix(**arguments)
        if unnamed:
            matrix.feature_names = matrix.feature_types = None
        return matrix

    return bin_once(training, training.describe([settings, unnamed, model.max_bin, model.n_jobs]), bin_rows)


RULES = dict.fromkeys((XGBClassifier, XGBRegressor), (XGBoostStages(),))
