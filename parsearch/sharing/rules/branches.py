"""``ColumnTransformer`` and ``FeatureUnion``: each step of each branch is fitted once on a fold."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion
from sklearn.utils import get_tags

from parsearch.core import specs
from parsearch.core.protocols import UntypedEstimator
from parsearch.sharing.rule import SharingRule, Training, Variant


class SharedBranches(SharingRule):
    parameters = ("transformers", "transformer_list", "transformer_weights")
    outputs_only = True
    fits_faster = True
    reseeds = True
    check_rows = 500

    def cut_down(
        self, variants: Sequence[UntypedEstimator], training: Training
    ) -> Sequence[UntypedEstimator]:
        params = variants[0].get_params()
        seeds = {name: 0 for name in params if name.endswith("__random_state") and params[name] is None}
        return [specs.configure(variants[0], seeds)] if seeds else variants

    def applies(self, estimator: UntypedEstimator) -> bool:
        parts = getattr(estimator, specs.PARTS[type(estimator).__name__])
        return not estimator.verbose and all(
            isinstance(part[1], str) or hasattr(part[1], "transform") for part in parts
        )

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        if training.params:
            return
        for position, variant in enumerate(variants):
            holder = specs.PARTS[type(variant).__name__]
            parts = [
                (name, step if isinstance(step, str) else _Branch(step, name, columns, training), *columns)
                for name, step, *columns in getattr(variant, holder)
            ]
            model = specs.replaced(variant, **{holder: parts}, n_jobs=None)
            yield Variant(position, model, output=model.fit_transform(training.X, training.y))


class _Branch:
    """Takes a branch's place inside its holder, which still selects, checks and joins the columns."""

    def __init__(self, spec: UntypedEstimator, name: str, columns: Any, training: Training) -> None:
        self._spec = spec
        self._name = name
        self._columns = training.describe(columns)
        self._training = training
        self._steps: list[tuple[Hashable, UntypedEstimator]] = []

    def __sklearn_clone__(self) -> "_Branch":
        return self

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._spec)

    def fit(self, X: Any, y: Any = None) -> "_Branch":
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        training = self._training
        key: Hashable = (self._name, self._columns)
        for index, (_, step) in enumerate(specs.stages(self._spec)):
            before, key = key, (key, training.describe(step))
            model, X = training.remember(key, partial(self._fit_step, index, X, before))
            self._steps.append((key, model))
        return copy.copy(X)  # The holder renames the columns of frames in place.

    def _fit_step(self, index: int, X: Any, key: Hashable) -> tuple[UntypedEstimator, Any]:
        variant = self._training.branch(self._spec, index, X, self._name, key)
        return variant.model, variant.output

    def transform(self, X: Any) -> Any:
        part = self._training.part()
        for index, (key, model) in enumerate(self._steps):
            if part == "check":  # A sample of rows, which is wanted only once.
                X = self._training.apply(model, X, index == 0)
                continue
            # Keyed by the fitted step too: if it was dropped and fitted again, it may be another model.
            _, X = self._training.remember((key, part, id(model)), partial(self._apply, model, X, index == 0))
        return copy.copy(X)

    def _apply(self, model: UntypedEstimator, X: Any, first: bool) -> tuple[UntypedEstimator, Any]:
        return model, self._training.apply(model, X, first)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        for _, model in self._steps:
            input_features = model.get_feature_names_out(input_features)
        return input_features


RULES = dict.fromkeys((ColumnTransformer, FeatureUnion), (SharedBranches(),))
