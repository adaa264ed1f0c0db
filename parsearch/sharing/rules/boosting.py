"""Gradient and histogram boosting. Early stopping looks only backwards, so it ends every variant alike."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import ensemble
from sklearn.ensemble._gb import _update_terminal_regions

from parsearch._compat.sklearn import count_rows
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import parameters, replaced
from parsearch.sharing.rule import RunningSum, Training, per_input, stand_in
from parsearch.sharing.rules.stages import FirstStages
from parsearch.sharing.rules.tree_builder import TreeBuilder, suits_kernel

# With fewer, most trees have a small node in which splits tie.
_MIN_ROWS_TO_RANK = 1000


class GradientStages(FirstStages):
    fits_faster = True

    def fit_longest(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        # A regressor keeps the means that its trees found, whose rounding only scikit-learn's builder has.
        classifies = isinstance(spec, ensemble.GradientBoostingClassifier)
        if not (classifies and training.outputs_only) or count_rows(training.X) < _MIN_ROWS_TO_RANK:
            return training.fit(spec)
        return training.fit(spec, methods={"_fit_stage": partial(_fit_stage, [])})

    def shortener(self, fitted: UntypedEstimator, training: Training) -> Callable[[int], UntypedEstimator]:
        def shorten(size: int) -> UntypedEstimator:
            names = ("estimators_", "train_score_", "oob_improvement_", "oob_scores_")
            kept = {name: getattr(fitted, name)[:size] for name in names if hasattr(fitted, name)}
            if "oob_scores_" in kept:
                kept["oob_score_"] = kept["oob_scores_"][-1]
            return replaced(fitted, n_estimators=size, n_estimators_=len(kept["estimators_"]), **kept)

        return shorten


class HistogramStages(FirstStages):
    parameters = ("max_iter",)
    fits_faster = True
    incremental = True

    def cut_down(
        self, variants: Sequence[UntypedEstimator], training: Training
    ) -> Sequence[UntypedEstimator]:
        spec = variants[0]
        stops = count_rows(training.X) > 10_000 if spec.early_stopping == "auto" else spec.early_stopping
        return [replaced(each, early_stopping=stops) for each in super().cut_down(variants, training)]

    def fit_longest(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        if spec.verbose or not training.outputs_only:
            return training.fit(spec)
        return training.fit(spec, methods={"_bin_data": partial(_bin_once, training)})

    def shortener(self, fitted: UntypedEstimator, training: Training) -> Callable[[int], UntypedEstimator]:
        # Stopping on a scorer leaves this method on the model, bound to it: copies would use all its trees.
        fitted = replaced(fitted)
        fitted.__dict__.pop("_raw_predict", None)
        rows = per_input(lambda X: fitted._preprocess_X(X, reset=False))

        def add(X: Any, total: Array, stages: range) -> None:
            fitted._predict_iterations(
                rows(X), fitted._predictors[stages.start : stages.stop], total, False, 1
            )

        raw = RunningSum(replaced(fitted, _predictors=[])._raw_predict, add)

        def shorten(size: int) -> UntypedEstimator:
            # The scores begin with that of the model without trees.
            scores = {
                name: getattr(fitted, name)[: size + 1] for name in ("train_score_", "validation_score_")
            }
            model = replaced(fitted, max_iter=size, _predictors=fitted._predictors[:size], **scores)
            return stand_in(model, _raw_predict=lambda X: raw.of(X, size)) if training.outputs_only else model

        return shorten


def _fit_stage(
    builders: list[TreeBuilder],
    model: UntypedEstimator,
    stage: int,
    X: Any,
    y: Array,
    raw: Array,
    weights: Array,
    in_bag: Array,
    generator: np.random.RandomState,
    **layouts: Any,
) -> Array:
    """A classifier's stage, with trees from our builder. scikit-learn sets the values of their leaves."""
    first = model.estimators_[0, 0]
    if first is None or sparse.issparse(X) or not suits_kernel(first) or first.ccp_alpha:
        return super(type(model), model)._fit_stage(stage, X, y, raw, weights, in_bag, generator, **layouts)
    if not builders:
        builders.append(TreeBuilder(first, X, y, 0))
    builder, loss = builders[0], model._loss
    residuals = -loss.gradient(y, raw).reshape(len(y), -1)
    weights = weights * in_bag if model.subsample < 1 else weights
    for k, own in enumerate(residuals.T):
        tree = builder.grow(first, builder.limits(first), weights, generator, residuals=own)
        model.estimators_[stage, k] = replaced(first, tree_=tree)
        target = (y == k).astype(np.float64) if loss.is_multiclass else y
        _update_terminal_regions(loss, tree, X, target, own, raw, weights, in_bag, model.learning_rate, k)
    return raw


def _bin_once(
    training: Training, model: UntypedEstimator, X: Array, *weights: Any, is_training_data: bool
) -> Array:
    """Fits on a fold mostly bin the same rows. With class weights, that takes longer than many rounds."""
    bin_data = partial(super(type(model), model)._bin_data, X, *weights, is_training_data)
    if not is_training_data:
        return bin_data()
    settings = {name: value for name, value in parameters(model._bin_mapper).items() if "threads" not in name}
    set_aside = len(X) < count_rows(training.X)
    if set_aside:  # For early stopping, by a seed and, depending on the loss, by class.
        settings["loss"] = type(model._loss).__name__
    elif len(X) <= model._bin_mapper.subsample:
        del settings["random_state"]
    key = ("bins", len(X), training.describe([settings, model.is_categorical_, *weights]))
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
