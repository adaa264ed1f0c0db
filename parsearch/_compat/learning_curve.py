"""The private steps of scikit-learn's ``learning_curve``. No search needs them."""

from typing import Any

from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import _validation


def absolute_sizes(train_sizes: ArrayLike, available: int) -> NDArray[Any]:
    """Distinct, ascending numbers of rows, from numbers or from shares of those ``available``."""
    return _validation._translate_train_sizes(train_sizes, available)


def fit_incrementally(*arguments: Any, **keywords: Any) -> NDArray[Any]:
    """For each size on one fold: the training score, the test score, the fit time and the score time."""
    return _validation._incremental_fit_estimator(*arguments, **keywords)
