"""Valid but awkward estimators, in a module that worker processes can import."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline


class OptionsRidge(RegressorMixin, BaseEstimator):
    """Ridge whose fit takes options that are not one-per-row and must arrive whole."""

    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y, columns=None, shrink=1.0, clip=False, holdout=None):
        self.columns_ = np.arange(X.shape[1]) if columns is None else np.asarray(columns)
        target = np.clip(y, -1, 1) if clip else y
        self.model_ = Ridge(alpha=self.alpha).fit(X[:, self.columns_], target * shrink)
        self.offset_ = 0.0
        if holdout is not None:
            ((Xh, yh),) = holdout
            self.offset_ = float(np.mean(yh - self.predict(Xh)))
        return self

    def predict(self, X):
        return self.model_.predict(X[:, self.columns_]) + self.offset_


class Undersampler(BaseEstimator):
    """Has fit_resample and no transform, like an imbalanced-learn sampler."""

    def __init__(self, ratio=1.0):
        self.ratio = ratio

    def fit_resample(self, X, y):
        rare, common = np.flatnonzero(y == 1), np.flatnonzero(y == 0)
        keep = np.sort(np.r_[rare, common[: int(len(rare) * self.ratio)]])
        return X[keep], y[keep]


class ResamplingPipeline(Pipeline):
    """Two-step Pipeline subclass: resample the training rows, then classify."""

    def fit(self, X, y):
        (_, sampler), (_, model) = self.steps
        model.fit(*sampler.fit_resample(X, y))
        return self

    def predict(self, X):
        return self.steps[-1][1].predict(X)

    def score(self, X, y):
        return self.steps[-1][1].score(X, y)


class CautiousForest(RandomForestClassifier):
    """Says class 1 only when three quarters of the vote agrees."""

    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] >= 0.75).astype(int)]
