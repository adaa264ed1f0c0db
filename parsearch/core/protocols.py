"""What parsearch needs of an estimator and of a scorer."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias


class Estimator(Protocol):
    """Any object with scikit-learn's estimator interface. It need not inherit from ``BaseEstimator``."""

    def fit(self, *args: Any, **kwargs: Any) -> Any: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def set_params(self, **params: Any) -> Any: ...


class Scorer(Protocol):
    """Called as ``scorer(estimator, X, y)``. It returns one score, or a score for each metric."""

    def __call__(self, *args: Any, **kwargs: Any) -> float | Mapping[str, float]: ...


#: An estimator whose own attributes and methods are used, such as ``estimators_``. They are not type-checked.
UntypedEstimator: TypeAlias = Any
