"""Shares work through an estimator that fits copies of another, such as ``OneVsRestClassifier``.

The wrapper's own ``fit`` runs once, around a placeholder that only keeps what it is given. The variants of
the inner estimator are then fitted on that by their own rule, and take the placeholders' places.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

from parsearch._compat.sklearn import routing_enabled
from parsearch.core import specs
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.sharing.rule import FitData, SharingRule, Training, Variant, per_input, stand_in

_SIZE_TO_CHECK = 8


class _Placeholder(BaseEstimator):
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        self.data_ = (X, y, {**params, **weights})
        return self

    @property
    def classes_(self) -> Array:
        return np.unique(self.data_[1])

    def predict(self, X: Any) -> Any:
        raise NotImplementedError("Wrappers ask for this method, but do not call it while fitting.")


@dataclass(frozen=True)
class InsideWrapper(SharingRule):
    """The planner groups candidates by their inner estimators, and fills in `inner_rule` and `key`."""

    #: The parameter that holds the inner estimator. Of ``steps``, it is the last.
    holder: str
    inner_rule: SharingRule | None = None
    #: Stands for all of the wrapper but the inner estimator.
    key: int = 0

    outputs_only = True
    fits_faster = True
    reseeds = True
    check_rows = 1000

    @property
    def has_steps(self) -> bool:
        """Whether the wrapper itself does work that is worth sharing."""
        return self.holder == "steps"

    def inner(self, wrapper: UntypedEstimator) -> UntypedEstimator:
        return wrapper.steps[-1][1] if self.has_steps else getattr(wrapper, self.holder)

    def with_inner(self, wrapper: UntypedEstimator, inner: UntypedEstimator) -> UntypedEstimator:
        held = [*wrapper.steps[:-1], (wrapper.steps[-1][0], inner)] if self.has_steps else inner
        return specs.replaced(wrapper, **{self.holder: held})

    def applies(self, estimator: UntypedEstimator) -> bool:
        inner = self.inner(estimator)
        predicts = specs.is_estimator(inner) and hasattr(inner, "fit") and hasattr(inner, "predict")
        return predicts and not getattr(estimator, "verbose", False)

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        inners = [self.inner(variant) for variant in variants]
        if not self._gains(inners, training):
            return
        fit_wrapper = partial(self._fit_wrapper, variants[0], training)
        wrapper, seconds, slots, data = (
            training.remember(self.key, fit_wrapper) if self.has_steps else fit_wrapper()
        )
        if self.has_steps and specs.never_mutates_input(variants[0]):
            wrapper = _transforming_once(wrapper)
        runs = training.fit_inner(inners, self.inner_rule, data, self.key)
        parts: dict[int, dict[_Placeholder, Variant]] = {}
        for answers in zip_longest(*runs):  # In step, so that few models are held at once.
            for slot, answer in zip(slots, answers, strict=True):
                if answer is None:
                    continue
                parts.setdefault(answer.position, {})[slot] = answer
                if len(parts[answer.position]) == len(slots):
                    yield _assemble(wrapper, seconds, inners[answer.position], parts.pop(answer.position))

    def _gains(self, inners: Sequence[UntypedEstimator], training: Training) -> bool:
        # A wrapper would ask the placeholder, and not the real estimator, which parameters it takes.
        weighted = "sample_weight" in training.params and not has_fit_parameter(inners[0], "sample_weight")
        if training.transformer or weighted or (training.params and routing_enabled()):
            return False
        faster = self.inner_rule is not None and self.inner_rule.fits_faster
        return self.has_steps or faster or len(inners) > 1 or training.part() == "check"

    def _fit_wrapper(
        self, variant: UntypedEstimator, training: Training
    ) -> tuple[UntypedEstimator, float, list[_Placeholder], tuple[FitData, ...]]:
        """The fitted wrapper, its seconds, its fitted placeholders, and what they were given."""
        spec = self.with_inner(variant, _Placeholder())
        if hasattr(spec, "n_jobs"):
            spec = specs.replaced(spec, n_jobs=None)
        wrapper, seconds = training.fit(spec, seed=self.key)
        found: list[object] = []
        specs.map_inside(vars(wrapper), found.append)
        slots = [each for each in found if isinstance(each, _Placeholder) and hasattr(each, "data_")]
        return wrapper, seconds, slots, tuple(slot.data_ for slot in slots)

    def cut_down(
        self, variants: Sequence[UntypedEstimator], training: Training
    ) -> Sequence[UntypedEstimator]:
        """One small, seeded variant. The inner rule is not used for it, since it has a check of its own."""
        changes = {}
        for path, value in variants[0].get_params().items():
            name = path.rpartition("__")[2]
            if name == "random_state" and value is None:
                changes[path] = 0
            elif name in specs.SIZE_PARAMETERS and isinstance(value, int) and value > _SIZE_TO_CHECK:
                changes[path] = _SIZE_TO_CHECK
        return [specs.configure(variants[0], changes)]

    def agrees(self, derived: Any, plain: Any) -> bool:
        if self.inner_rule is None:
            return super().agrees(derived, plain)
        if isinstance(plain, list):  # One for each output.
            return len(derived) == len(plain) and all(map(self.agrees, derived, plain))
        if isinstance(plain, float):  # A score.
            derived, plain = np.asarray(derived), np.asarray(plain)
        same = super().agrees(derived, plain)
        return same or self.inner_rule.approximate or self.inner_rule.agrees(derived, plain)


def _transforming_once(pipeline: UntypedEstimator) -> UntypedEstimator:
    """A copy whose steps transform the same rows only once, for all the variants that follow them."""
    steps = [
        (name, stand_in(step, transform=per_input(step.transform)) if hasattr(step, "transform") else step)
        for name, step in pipeline.steps
    ]
    return specs.replaced(pipeline, steps=steps)


def _assemble(
    wrapper: UntypedEstimator, seconds: float, inner: UntypedEstimator, parts: Mapping[_Placeholder, Variant]
) -> Variant:
    def fill(value: object) -> object:
        if not isinstance(value, _Placeholder):
            return value
        return parts[value].model if value in parts else inner

    model = specs.replaced(wrapper, **specs.map_inside(vars(wrapper), fill))
    first, *others = parts.values()
    same_as = first.same_as if all(other.same_as == first.same_as for other in others) else None
    seconds += sum(part.seconds or 0.0 for part in parts.values())
    return Variant(first.position, model, seconds, same_as=same_as, extends=first.extends)
