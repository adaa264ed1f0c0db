"""Scores one fitted model: each response is computed once, and each failing metric fails alone."""

import warnings
from contextlib import suppress
from functools import cache
from numbers import Number
from traceback import format_exc
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import get_scorer

from parsearch._compat.scorers import (
    CAN_CACHE_RESPONSES,
    MetricScorer,
    MultimetricScorer,
    PassthroughScorer,
    ScorerParts,
    cached_response,
    pos_label_of,
    response_method_of,
    score_with_cache,
    scorer_parts,
)
from parsearch.core.protocols import Estimator
from parsearch.metrics.default_metric import default_metric
from parsearch.metrics.fast import Target, quick_version
from parsearch.planning.job import Job
from parsearch.worker.capture_predictions import PredictionRecorder
from parsearch.worker.rows import Rows, protect_from_writes

_named_scorer = cache(get_scorer)


class Scores(NamedTuple):
    values: dict[str, float]
    named: bool
    errors: dict[str, str]


class Scoring:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._named = isinstance(job.scorer, MultimetricScorer)
        self._scorer_by_name = job.scorers
        #: Whether a quick version agreed with scikit-learn, by scorer and by kind of model and of fold.
        self._trusted: dict[tuple[Any, ...], bool] = {}
        self._pos_labels: dict[int, Any] = {}

    def score(
        self,
        model: Estimator,
        rows: Rows,
        target: Target | None = None,
        recorder: PredictionRecorder | None = None,
    ) -> Scores:
        """Score as scikit-learn does. With a ``target``, common metrics take their quick forms.

        With a ``recorder`` of the model, the scorers predict through that.
        """
        predictor = model if recorder is None else recorder
        if target is not None and not rows.score_params:
            # Any trouble is met again on the ordinary path, which knows how to report it.
            with suppress(Exception):
                return self._quickly(model, predictor, rows, target)
        arguments = (rows.X,) if rows.y is None else (rows.X, protect_from_writes(rows.y, read_only=False))
        errors = {}
        assert self._job.scorer is not None
        try:
            result = self._job.scorer(
                predictor, *arguments, **protect_from_writes(dict(rows.score_params), read_only=False)
            )
        except Exception:
            if self._named or self._job.raises:
                raise
            result, errors = self._job.error_score, {"score": format_exc()}
        named = isinstance(result, dict)
        values: dict[str, Any] = dict(result) if isinstance(result, dict) else {"score": result}
        if self._named:  # The multi-metric scorer returns a traceback in place of a failed score.
            errors = {name: value for name, value in values.items() if isinstance(value, str)}
        for name, details in errors.items():
            values[name] = self._job.error_score
            warnings.warn(
                "Scoring failed. The score on this train-test partition for these parameters will be set to "
                f"{self._job.error_score}. Details: \n{details}",
                UserWarning,
                stacklevel=1,
            )
        numbers = {
            name: _number(value, name if named else self._job.scorer) for name, value in values.items()
        }
        return Scores(numbers, named, errors)

    def _quickly(self, model: Estimator, predictor: Any, rows: Rows, target: Target) -> Scores:
        responses: dict[str, Any] = {}
        values = {}
        for name, scorer in self._scorer_by_name.items():
            if (
                type(scorer) is PassthroughScorer
                and "score" not in vars(model)
                and (own := default_metric(model))
            ):
                scorer = _named_scorer(own)
            if CAN_CACHE_RESPONSES and type(scorer) is MetricScorer and (parts := scorer_parts(scorer)):
                value = self._metric(scorer, parts, predictor, rows, target, responses)
            else:
                value = scorer(predictor, rows.X, protect_from_writes(rows.y, read_only=False))
            values[name] = _number(value, name)
        return Scores(values, self._named, {})

    def _metric(
        self,
        scorer: object,
        parts: ScorerParts,
        model: Any,
        rows: Rows,
        target: Target,
        responses: dict[str, Any],
    ) -> Any:
        def exactly() -> Any:
            y = protect_from_writes(rows.y, read_only=False)
            return score_with_cache(scorer, responses, model, rows.X, y)

        quick = quick_version(parts.function, parts.options)
        if quick is None:
            return exactly()
        # Whether scikit-learn accepts a model for a metric depends on its classes.
        classes = tuple(np.ravel(getattr(model, "classes_", ())).tolist())
        key = (id(scorer), model.__class__, classes, target.kind(quick))
        if self._trusted.get(key) is False:
            return exactly()
        method = response_method_of(model, parts.methods).__name__
        if key not in self._trusted:
            exact = exactly()
            self._pos_labels[id(scorer)] = pos_label_of(scorer)
            value = quick(target, responses[method])
            if value is not None:
                self._trusted[key] = bool(parts.sign * value == exact)
            return exact
        if method == "predict" and method not in responses:
            responses[method] = model.predict(rows.X)
        pos_label = self._pos_labels[id(scorer)] if classes else None
        value = quick(target, cached_response(responses, model, method, rows.X, pos_label=pos_label))
        return exactly() if value is None else parts.sign * value


def _number(value: Any, scorer: Any) -> Any:
    if hasattr(value, "item"):
        with suppress(ValueError):
            value = value.item()
    if not isinstance(value, Number):
        raise ValueError(
            f"scoring must return a number, got {value} ({type(value)}) instead. (scorer={scorer})"
        )
    return value
