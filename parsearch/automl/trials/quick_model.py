"""A model that fits in a moment, with which a run measures what a split or a column does to the score."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_extraction.text import HashingVectorizer

from parsearch.automl.splitting import Folds, Rows
from parsearch.tables.options import Column

Floats = NDArray[np.float64]

#: The most rows that a trial is given.
SAMPLE = 2400

_TREES = 12
_MAX_CLASSES = 20
_WORD_COLUMNS = 32


@dataclass(frozen=True)
class Trial:
    """Out-of-fold predictions, which are NaN for rows that no fold tests. A class has a column of its own."""

    actual: Floats
    predicted: Floats
    metric: str

    @property
    def tested(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.predicted[:, 0])

    def on(self, rows: NDArray[np.bool_]) -> "Trial":
        return Trial(self.actual[rows], self.predicted[rows], self.metric)

    def with_offsets(self, groups: Rows) -> "Trial":
        """Correct each row by the errors on the other rows of its group, as a model that knew them would."""
        errors = pd.DataFrame(self.actual - self.predicted)
        members = errors.groupby(groups)
        offsets = (members.transform("sum") - errors) / (members.transform("count") + 1)
        return Trial(self.actual, self.predicted + offsets.to_numpy(), self.metric)

    def losses(self) -> Floats:
        """Each row's squared error, in units in which the best constant has a mean of 1."""
        return ((self.actual - self.predicted) ** 2).sum(axis=1) / (self.actual.var(axis=0).sum() or np.inf)

    def score(self) -> float:
        if self.metric == "r2":
            return float(1 - self.losses().mean())
        classes, shares = self.actual.argmax(axis=1), self.actual.mean(axis=0)
        if self.metric == "accuracy":
            return float(np.mean(self.predicted.argmax(axis=1) == classes))
        right = (self.predicted / np.where(shares > 0, shares, np.inf)).argmax(axis=1) == classes
        return float(np.average(right, weights=1 / shares[classes]))


class QuickModel:
    """A few extremely randomised trees. They memorise rows, so a leak between folds shows in their score."""

    def __init__(
        self, X: pd.DataFrame, y: pd.Series, features: Sequence[Column], classifying: bool, seed: int
    ) -> None:
        self.seed, self.names = seed, [column.name for column in features]
        blocks = [_as_numbers(X[column.name], column) for column in features]
        self._X = np.hstack(blocks, dtype=np.float32)
        self._source = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        if classifying:
            sizes = y.value_counts()
            codes = sizes.index.get_indexer(y).clip(max=_MAX_CLASSES)
            self._y = np.eye(codes.max() + 1)[codes]
            self.metric = "balanced_accuracy" if sizes.iloc[0] > 0.8 * len(y) else "accuracy"
        else:
            # A few huge values would otherwise decide every comparison.
            low, high = y.quantile([0.01, 0.99])
            self._y, self.metric = (y.clip(low, high) if low < high else y).to_numpy(float)[:, None], "r2"

    def trial(self, folds: Folds, names: Sequence[str]) -> Trial:
        """Cross-validate on these columns alone."""
        wanted = set(names)
        X = self._X[:, np.array([name in wanted for name in self.names])[self._source]]
        X = X if X.shape[1] else np.zeros((len(X), 1), np.float32)
        predicted = np.full(self._y.shape, np.nan)
        for train, test in folds:
            predicted[test] = self._fit(X, train).predict(X[test]).reshape(len(test), -1)
        return Trial(self._y, predicted, self.metric)

    def ranking(self) -> list[str]:
        """The columns, from the one that the trees gain most by."""
        gains = self._fit(self._X, np.arange(len(self._X))).feature_importances_
        return [self.names[at] for at in np.argsort(-np.bincount(self._source, gains), kind="stable")]

    def _fit(self, X: NDArray[np.float32], rows: Rows) -> ExtraTreesRegressor:
        width = X.shape[1]
        trees = ExtraTreesRegressor(
            _TREES,
            max_features=min(width, max(8, int(2 * sqrt(width)))),
            # One column has no others to average its noise away.
            min_samples_leaf=3 if width == 1 else 1,
            random_state=self.seed,
        )
        return trees.fit(X[rows], self._y[rows] if self._y.shape[1] > 1 else self._y[rows, 0])


def _as_numbers(values: pd.Series, column: Column) -> Floats:
    if column.type == "text":
        words = HashingVectorizer(n_features=_WORD_COLUMNS, token_pattern=r"\w+")
        return words.transform(values.fillna("").str[:500]).toarray()
    # Ranks, since the trees cut at random between a column's ends. A missing value lies far below them.
    ranks = pd.factorize(values, sort=column.type != "category")[0]
    return np.where(ranks < 0, -1 - ranks.max() / 2, ranks)[:, None]
