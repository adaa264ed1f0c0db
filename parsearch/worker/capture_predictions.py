"""Captures a fit's predictions for the caller. It reuses what the scorers predicted, where it can."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from parsearch.core.records import Array, Estimator, Outcome
from parsearch.metrics.labels import code_type, encode
from parsearch.tracking.predictions import LABELS, KeepPredictions, pack_counts

MAX_LABELS = 1000
# Probabilities spare a later blend its refits. They are worth this share of the fit's time.
_AFFORDABLE = 0.03

_BOOSTING = ("sklearn.ensemble._gb", "sklearn.ensemble._hist_gradient", "sklearn.ensemble._weight_boosting")
# These predict the first of the likeliest classes.
_FIRST_LIKELIEST = ("sklearn.ensemble._forest", "sklearn.ensemble._bagging", "sklearn.tree._classes")
# These predict the class with the highest output, but have their own ways with a tie.
_HIGHEST = {
    "decision_function": (*_BOOSTING, "sklearn.linear_model._", "sklearn.svm._classes"),
    "predict_proba": (
        *_BOOSTING,
        "sklearn.linear_model._",
        "sklearn.naive_bayes",
        "sklearn.neighbors._classification",
        "sklearn.neural_network._",
        "lightgbm.",
        "xgboost.",
    ),
}


class PredictionRecorder:
    """While it is entered, notes what these methods of a model return to callers outside the model."""

    def __init__(self, model: Estimator, methods: Collection[str]) -> None:
        self.outputs: dict[str, Any] = {}
        self._model = model
        self._attributes = getattr(model, "__dict__", {})
        self._methods = {name: getattr(model, name) for name in methods if hasattr(model, name)}
        self._own = {name: self._attributes[name] for name in self._methods if name in self._attributes}

    def __enter__(self) -> None:
        for name, method in self._methods.items():
            self._attributes[name] = self._listening(name, method)

    def __exit__(self, *error: object) -> None:
        for name in self._methods:
            del self._attributes[name]
        self._attributes.update(self._own)

    def _listening(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def respond(*arguments: Any, **keywords: Any) -> Any:
            self.__exit__()  # The model may call its own methods, on other rows.
            try:
                if name == "predict" and not keywords and _predicts_likeliest(self._model):
                    # It computes the probabilities anyway, and they spare a later blend its refits.
                    if "predict_proba" not in self.outputs:
                        self.outputs["predict_proba"] = self._model.predict_proba(*arguments)
                    self.outputs[name] = implied_labels(self._model, self.outputs)
                else:
                    self.outputs[name] = method(*arguments, **keywords)
            finally:
                self.__enter__()
            return self.outputs[name]

        respond.__name__ = name  # Scorers choose how to read the output by the method's name.
        return respond


def _predicts_likeliest(model: Estimator) -> bool:
    one_target = isinstance(getattr(model, "classes_", None), np.ndarray)
    return one_target and type(model).__module__.startswith(_FIRST_LIKELIEST)


def keep(
    outcome: Outcome,
    ask: KeepPredictions,
    model: Estimator,
    respond: Callable[[str], Any],
    truth: tuple[Array, Array] | None,
    proba_seconds: float,
) -> None:
    """Fill in the outcome. For a classifier, ``truth`` holds all labels and the codes of the test rows.

    ``proba_seconds`` is about what it would take to respond with probabilities.
    """
    method = next((name for name in ask.methods if hasattr(model, name)), None)
    kept: dict[str, Array] = {}
    if truth is None:
        if method == "predict" and ask.room:
            kept[method] = np.asarray(respond(method), dtype=np.float64)
    else:
        labels, actual = truth
        codes = encode(respond("predict"), labels)
        outcome.confusion = pack_counts(np.bincount(actual * len(labels) + codes))
        wanted = [method] if method not in (None, "predict") else []
        cheap = ask.scores and proba_seconds <= _AFFORDABLE * outcome.fit_time
        if cheap and method != "predict_proba" and hasattr(model, "predict_proba"):
            wanted.append("predict_proba")
        size = 8 * len(codes) * (len(labels) if len(labels) > 2 else 1)
        for name in wanted[: ask.room // size]:
            kept[name] = _by_label(name, respond(name), encode(model.classes_, labels), len(labels))
        kept[LABELS] = codes.astype(code_type(labels))
    room, responses = ask.room, {}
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


def implied_labels(model: Estimator, outputs: dict[str, Any]) -> Any:
    """What ``predict`` would return, if that follows from other outputs. It spares a second prediction."""
    module = type(model).__module__
    for method, output in outputs.items():
        if method == "predict_proba" and module.startswith(_FIRST_LIKELIEST):
            return model.classes_[output.argmax(axis=1)]
        if not module.startswith(_HIGHEST.get(method, ())):
            continue
        if method == "decision_function" and output.ndim == 1 and (np.abs(output) > 1e-9).all():
            return model.classes_[(output > 0).astype(int)]
        if method == "predict_proba":
            rivals = output > output.max(axis=1, keepdims=True) - 1e-6
            if rivals.sum() == len(output):
                return model.classes_[output.argmax(axis=1)]
    return None
