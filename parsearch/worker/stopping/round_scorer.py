"""Scores a booster after each round. scikit-learn's checks would take longer than the round itself."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from sklearn.metrics import get_scorer

from parsearch._compat.scorers import MetricScorer, PassthroughScorer, response_method_of, scorer_parts
from parsearch.core.ignoring import ignore_warnings
from parsearch.core.protocols import Estimator
from parsearch.metrics.deciding_metric import deciding_metric
from parsearch.metrics.default_metric import default_metric
from parsearch.metrics.fast import Target, quick_version
from parsearch.worker.context import WorkerContext
from parsearch.worker.rows import Rows

# XGBoost predicts in single precision, and the quick metrics compute in double.
_TOLERANCE = 1e-5


class RoundScorer:
    """``model`` gains a round between calls. A score that fails is NaN."""

    def __init__(self, context: WorkerContext, model: Estimator, rows: Rows, metric: str | None) -> None:
        self._scoring, self._model, self._rows, self._metric = context.scoring, model, rows, metric
        self._calls = 0
        self._target = Target(rows.y) if context.outputs_only else None
        self._quick: Callable[[], float | None] | None = None
        if context.outputs_only and not rows.score_params:
            scorers = context.job.scorers
            with suppress(Exception):  # The scorer itself will say what is wrong.
                self._quick = _quick_score(scorers[deciding_metric(scorers, metric)], model, rows)

    def __call__(self) -> float:
        self._calls += 1
        # A warning or a failure about a model that is not chosen says nothing of the candidate.
        try:
            quick = self._quick() if self._quick else None
            if quick is not None and self._calls not in (1, 8, 64):
                return quick
            with ignore_warnings():
                scores = self._scoring.score(self._model, self._rows, self._target)
        except Exception:
            return np.nan
        metric = deciding_metric(scores.values, self._metric)
        exact = np.nan if metric in scores.errors else scores.values[metric]
        if quick is not None and np.isclose(quick, exact, rtol=_TOLERANCE):
            return quick
        self._quick = self._quick if quick is None else None
        return exact


def _quick_score(scorer: object, model: Estimator, rows: Rows) -> Callable[[], float | None] | None:
    if type(scorer) is PassthroughScorer and (name := default_metric(model)):
        scorer = get_scorer(name)
    parts = scorer_parts(scorer) if type(scorer) is MetricScorer else None
    if parts is None or (quick := quick_version(parts.function, parts.options)) is None:
        return None
    method, target = response_method_of(model, parts.methods), Target(rows.y)

    def score() -> float | None:
        response = np.asarray(method(rows.X))
        response = response.astype(float, copy=False) if response.dtype.kind == "f" else response
        if method.__name__ == "predict_proba":
            binary = response.shape[1] == 2
            response = response[:, 1] if binary else response / response.sum(axis=1, keepdims=True)
        value = quick(target, response)
        return None if value is None else parts.sign * value

    return score
