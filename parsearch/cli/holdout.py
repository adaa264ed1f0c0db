"""Fit the winner, and score it once on the holdout beside a baseline."""

import warnings
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from threadpoolctl import threadpool_limits

from parsearch._compat.sklearn import VERSION, MetricScorer
from parsearch.automl.problem import Problem
from parsearch.automl.target import BINARY_METRICS
from parsearch.metrics.fast import Target, quick_version
from parsearch.metrics.pos_label import with_pos_label
from parsearch.validation.evaluation_result import REGRESSION_METRICS

_RESAMPLES = 200
_MIN_UNITS = 5


def fit_winner(pipeline: Pipeline, problem: Problem, rows: Any) -> Pipeline:
    """Fit a copy of the pipeline. A classifier that gives only margins learns to give probabilities too."""
    X, y = problem.rows(rows)
    pipeline = clone(pipeline)
    model = pipeline[-1]
    only_margins = hasattr(model, "decision_function") and not hasattr(model, "predict_proba")
    # A temperature leaves the predicted class as it was. It came with scikit-learn 1.8, and the sigmoid that
    # stands in for it before would undo the class weights that the search chose.
    method = "temperature" if VERSION >= (1, 8) else "sigmoid"
    weights = getattr(model, "class_weight", None)
    # Calibration numbers the classes, so weights that name them would no longer match.
    harmless = weights is None or (method == "temperature" and not isinstance(weights, dict))
    if problem.classifying and only_margins and harmless and (smallest := y.value_counts().min()) > 1:
        folds = StratifiedKFold(min(smallest, 3), shuffle=True, random_state=problem.seed)
        pipeline.set_params(model=CalibratedClassifierCV(model, method=method, cv=folds, ensemble=False))
    # Its solver alternates between NumPy's BLAS and SciPy's, whose waiting threads slow each other down.
    with threadpool_limits(1 if isinstance(model, LogisticRegression) else None, "blas"):
        return pipeline.fit(X, y)


def score_holdout(model: Pipeline, problem: Problem) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the figures for ``summary.json``, and each holdout row's truth and prediction."""
    X, y = problem.rows(problem.split.holdout)
    if problem.pos_label is not None and problem.scoring in BINARY_METRICS:  # Any other constant scores 0.
        dummy, rule = DummyClassifier(strategy="constant", constant=[problem.pos_label]), "positive class"
    elif problem.classifying:
        dummy, rule = DummyClassifier(), "commonest class"
    else:
        rule = "median" if "absolute" in problem.scoring else "mean"
        dummy = DummyRegressor(strategy=rule)
    # Split by time, the training rows may lack the positive class.
    dummy.fit(*((problem.X, problem.y) if rule == "positive class" else problem.rows(problem.split.train)))
    replay = _Replay(model, X, problem)
    predicted = replay.answers("predict")
    figures = {
        "score": replay.score_rows(slice(None)),
        "interval": _interval(replay, problem),
        "baseline": _Replay(dummy, X, problem).score_rows(slice(None)),
        "baseline_rule": rule,
        "rows": len(y),
    }
    figures |= _classes(y, predicted, problem) if problem.classifying else _errors(y, predicted)
    return figures, pd.DataFrame({"row": y.index + 1, "actual": y, "predicted": predicted})


def _classes(y: pd.Series, predicted: Any, problem: Problem) -> dict[str, Any]:
    labels = np.sort(problem.y.unique())
    about = None if problem.pos_label is None else [problem.pos_label]
    shares = metrics.precision_recall_fscore_support(
        y, predicted, labels=about, average="macro", zero_division=0
    )
    names = [name if about else f"{name}_macro" for name in ("precision", "recall", "f1")]
    return {
        "metrics": {
            "accuracy": metrics.accuracy_score(y, predicted),
            **dict(zip(names, shares, strict=False)),
        },
        "labels": labels,
        "confusion_matrix": metrics.confusion_matrix(y, predicted, labels=labels),
    }


def _errors(y: pd.Series, predicted: Any) -> dict[str, Any]:
    return {"metrics": {name: measure(y, predicted) for name, measure in REGRESSION_METRICS.items()}}


def _interval(replay: "_Replay", problem: Problem) -> list[float] | None:
    """A 95% bootstrap interval, which draws whole groups or stretches of time where the split has them."""
    units = pd.factorize(problem.split.units)[0]
    count = units.max() + 1
    if count < _MIN_UNITS:
        return None
    random, rows = np.random.default_rng(problem.seed), np.arange(len(units))
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
    scores = np.array([replay.score_rows(rows.repeat(times[units])) for times in draws])
    scores = scores[np.isfinite(scores)]
    if len(scores) < _RESAMPLES / 2:
        return None
    low, high = np.quantile(scores, [0.025, 0.975])
    # With no mistake to resample, the interval would claim certainty.
    return [low, high] if low < high else None


class _Replay(BaseEstimator):
    """Stands in for a model, and answers for rows by position from predictions that are made only once.

    Classes are numbered, because metrics on strings are many times slower.
    """

    def __init__(self, model: Any, X: pd.DataFrame, problem: Problem) -> None:
        self.model = model
        self.answers = cache(lambda method: getattr(model, method)(X))
        self.truth, positive = problem.y.iloc[problem.split.holdout].to_numpy(), None
        self.encode: Any = np.asarray
        if problem.classifying:
            labels = pd.Index(np.sort(problem.y.unique()))
            self.encode = labels.get_indexer
            self.classes_, self.truth = self.encode(model.classes_), self.encode(self.truth)
            positive = None if problem.pos_label is None else labels.get_loc(problem.pos_label)
        self.predicted = self.encode(self.answers("predict"))
        self.scorer = with_pos_label(metrics.get_scorer(problem.scoring), positive, self.encode(problem.y))

    def __sklearn_tags__(self) -> Any:
        return self.model.__sklearn_tags__()

    def predict(self, rows: Any) -> Any:
        return self.predicted[rows]

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, rows: Any) -> Any:
        return self.answers("predict_proba")[rows]

    @available_if(lambda self: hasattr(self.model, "decision_function"))
    def decision_function(self, rows: Any) -> Any:
        return self.answers("decision_function")[rows]

    def score_rows(self, rows: Any) -> float:
        """The score on some of the rows, or NaN where the metric has none, as ROC AUC on one class."""
        scorer = self.scorer
        if type(scorer) is MetricScorer and scorer._response_method == "predict":
            quick = quick_version(scorer._score_func, scorer._kwargs)
            if quick and (value := quick(Target(self.truth[rows]), self.predicted[rows])) is not None:
                return float(scorer._sign * value)
        try:
            with warnings.catch_warnings(action="ignore"):
                return float(self.scorer(self, np.arange(len(self.truth))[rows], self.truth[rows]))
        except ValueError:
            return float("nan")
