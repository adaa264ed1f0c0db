"""Trains an ensemble's members in slices, across the cluster.

scikit-learn draws one number for each member from the ensemble's generator. So a slice is scikit-learn's own
``fit`` of a smaller ensemble, whose generator has first drawn the numbers of the members before it.
"""

import copy
import os
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import sklearn
from sklearn.utils import check_random_state

from parsearch._compat.ensembles import SEEDS, member_template
from parsearch._compat.estimators import validate_params
from parsearch.core import specs
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.remote import RemoteData
from parsearch.core.sizes import size_of
from parsearch.ensemble.raw_members import fit_on_raw_rows, is_frame, is_text
from parsearch.ensemble.slices import Slice, equal_slices, map_slices, shrinking_slices
from parsearch.executors.isolation.messages import IN_CHILD
from parsearch.runtime.settings import Settings
from parsearch.sharing.fitting import fit_faster
from parsearch.worker.rows import protect_from_writes

MAX_MEMBERS = 1_000_000
_SEED_LIMIT = np.iinfo(np.int32).max
_SMALL_BYTES = 2**24
_MEMBER_LISTS = ("estimators_", "estimators_features_")


@dataclass(frozen=True)
class _SliceTrainer:
    template: UntypedEstimator
    y: Any
    params: Mapping[str, Any]
    #: The members that a warm start already has.
    existing: int
    #: Whether members may, or must, be given the rows as they are rather than as an array.
    may_be_raw: bool
    raw: bool = False

    @cached_property
    def _kept(self) -> dict[Hashable, Any]:
        """What a process keeps from one slice to the next, such as the ranks of the columns."""
        return {}

    def __call__(self, part: Slice, X: Any) -> dict[str, Any]:
        random = copy.deepcopy(
            check_random_state(self.template.random_state if part.generator is None else part.generator)
        )
        random.randint(_SEED_LIMIT, size=self.existing + part.start)
        # Within a search's fit, joblib has threads for just the slots that would otherwise be idle.
        threads = -1 if part.is_whole and IN_CHILD in os.environ else 1
        model = specs.replaced(self.template, n_estimators=part.stop - part.start, n_jobs=threads)
        read_only = specs.never_mutates_input(self.template)
        X, y, params = (protect_from_writes(data, read_only) for data in (X, self.y, dict(self.params)))

        def with_new_generator() -> UntypedEstimator:
            return specs.replaced(model, random_state=copy.deepcopy(random))

        fitted = None
        if not self.raw and not (self.may_be_raw and is_text(X)):
            try:
                fitted = _fit(with_new_generator(), X, y, params, self._kept)
            except Exception:  # Whatever scikit-learn accepts must give its members, so its way comes first.
                if not (self.may_be_raw and is_frame(X)):
                    raise
        if fitted is None:
            fitted = fit_on_raw_rows(with_new_generator(), X, y, params)
        attributes = {name: value for name, value in vars(fitted).items() if name not in vars(self.template)}
        return (
            attributes
            if part.start == 0
            else {name: attributes[name] for name in attributes.keys() & {*_MEMBER_LISTS, SEEDS, "_raw"}}
        )


def _fit(
    model: UntypedEstimator, X: Any, y: Any, params: Mapping[str, Any], kept: dict[Hashable, Any]
) -> UntypedEstimator:
    member = member_template(model)
    if member is None or not specs.is_simple(member):
        return fit_faster(model, X, y, params, kept=kept)
    # Every member has the same parameters, and checking them takes as long as growing a small tree.
    validate_params(member)
    with sklearn.config_context(skip_parameter_validation=True):
        return fit_faster(model, X, y, params, kept=kept)


def adds_members(model: UntypedEstimator) -> bool:
    """If not, scikit-learn's own ``fit`` has only an error or a warning to give."""
    bagging = hasattr(model, "bootstrap_features")
    refused = model.oob_score and (not model.bootstrap or (bagging and model.warm_start))
    return not refused and model.n_estimators > len(_existing(model, "estimators_"))


def _existing(model: UntypedEstimator, name: str) -> list[Any]:
    return getattr(model, name, []) if model.warm_start else []


def fit_in_slices(
    model: UntypedEstimator,
    sklearn_class: type,
    X: Any,
    y: Any,
    params: Mapping[str, Any],
    settings: Settings,
) -> None:
    """Fit ``model`` in place as ``sklearn_class`` would, but for the out-of-bag score."""
    if model.n_estimators > MAX_MEMBERS:
        raise ValueError(f"n_estimators={model.n_estimators:,} is past the limit of {MAX_MEMBERS:,} members.")
    own = {name: getattr(model, name) for name in specs.parameters(sklearn_class())}
    seeded = isinstance(model.random_state, Integral)
    own.update(
        oob_score=False, warm_start=False, n_jobs=1, random_state=model.random_state if seeded else None
    )
    existing = len(_existing(model, "estimators_"))
    count = model.n_estimators - existing
    trainer = _SliceTrainer(
        sklearn_class(**own), y, params, existing, may_be_raw=type(model) is not sklearn_class
    )

    def draw() -> np.random.RandomState | None:
        """The generator as it is now. The user's moves on, as it does in scikit-learn."""
        if seeded:
            return None
        random = check_random_state(model.random_state)
        before = copy.deepcopy(random)
        random.randint(_SEED_LIMIT, size=model.n_estimators)
        return before

    def bounds(slots: int) -> Iterator[tuple[int, int]]:
        if settings.fit_timeout is not None:
            return equal_slices(count, count)
        # Each slice has a cost of its own, which on little data is more than finishing together saves.
        small = not isinstance(X, RemoteData) and size_of(X) * count < _SMALL_BYTES
        return (
            equal_slices(count, slots)
            if small and settings.journal is None
            else shrinking_slices(count, slots)
        )

    parts = map_slices(trainer, X, bounds, settings, draw)
    if len({"_raw" in part for part in parts}) > 1:  # Only some samples held what an array cannot.
        parts = map_slices(replace(trainer, raw=True), X, bounds, settings, draw)
    if len(parts) > 1 and "estimators_features_" in parts[0] and SEEDS not in parts[0]:
        # Slices of bagging cannot be joined without their seeds, if scikit-learn keeps those elsewhere.
        parts = map_slices(trainer, X, lambda slots: equal_slices(count, 1), settings, draw)
    attributes = dict(parts[0])
    for name in attributes.keys() & _MEMBER_LISTS:
        attributes[name] = [*_existing(model, name), *(item for part in parts for item in part[name])]
    if SEEDS in attributes:
        attributes[SEEDS] = np.concatenate([part[SEEDS] for part in parts])
    if model.estimator is not None:
        attributes["estimator_"] = model.estimator
    for name in [name for name in vars(model) if name == "_raw" or (name.endswith("_") and name[0] != "_")]:
        delattr(model, name)
    model.__dict__.update(attributes)
