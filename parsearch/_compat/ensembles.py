"""The private steps of scikit-learn's bagging and forests."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import validate_data

#: The attribute in which bagging keeps a seed for each member.
SEEDS = "_seeds"
#: What callers of `forest_out_of_bag` should ignore.
WARM_START_WARNINGS = "Warm-start fitting|class_weight presets|A column-vector y"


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


def bagging_out_of_bag(bagging: Any, X: object, y: object) -> dict[str, Any]:
    """The out-of-bag attributes of a model that has all its members."""
    scored = copy.copy(bagging)
    options = {"accept_sparse": ["csr", "csc"], "dtype": None, "ensure_all_finite": False}
    X, targets = validate_data(scored, X, y, reset=False, multi_output=True, **options)
    scored._set_oob_score(X, encode_target(scored, targets.ravel() if targets.shape[1:] == (1,) else targets))
    return _out_of_bag_attributes(scored)


def forest_out_of_bag(forest: Any, X: object, y: object, params: Mapping[str, Any]) -> dict[str, Any]:
    """As `bagging_out_of_bag`."""
    scored = copy.copy(forest)
    scored.warm_start = True
    if getattr(forest, "is_categorical_", None) is not None:  # A warm start takes them only as codes.
        scored.categorical_features, X = None, forest._validate_X_predict(X)
    # A forest that has all its trees computes only what it lacks.
    scored.fit(X, y, **params)
    return _out_of_bag_attributes(scored)


def _out_of_bag_attributes(model: object) -> dict[str, Any]:
    return {
        name: value for name, value in vars(model).items() if name.startswith("oob_") and name.endswith("_")
    }
