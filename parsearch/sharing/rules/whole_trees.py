"""Fits one tree, random forest or bagging of trees faster, into just the model that its own ``fit`` gives."""

import copy
import logging
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_random_state

from parsearch._compat.ensembles import WARM_START_WARNINGS, bagging_out_of_bag, forest_out_of_bag
from parsearch._compat.estimators import has_callbacks, validate_params
from parsearch._compat.sklearn import count_rows, slice_parameters, take
from parsearch.core.ignoring import ignore_warnings
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import fresh, replaced
from parsearch.sharing.rules.bagged_trees import bags_trees, fit_bagged_trees
from parsearch.sharing.rules.forest_builder import ForestBuilder, pruned, repays
from parsearch.sharing.rules.tree_builder import MAX_INT32, suits_kernel

logger = logging.getLogger("parsearch")

T = TypeVar("T")

_CHECK_ROWS = 200


@dataclass
class _Rows:
    """The part of `parsearch.sharing.rule.Training` that the builders use."""

    X: Any
    y: Any
    params: Mapping[str, Any]
    cores: int
    kept: dict[Hashable, Any] = field(default_factory=dict)
    memory: int = 0
    describe: Callable[[Any], str] = repr

    def fit(self, spec: UntypedEstimator) -> tuple[UntypedEstimator, float]:
        return fresh(spec).fit(self.X, self.y, **self.params), 0.0

    def begin(self) -> None:
        """Nothing is counted."""

    def remember(self, key: Hashable, compute: Callable[[], T], across_folds: bool = False) -> T:
        if key not in self.kept:
            self.kept[key] = compute()
        return self.kept[key]


def fit_trees(
    model: UntypedEstimator, X: Any, y: Any, params: Mapping[str, Any], cores: int, kept: dict[Hashable, Any]
) -> bool:
    """Fit ``model`` in place, or else leave it untouched and say so. ``kept`` is as for `fit_faster`."""
    try:
        validate_params(model)
        if not _is_covered(model, X, y):
            return False
        rows = _Rows(X, y, params, max(cores, effective_n_jobs(getattr(model, "n_jobs", 1) or 1)), kept)
        generator = check_random_state(model.random_state)
        spec = replaced(model, random_state=copy.deepcopy(generator))
        fitted = _fit(spec, rows) if rows.remember("agrees", lambda: _agrees(spec, rows)) else None
    except Exception:  # If the cause is in the model or the rows, a plain fit will say it best.
        return False
    if fitted is None:
        return False
    generator.randint(MAX_INT32, size=getattr(model, "n_estimators", 1))  # It moves on, as in scikit-learn.
    model.__dict__.update({name: value for name, value in vars(fitted).items() if name not in vars(model)})
    return True


def _is_bagging(model: UntypedEstimator) -> bool:
    return hasattr(model, "bootstrap_features")


def _is_covered(model: UntypedEstimator, X: Any, y: Any) -> bool:
    fitted = any(name.endswith("_") for name in vars(model))
    if fitted or has_callbacks(model) or any(vars(model).get(name) for name in ("verbose", "warm_start")):
        return False
    return bags_trees(model, X, y) if _is_bagging(model) else suits_kernel(model) and repays(model, X, y)


def _fit(spec: UntypedEstimator, rows: Any) -> UntypedEstimator | None:
    if _is_bagging(spec):
        bagging = fit_bagged_trees(spec, rows)
        if bagging is not None and spec.oob_score:
            return replaced(bagging, **bagging_out_of_bag(bagging, rows.X, rows.y))
        return bagging
    builder = ForestBuilder(spec, rows)
    if not builder.usable():
        return None
    grown = builder.trees(builder.limits(spec), getattr(spec, "n_estimators", 1))
    fitted = builder.model(spec, [pruned(builder.member, each.tree, spec.ccp_alpha) for each in grown])
    if getattr(spec, "oob_score", False):
        with ignore_warnings(WARM_START_WARNINGS):
            return replaced(fitted, **forest_out_of_bag(fitted, rows.X, rows.y, rows.params))
    return fitted


def _agrees(spec: UntypedEstimator, rows: _Rows) -> bool:
    """Compare with a plain fit, for two members on some of the rows."""
    if count_rows(rows.X) > _CHECK_ROWS:
        chosen = np.random.default_rng(0).choice(count_rows(rows.X), _CHECK_ROWS, replace=False)
        params = slice_parameters(rows.X, rows.params, chosen)
        rows = replace(rows, X=take(rows.X, chosen), y=take(rows.y, chosen), params=params)
    rows = replace(rows, cores=1, kept={})
    if hasattr(spec, "n_estimators"):
        spec = replaced(spec, n_estimators=2, oob_score=False, n_jobs=None)
        if isinstance(spec.max_samples, int | np.integer):
            spec.max_samples = min(spec.max_samples, _CHECK_ROWS)
    with ignore_warnings():
        ours, theirs = _fit(spec, rows), rows.fit(spec)[0]
    if ours is None:
        return False
    pairs = zip(*(getattr(model, "estimators_", [model]) for model in (ours, theirs)), strict=True)
    same = vars(ours).keys() == vars(theirs).keys() and all(
        np.array_equal(getattr(first.tree_, name), getattr(second.tree_, name))
        for first, second in pairs
        for name in ("feature", "threshold", "value")
    )
    if not same:
        logger.warning("The faster fit of %r differs from a plain fit, and is not used.", spec)
    return same
