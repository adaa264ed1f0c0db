"""The metric that an estimator's own ``score`` computes."""

from parsearch._compat.estimators import NEIGHBORS_CLASSIFIER
from parsearch.core.protocols import Estimator

_BY_METHOD = {
    "sklearn.base.ClassifierMixin.score": "accuracy",
    "sklearn.dummy.DummyClassifier.score": "accuracy",
    f"{NEIGHBORS_CLASSIFIER}.KNeighborsClassifier.score": "accuracy",
    "sklearn.base.RegressorMixin.score": "r2",
    "sklearn.dummy.DummyRegressor.score": "r2",
}


def default_metric(model: Estimator) -> str | None:
    """A scorer's name, or None for a ``score`` of another kind, such as a Poisson regressor's D²."""
    method = getattr(model, "score", None)
    return _BY_METHOD.get(f"{getattr(method, '__module__', '')}.{getattr(method, '__qualname__', '')}")
