"""Decision stumps from columns that are sorted once.

Between AdaBoost's stages only the weights change, yet each stump sorts every column again. A `Stump` predicts
exactly what scikit-learn's would. Wherever rounding or the seed could decide, it fits that one and asks it.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_array

from parsearch._compat.sklearn import VERSION
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.sharing.rule import Training

# scikit-learn never splits between values that are this close.
_SAME_VALUE = np.float32(1e-7)
# The weights add up to one, and rounding in sums of them stays far below this.
_TIE_TOLERANCE = 1e-9
_MAX_TIES = 16


class StumpSplit(NamedTuple):
    feature: int
    threshold: np.float64
    left: int
    right: int

    def apply(self, X: Array) -> Array:
        return np.where(
            X[:, self.feature].astype(np.float32, copy=False) <= self.threshold, self.left, self.right
        )


@dataclass(frozen=True)
class SortedColumns:
    """A bin is one distinct value of one column. The bins of a column are consecutive and ascending."""

    X: Array
    y: Array
    classes: Array
    #: For each class and bin, the rows that fall into it.
    members: Any
    bins_in_column: Array
    #: For each bin, its column and the threshold that follows it, which is NaN for a column's last.
    columns: Array
    thresholds: Array

    @classmethod
    def of(cls, training: Training) -> Self | None:
        weights = training.params.get("sample_weight")
        # Rows without weight take no part in a stump, which moves its thresholds.
        if VERSION < (1, 8) or sparse.issparse(training.X) or (weights is not None and not np.all(weights)):
            return None
        X, y = check_array(training.X, dtype=np.float32, order="F"), np.asarray(training.y)
        classes, codes = np.unique(y, return_inverse=True)
        if y.ndim != 1 or len(classes) < 2 or 48 * X.size > training.memory:
            return None
        order = np.argsort(X, axis=0).T
        values = np.take_along_axis(X.T, order, axis=1)
        last = np.column_stack(
            [values[:, 1:] > values[:, :-1] + _SAME_VALUE, np.ones(len(values), dtype=bool)]
        )
        bins, n_bins = np.cumsum(last) - last.ravel(), last.sum()
        if 32 * n_bins * len(classes) > min(training.memory, 256 * X.size):  # Sorting again would be cheaper.
            return None
        following = np.column_stack([values[:, 1:], np.full(len(values), np.nan)])
        thresholds = values[last].astype(np.float64) / 2 + following[last] / 2
        cells = (codes[order.ravel()] * n_bins + bins, order.ravel())
        members = sparse.csc_array((np.ones(X.size), cells), shape=(len(classes) * n_bins, len(X)))
        return cls(X, y, classes, members, last.sum(axis=1), np.nonzero(last)[0], thresholds)

    @property
    def nbytes(self) -> int:
        return 20 * self.X.size

    def best_splits(self, weights: Array) -> list[StumpSplit]:
        """Every split that scikit-learn might choose, or none if its choice cannot be foreseen."""
        left = (self.members @ weights).reshape(len(self.classes), -1).cumsum(axis=1)
        ends = left[:, np.cumsum(self.bins_in_column) - 1]
        right = np.repeat(ends, self.bins_in_column, axis=1) - left
        left -= np.repeat(np.column_stack([np.zeros(len(ends)), ends[:, :-1]]), self.bins_in_column, axis=1)
        purity = _purity(left) + _purity(right)
        best = np.flatnonzero(purity > purity.max() - _TIE_TOLERANCE)
        if len(best) > _MAX_TIES or np.isnan(self.thresholds[best]).any():  # No split at all is as good.
            return []
        sides = np.stack([left[:, best], right[:, best]])
        ranked, (to_left, to_right) = np.sort(sides, axis=1), sides.argmax(axis=1)
        if (ranked[:, -1] - ranked[:, -2]).min() < _TIE_TOLERANCE:
            return []
        return list(map(StumpSplit, self.columns[best], self.thresholds[best], to_left, to_right))


def _purity(side: Array) -> Array:
    """What a side takes off the weighted Gini impurity."""
    return np.einsum("ij,ij->j", side, side) / (side.sum(axis=0) + 1e-300)


class Stump:
    """Takes the place of a tree of depth one inside AdaBoost, on the rows of ``columns``."""

    def __init__(self, columns: SortedColumns, memory: int) -> None:
        self.classes_ = columns.classes
        self.random_state: int | None = None
        self._columns = columns
        self._memory = memory
        self._splits: list[StumpSplit] = []
        self._weights: Array | None = None
        self._real: UntypedEstimator = None

    def __sklearn_clone__(self) -> "Stump":
        return Stump(self._columns, self._memory)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"random_state": self.random_state}

    def set_params(self, **params: Any) -> Self:
        vars(self).update(params)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Array) -> Self:
        self._splits = self._columns.best_splits(sample_weight)
        if len(self._splits) != 1:
            self._weights = sample_weight.copy()
            if not self._splits or sample_weight.nbytes > self._memory:
                self._fit_real()
        return self

    def predict(self, X: Array) -> Array:
        if self._real is None:
            answer, *others = (split.apply(X) for split in self._splits)
            if all(np.array_equal(answer, other) for other in others):
                return self.classes_.take(answer)
            self._fit_real()
        return self._real.predict(X)

    def _fit_real(self) -> None:
        stump = DecisionTreeClassifier(max_depth=1, random_state=self.random_state)
        self._real, self._weights = (
            stump.fit(self._columns.X, self._columns.y, sample_weight=self._weights),
            None,
        )
