"""Captures a fit's predictions for the caller. It reuses what the scorers predicted, where it can."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from parsearch._compat.estimators import PREDICT_FIRST_LIKELIEST, PREDICT_HIGHEST
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array, Outcome
from parsearch.core.specs import last_step
from parsearch.metrics.default_metric import default_metric
from parsearch.metrics.labels import code_type, encode
from parsearch.tracking.predictions import LABELS, KeepPredictions, pack_counts

MAX_LABELS = 1000
# Probabilities spare a later blend its refits. They are worth this share of the fit's time.
_AFFORDABLE = 0.03

_RESPONSE_METHODS = ("predict", "predict_proba", "decision_function")
_DEFAULT_METRICS = {"accuracy": accuracy_score, "r2": r2_score}


class PredictionRecorder:
    """Wraps a model for scorers that only read its outputs, and adds each output to ``outputs``."""

    def __init__(self, model: UntypedEstimator) -> None:
        self.outputs: dict[str, Any] = {}
        self._model = model
        self._last = last_step(model)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """scikit-learn's errors name the model by this."""
        return type(self._model)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._model, name)
        if name not in _RESPONSE_METHODS:
            return found

        def respond(X: Any) -> Any:
            if name == "predict" and _predicts_likeliest(self._last):
                # It computes the probabilities anyway, and they spare a later blend its refits.
                if "predict_proba" not in self.outputs:
                    self.predict_proba(X)
                self.outputs[name] = implied_labels(self._last, self.outputs)
            else:
                self.outputs[name] = found(X)
            return self.outputs[name]

        respond.__name__ = name  # Scorers choose how to read the output by the method's name.
        return respond

    def score(self, X: Any, *y: Any, **params: Any) -> Any:
        """The model's own ``score``. Where that is accuracy or R², its predictions are recorded too."""
        metric = default_metric(self._last)
        if metric is None or not y or "score" in vars(self._last):
            return self._model.score(X, *y, **params)
        return _DEFAULT_METRICS[metric](*y, self.predict(X), **params)


def _predicts_likeliest(model: UntypedEstimator) -> bool:
    one_target = isinstance(getattr(model, "classes_", None), np.ndarray)
    return one_target and type(model).__module__.startswith(PREDICT_FIRST_LIKELIEST)


def keep(
    outcome: Outcome,
    returns: KeepPredictions,
    model: UntypedEstimator,
    respond: Callable[[str], Any],
    truth: tuple[Array, Array] | None,
    n_rows: int,
    proba_seconds: float,
) -> None:
    """Fill in the outcome. For a classifier, ``truth`` holds all labels and the codes of the test rows.

    ``proba_seconds`` is about what it would take to respond with probabilities.
    """
    method = next((name for name in returns.methods if hasattr(model, name)), None)
    kept: dict[str, Array] = {}
    if truth is None:
        if method == "predict" and returns.room >= 8 * n_rows:
            kept[method] = np.asarray(respond(method), dtype=np.float64)
    else:
        labels, actual = truth
        codes = encode(respond("predict"), labels)
        outcome.confusion = pack_counts(np.bincount(actual * len(labels) + codes))
        wanted = [method] if method not in (None, "predict") else []
        cheap = returns.scores and proba_seconds <= _AFFORDABLE * outcome.fit_time
        if cheap and method != "predict_proba" and hasattr(model, "predict_proba"):
            wanted.append("predict_proba")
        size = 8 * len(codes) * (len(labels) if len(labels) > 2 else 1)
        for name in wanted[: returns.room // size]:
            kept[name] = _by_label(name, respond(name), encode(model.classes_, labels), len(labels))
        kept[LABELS] = codes.astype(code_type(labels))
    room, responses = returns.room, {}
    for name in sorted(kept, key=lambda name: (name != method, name != LABELS)):
        if kept[name].nbytes <= room:
            room -= kept[name].nbytes
            responses[name] = kept[name].tobytes()
    outcome.responses = responses or None


def _by_label(method: str, output: Any, columns: Array, n_labels: int) -> Array:
    """A column for each label, also for one that the fold did not train on. Of two labels, the second's."""
    output = np.asarray(output, dtype=np.float64)
    if output.ndim == 1:
        output = np.column_stack([-output, output])
    full = np.full((len(output), n_labels), 0.0 if method == "predict_proba" else output.min() - 1)
    full[:, columns] = output
    return full[:, 1] if n_labels == 2 else full


def implied_labels(model: UntypedEstimator, outputs: dict[str, Any]) -> Any:
    """What ``predict`` would return, if that follows from other outputs. It spares a second prediction."""
    module = type(model).__module__
    for method, output in outputs.items():
        if method == "predict_proba" and module.startswith(PREDICT_FIRST_LIKELIEST):
            return model.classes_[output.argmax(axis=1)]
        if not module.startswith(PREDICT_HIGHEST.get(method, ())):
            continue
        if method == "decision_function" and output.ndim == 1 and (np.abs(output) > 1e-9).all():
            return model.classes_[(output > 0).astype(int)]
        if method == "predict_proba":
            rivals = output > output.max(axis=1, keepdims=True) - 1e-6
            if rivals.sum() == len(output):
                return model.classes_[output.argmax(axis=1)]
    return None
