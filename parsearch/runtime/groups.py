"""Keeps each group on one side of every split, for `evaluate` and `compare_searches`."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from parsearch._compat.sklearn import BaseSearchCV
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array
from parsearch.core.specs import replaced
from parsearch.runtime.limits import check_cv

_BY_GROUP = {KFold: GroupKFold, StratifiedKFold: StratifiedGroupKFold}


class GroupCheck(BaseCrossValidator):
    """Gives the splits of ``cv``, and refuses one that has a group on both sides."""

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, cv: BaseCrossValidator) -> None:
        self.cv = cv

    def _passed(self, groups: Any) -> dict[str, Any]:
        """scikit-learn's splitters warn of groups that they ignore. Another may use them and not say so."""
        return {} if type(self.cv).__module__.startswith("sklearn.") else {"groups": groups}

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.cv.get_n_splits(X, y, **self._passed(groups))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        names, codes = np.unique(groups, return_inverse=True)
        for train, test in self.cv.split(X, y, **self._passed(groups)):
            if len(both := np.intersect1d(codes[train], codes[test])):
                raise ValueError(
                    f"cv puts rows of group {names.tolist()[both[0]]!r} in both training and test, which "
                    "would flatter the score. With groups, use a number of folds, a Holdout or a splitter "
                    "such as GroupShuffleSplit."
                )
            yield train, test


def group_splitter(cv: Any, y: Any, classifier: bool) -> BaseCrossValidator:
    """As ``check_cv``, for rows that have groups."""
    splitter = check_cv(cv, y, classifier=classifier)
    if type(splitter) in _BY_GROUP:
        options = {"shuffle": splitter.shuffle, "random_state": splitter.random_state}
        return _BY_GROUP[type(splitter)](splitter.n_splits, **options)
    takes_groups = get_routing_for_object(splitter).consumes("split", ["groups"])
    return splitter if takes_groups else GroupCheck(splitter)


def with_group_splitters(estimator: Estimator, y: Any) -> tuple[Estimator, list[str]]:
    """A copy whose searches split by group, and the fit parameters through which they get the groups."""
    if isinstance(estimator, BaseSearchCV):
        return replaced(estimator, cv=group_splitter(estimator.cv, y, is_classifier(estimator))), ["groups"]
    if not isinstance(estimator, Pipeline):
        return estimator, []
    steps, parameters = [], []
    for name, step in estimator.steps:
        changed, own = with_group_splitters(step, y)
        steps.append((name, changed))
        parameters += [f"{name}__{each}" for each in own]
    return replaced(estimator, steps=steps), parameters
