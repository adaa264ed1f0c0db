"""One split into training and test rows."""

import math
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupShuffleSplit,
    ShuffleSplit,
    StratifiedShuffleSplit,
)
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import type_of_target

from parsearch._compat.sklearn import Interval, count_rows, validate_parameter_constraints
from parsearch.core.records import Array
from parsearch.metrics.labels import column_of

_CONSTRAINTS = {
    "test_size": [Interval(Integral, 1, None, closed="left"), Interval(Real, 0, 1, closed="neither")],
    "shuffle": ["boolean"],
    "stratify": ["boolean"],
    "random_state": ["random_state"],
}
_FEW_VALUES = 20
_MAX_SINGLE_SHARE = 0.1


def _holds_classes(y: Any) -> bool:
    """Prices and counts are whole numbers too, but they have many values that occur once."""
    if y is None or type_of_target(y) not in ("binary", "multiclass"):
        return False
    values, counts = np.unique(column_of(y), return_counts=True)
    quantity = values.dtype.kind in "iuf" and len(values) > _FEW_VALUES
    return not (quantity and np.mean(counts == 1) > _MAX_SINGLE_SHARE)


class Holdout(BaseCrossValidator):
    """Test once, on a part of the rows. It serves as ``cv`` here and in scikit-learn.

    The rows are those that :func:`sklearn.model_selection.train_test_split` gives for the same seed. When
    ``groups`` are passed, each group stays on one side, and ``test_size`` counts groups.

    Parameters
    ----------
    test_size : float or int, default=0.25
        The share of the rows to test on, or their number.
    shuffle : bool, default=True
        If False, the last rows are tested, as data in time order needs.
    stratify : bool, default=True
        Whether each class keeps its share on both sides, when y holds classes and rows are shuffled. That is
        judged from y alone, so that every function gets the same rows. Whole numbers count as classes,
        unless they have over 20 values, of which over a tenth occur only once.
    random_state : int, RandomState or None, default=0
        The seed. It is fixed by default, so that two models are compared on the same rows.

    Examples
    --------
    >>> from parsearch import Holdout
    >>> y = ["ham"] * 6 + ["spam"] * 2
    >>> ((train, test),) = Holdout(0.5).split(range(8), y)
    >>> sorted(y[row] for row in test)
    ['ham', 'ham', 'ham', 'spam']
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self, test_size: float = 0.25, *, shuffle: bool = True, stratify: bool = True, random_state: Any = 0
    ) -> None:
        self.test_size = test_size
        self.shuffle = shuffle
        self.stratify = stratify
        self.random_state = random_state
        validate_parameter_constraints(_CONSTRAINTS, vars(self), "Holdout")

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """There is one split."""
        return 1

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the positions of the training rows and of the test rows."""
        check_consistent_length(X, y, groups)
        rows = np.arange(count_rows(X))
        options = {"n_splits": 1, "test_size": self.test_size, "random_state": self.random_state}
        if not self.shuffle:
            yield self._last(rows if groups is None else np.asarray(groups))
        elif groups is not None:
            yield from GroupShuffleSplit(**options).split(rows, groups=groups)
        elif self.stratify and _holds_classes(y):
            _, codes, counts = np.unique(column_of(y), return_inverse=True, return_counts=True)
            tested = self._count(len(rows))
            if counts.min() > 1 and len(counts) <= min(tested, len(rows) - tested):
                yield from StratifiedShuffleSplit(**options).split(rows, codes)
            else:
                yield self._evenly(codes, tested)
        else:
            yield from ShuffleSplit(**options).split(rows)

    def _count(self, total: int) -> int:
        tested = math.ceil(self.test_size * total) if self.test_size < 1 else int(self.test_size)
        if tested >= total:
            raise ValueError(f"test_size={self.test_size} of {total} leaves nothing to train on.")
        return tested

    def _last(self, groups: Array) -> tuple[Array, Array]:
        """Test on the groups that appear last."""
        _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
        tested = np.isin(codes, np.argsort(first)[-self._count(len(first)) :])
        return np.flatnonzero(~tested), np.flatnonzero(tested)

    def _evenly(self, codes: Array, tested: int) -> tuple[Array, Array]:
        """Stratify where scikit-learn refuses, as for a class of one row: sort by class, and step through."""
        random = check_random_state(self.random_state)
        shuffled = random.permutation(len(codes))
        order = shuffled[np.argsort(codes[shuffled], kind="stable")]
        test = order[((np.arange(tested) + random.uniform()) * len(codes) / tested).astype(int)]
        return shuffled[~np.isin(shuffled, test)], test
