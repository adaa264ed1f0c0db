"""Score the winner once on the holdout, beside a baseline."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline

from parsearch._compat.scorers import response_method_of
from parsearch.automl.new_rows import predict_rows
from parsearch.automl.problem import Problem
from parsearch.automl.splitting import Rows
from parsearch.automl.target import BINARY_METRICS
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.metrics.bootstrap import draw_resamples, number_units, percentile_interval
from parsearch.metrics.class_counts import ClassCounts, confusion_matrix
from parsearch.metrics.labels import encode, labels_of
from parsearch.metrics.pos_label import position_of, with_pos_label
from parsearch.metrics.resample_scorer import ResampleScorer
from parsearch.metrics.summary import averaged_summary, class_summary, regression_summary
from parsearch.tracking.predictions import methods_of

_RESAMPLES = 200
_MIN_UNITS = 5


class RowScorer:
    """Scores a model's responses on some of a problem's rows, by its metric and with its weights."""

    def __init__(self, model: UntypedEstimator, problem: Problem, rows: Rows) -> None:
        y, scorer = problem.y.iloc[rows], get_scorer(problem.scoring)
        self._model, self.method = model, response_method_of(model, methods_of(scorer)).__name__
        self._labels = labels = labels_of(problem.y) if problem.classifying else None
        actual, numbers = y.to_numpy(), None
        if labels is not None:
            # Classes are numbered, because metrics on strings are many times slower.
            actual, numbers = encode(y, labels), np.arange(len(labels))
            if problem.pos_label is not None:
                scorer = with_pos_label(scorer, position_of(problem.pos_label, labels), numbers)
            if (
                self.method != "predict"
            ):  # There is a column only for each class that the model was trained on.
                numbers = encode(np.asarray(model.classes_), labels)
        self.resampler = ResampleScorer(scorer, actual, numbers, problem.weights_of(rows))

    def response(self, X: pd.DataFrame) -> Array:
        if self.method != "predict":
            return np.asarray(getattr(self._model, self.method)(X))
        predicted = np.ravel(self._model.predict(X))
        return predicted if self._labels is None else encode(predicted, self._labels)

    def score(self, response: Array) -> float:
        return self.resampler.score(self.method, response)


def score_holdout(model: Pipeline, problem: Problem) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the figures for ``summary.json``, and each holdout row's truth, prediction and probabilities."""
    rows = problem.split.holdout
    X, y = problem.rows(rows)
    answers = predict_rows(model, X, hasattr(model, "predict_proba")).rename(
        columns={"prediction": "predicted"}
    )
    dummy, rule = _baseline(problem)
    with warnings.catch_warnings(action="ignore"):  # Resamples, and a baseline's predictions, lack classes.
        scorer, plain = RowScorer(model, problem, rows), RowScorer(dummy, problem, rows)
        response = scorer.response(X)
        score, baseline = scorer.score(response), plain.score(plain.response(X))
        interval = (
            _interval(scorer.resampler, scorer.method, response, problem) if np.isfinite(score) else None
        )
    figures = {"score": score, "interval": interval, "baseline": baseline, "baseline_rule": rule}
    figures |= {"rows": len(y), **_summary(y.to_numpy(), answers["predicted"].to_numpy(), problem)}
    return figures, pd.concat([pd.DataFrame({"row": y.index + 1, "actual": y}), answers], axis=1)


def _baseline(problem: Problem) -> tuple[DummyClassifier | DummyRegressor, str]:
    """A fitted model that ignores X, and what it predicts."""
    if problem.pos_label is not None and problem.scoring in BINARY_METRICS:  # Any other constant scores 0.
        dummy = DummyClassifier(strategy="constant", constant=[problem.pos_label])
        # Split by time, the training rows may lack the positive class.
        return dummy.fit(problem.X, problem.y), "positive class"
    training = (*problem.rows(problem.split.train), problem.weights_of(problem.split.train))
    if problem.classifying:
        return DummyClassifier().fit(*training), "commonest class"
    rule = "median" if "absolute" in problem.scoring else "mean"
    return DummyRegressor(strategy=rule).fit(*training), rule


def _interval(scorer: ResampleScorer, method: str, response: Array, problem: Problem) -> list[float] | None:
    """A 95% bootstrap interval, which draws whole groups or stretches of time where the split has them."""
    random = np.random.RandomState(problem.seed)
    units = number_units(problem.split.units, random)
    if (count := units.max() + 1) < _MIN_UNITS:
        return None
    _, (score_resamples,) = scorer.over(method, response, units)
    scores = score_resamples(draw_resamples(count, _RESAMPLES, random))
    scores = scores[np.isfinite(scores)]
    if len(scores) < _RESAMPLES / 2:
        return None
    low, high = percentile_interval(scores, 0.95)
    # With no mistake to resample, the interval would claim certainty.
    return [low, high] if low < high else None


def _summary(actual: Array, predicted: Array, problem: Problem) -> dict[str, Any]:
    weights, pos_label = problem.weights_of(problem.split.holdout), problem.pos_label
    labels = labels_of(problem.y) if problem.classifying else None
    if labels is None:
        return {"metrics": regression_summary(actual, predicted, weights)}
    encoded = (encode(actual, labels), encode(predicted, labels))
    counts = ClassCounts.of(*encoded, weights, len(labels))
    if pos_label is None:
        ratios = averaged_summary(counts, "macro", "_macro")
    else:
        ratios = class_summary(counts, position_of(pos_label, labels))
    return {
        "metrics": {"accuracy": float(counts.accuracy()), **ratios},
        "labels": labels,
        "confusion_matrix": confusion_matrix(*encoded, None, len(labels)),
    }
