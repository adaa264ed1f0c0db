"""One whole fit, by a faster way where that gives the very same model."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from parsearch._compat.estimators import has_callbacks
from parsearch._compat.sklearn import VERSION
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import is_native, last_step, replaced
from parsearch.sharing.registry import KNOWN_VERSIONS
from parsearch.sharing.threads import spread_over

_TREES = {
    f"{kind}{task}"
    for kind in ("DecisionTree", "RandomForest", "Bagging")
    for task in ("Classifier", "Regressor")
}


def fit_faster(
    estimator: UntypedEstimator,
    X: Any,
    y: Any,
    params: Mapping[str, Any],
    cores: int = 1,
    kept: dict[Hashable, Any] | None = None,
) -> UntypedEstimator:
    """Does what ``estimator.fit`` does. ``kept`` is for what further fits on the same rows can reuse."""
    model = last_step(estimator)
    known = KNOWN_VERSIONS[0] <= VERSION <= KNOWN_VERSIONS[1]
    if known and y is not None and type(model).__name__ in _TREES and is_native(model):
        if model is estimator:
            with suppress(ImportError):  # A private name that it needs is gone.
                from parsearch.sharing.rules.whole_trees import fit_trees

                if fit_trees(model, X, y, params, cores, {} if kept is None else kept):
                    return estimator
        elif not has_callbacks(estimator):
            pipeline = ending_in(estimator, _FasterStep(model, cores)).fit(X, y, **params)
            estimator.__dict__.update(vars(ending_in(pipeline, model)))
            return estimator
    return fit_plainly(estimator, X, y, params, cores)


def fit_plainly(
    estimator: UntypedEstimator, X: Any, y: Any, params: Mapping[str, Any], cores: int
) -> UntypedEstimator:
    with spread_over(estimator, cores):
        estimator.fit(*((X,) if y is None else (X, y)), **params)
    return estimator


class FinalStep(BaseEstimator):
    """Takes the place of a pipeline's last step, to fit that ``model`` in another way."""

    model: UntypedEstimator

    def get_metadata_routing(self) -> Any:
        return self.model.get_metadata_routing()


class _FasterStep(FinalStep):
    def __init__(self, model: UntypedEstimator, cores: int) -> None:
        self.model = model
        self.cores = cores

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        fit_faster(self.model, X, y, params, self.cores)
        return self


def ending_in(estimator: UntypedEstimator, final: UntypedEstimator) -> UntypedEstimator:
    """A copy of a pipeline, nested or not, with another last step."""
    if not isinstance(estimator, Pipeline):
        return final
    *earlier, (name, step) = estimator.steps
    return replaced(estimator, steps=[*earlier, (name, ending_in(step, final))])
