"""The private steps of scikit-learn's bagging and forests. No search needs them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: The attribute in which bagging keeps a seed for each member.
SEEDS = "_seeds"


def member_template(model: Any) -> Any:
    """The estimator that bagging clones. None for a forest, or if bagging no longer says."""
    return model._get_estimator() if hasattr(model, "_get_estimator") else None


def encode_target(bagging: Any, y: NDArray[Any]) -> NDArray[Any]:
    """The target as the members learn it."""
    return bagging._validate_y(y)


def new_members(bagging: Any) -> Iterator[tuple[Any, NDArray[np.intp], NDArray[np.intp]]]:
    """Append an unfitted member for each sample that was drawn, and yield it with its features and rows."""
    for seed, (features, rows) in zip(
        getattr(bagging, SEEDS), bagging._get_estimators_indices(), strict=True
    ):
        yield bagging._make_estimator(random_state=seed), features, rows


def set_out_of_bag_score(bagging: Any, X: object, y: NDArray[Any]) -> None:
    bagging._set_oob_score(X, encode_target(bagging, y))


def encode_features(forest: Any, X: object) -> NDArray[Any]:
    """The rows as the trees take them, with codes for categories."""
    return forest._validate_X_predict(X)
