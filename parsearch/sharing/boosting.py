"""Gradient and histogram boosting. Early stopping looks only backwards, so it ends every variant alike."""

from collections.abc import Callable
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
from sklearn import ensemble

from parsearch.core.records import Array, Estimator
from parsearch.core.specs import parameters, replaced
from parsearch.sharing.rule import Running, Training, per_input, stand_in
from parsearch.sharing.stages import FirstStages


class GradientStages(FirstStages):
    def shortener(self, fitted: Estimator, training: Training) -> Callable[[int], Estimator]:
        def shorten(size: int) -> Estimator:
            names = ("estimators_", "train_score_", "oob_improvement_", "oob_scores_")
            kept = {name: getattr(fitted, name)[:size] for name in names if hasattr(fitted, name)}
            if "oob_scores_" in kept:
                kept["oob_score_"] = kept["oob_scores_"][-1]
            return replaced(fitted, n_estimators=size, n_estimators_=len(kept["estimators_"]), **kept)

        return shorten


class HistogramStages(FirstStages):
    parameters = ("max_iter",)

    def fit_longest(self, spec: Estimator, training: Training) -> tuple[Estimator, float]:
        if spec.verbose or not training.outputs_only:
            return training.fit(spec)
        return training.fit(spec, methods={"_bin_data": partial(_bin_once, training)})

    def shortener(self, fitted: Estimator, training: Training) -> Callable[[int], Estimator]:
        rows = per_input(lambda X: fitted._preprocess_X(X, reset=False))

        def add(X: Any, total: Array, stages: range) -> None:
            fitted._predict_iterations(
                rows(X), fitted._predictors[stages.start : stages.stop], total, False, 1
            )

        raw = Running(replaced(fitted, _predictors=[])._raw_predict, add)

        def shorten(size: int) -> Estimator:
            # The scores begin with that of the model without trees.
            scores = {
                name: getattr(fitted, name)[: size + 1] for name in ("train_score_", "validation_score_")
            }
            model = replaced(fitted, max_iter=size, _predictors=fitted._predictors[:size], **scores)
            return stand_in(model, _raw_predict=lambda X: raw.of(X, size)) if training.outputs_only else model

        return shorten


def _bin_once(training: Training, model: Estimator, *arrays: Array | None, is_training_data: bool) -> Array:
    """Fits on a fold mostly bin the same rows. With class weights, that takes longer than many rounds."""
    bin_data, rows = partial(type(model)._bin_data, model, *arrays, is_training_data), arrays[0]
    if not is_training_data or rows is None:
        return bin_data()
    settings = {**parameters(model._bin_mapper), "n_threads": None}
    if len(rows) <= model._bin_mapper.subsample:
        settings["random_state"] = None
    # By content, since the model may have set some rows aside, encoded some columns or weighted the classes.
    contents = (None if each is None else sha256(np.ascontiguousarray(each).data).digest() for each in arrays)
    key = ("bins", rows.shape, training.describe(settings), *contents)
    model._bin_mapper, binned = training.remember(key, lambda: (model._bin_mapper, bin_data()))
    return binned


RULES = {
    **dict.fromkeys(
        (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor), (GradientStages(),)
    ),
    **dict.fromkeys(
        (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor),
        (HistogramStages(),),
    ),
}
