"""Bagging: each member's seed does not depend on how many members follow."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.utils.validation import validate_data

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import never_mutates_input, replaced
from parsearch.sharing.rule import RunningSum, Training, per_input, stand_in
from parsearch.sharing.rules.bagged_trees import bags_trees, fit_bagged_trees
from parsearch.sharing.rules.stages import FirstStages


class FirstMembers(FirstStages):
    fits_faster = True
    incremental = True

    def applies(self, estimator: UntypedEstimator) -> bool:
        return not estimator.oob_score

    def fit_longest(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        began = perf_counter()
        fitted = fit_bagged_trees(spec, training) if bags_trees(spec, training.X, training.y) else None
        return training.fit(spec) if fitted is None else (fitted, perf_counter() - began)

    def shortener(self, fitted: UntypedEstimator, training: Training) -> Callable[[int], UntypedEstimator]:
        method = "predict_proba" if hasattr(fitted, "classes_") else "predict"
        summed = (
            training.outputs_only
            and hasattr(fitted.estimator_, method)
            and never_mutates_input(fitted.estimator_)
        )
        total = _total(fitted, method)

        def shorten(size: int) -> UntypedEstimator:
            kept = {
                name: getattr(fitted, name)[:size]
                for name in ("estimators_", "estimators_features_", "_seeds")
            }
            model = replaced(fitted, n_estimators=size, **kept)
            if summed and fitted.n_jobs in (
                None,
                1,
            ):  # With more jobs, the members are added in another order.
                return stand_in(model, **{method: lambda X: total.of(X, size) / size})
            return model

        return shorten


def _total(fitted: UntypedEstimator, method: str) -> RunningSum:
    options = {"accept_sparse": ["csr", "csc"], "dtype": None, "ensure_all_finite": False, "reset": False}
    rows = per_input(lambda X: validate_data(fitted, X, **options))

    def answer(X: Any, index: int) -> Array:
        return getattr(fitted.estimators_[index], method)(rows(X)[:, fitted.estimators_features_[index]])

    def start(X: Any) -> Array:
        if method == "predict":
            return np.zeros_like(answer(X, 0))
        return np.zeros((rows(X).shape[0], fitted.n_classes_))

    def add(X: Any, total: Array, members: range) -> None:
        for index in members:
            # A member's sample may have lacked some classes.
            total[..., getattr(fitted.estimators_[index], "classes_", slice(None))] += answer(X, index)

    return RunningSum(start, add)


RULES = dict.fromkeys((BaggingClassifier, BaggingRegressor), (FirstMembers(),))
