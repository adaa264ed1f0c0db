"""Compares a rule's answer with a plain fit, before any of its answers leaves the worker."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from parsearch._compat.sklearn import count_rows, take
from parsearch.core.ignoring import ignore_warnings
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array
from parsearch.metrics.default_metric import default_metric
from parsearch.sharing.rule import Declined, SharingRule, Variant
from parsearch.worker.rows import protect_from_writes

if TYPE_CHECKING:
    from parsearch.worker.training import StageTraining

_MAX_COMPARED_ROWS = 200
_PREDICTION_METHODS = ("predict", "predict_proba", "decision_function", "score_samples")


class Mismatch(Exception):
    """A rule's model answers otherwise than a plain fit."""


def check_rule(
    rule: SharingRule, variants: Sequence[Estimator], answer: Variant, training: "StageTraining"
) -> None:
    """Raises `Mismatch`, or `Declined` if no plain fit can show whether the rule is right."""
    with _without_side_effects():
        if not _check_cut_down(rule, variants, training):
            _compare(rule, variants[answer.position], answer, training)


def _check_cut_down(rule: SharingRule, variants: Sequence[Estimator], training: "StageTraining") -> bool:
    """Check the rule on smaller models or fewer rows. Says whether that was possible."""
    smaller, n_rows = rule.cut_down(variants, training), count_rows(training.X)
    rows = (
        _sample_positions(n_rows, rule.check_rows)
        if rule.check_rows and n_rows > 2 * rule.check_rows
        else None
    )
    if smaller is variants and rows is None:
        return False
    try:
        trial = training.trial(rows)
        answer = next(each for each in rule.fit(smaller, trial) if not trial.is_plain(smaller, each))
    except Exception:  # The sample may lack a class, or be too small for the rule.
        return False
    with suppress(Declined):
        _compare(rule, smaller[answer.position], answer, trial)
        return True
    return False


def _compare(rule: SharingRule, spec: Estimator, answer: Variant, training: "StageTraining") -> None:
    plain, drew = _plain_outputs(spec, training)
    derived = _output_functions(answer, training)
    for name, expected in plain.items():
        if name in derived and rule.agrees(derived[name](), expected):
            continue
        if drew and rule.reseeds:
            return
        again = _plain_outputs(spec, training)[0]
        if name not in again or not rule.agrees(again[name], expected):
            raise Declined("Two plain fits with one seed differ.")
        raise Mismatch(f"the output of {name} differs from that of a plain fit of {spec!r}")


def _plain_outputs(spec: Estimator, training: "StageTraining") -> tuple[dict[str, Any], bool]:
    """What a plain fit returns by method, and whether it drew from a global random generator."""
    training.begin_check()
    before = _generator_positions()
    try:
        fitted = training.fit_plainly(spec)
    except Exception as error:
        raise Declined("The candidate fails on its own.") from error
    drew, outputs = before != _generator_positions(), {}
    for name, respond in _output_functions(fitted, training).items():
        with suppress(Exception):  # Scoring will meet this failure too, and report it.
            outputs[name] = respond()
    if not outputs:
        raise Declined("The model has no output to compare.")
    return outputs, drew


def _output_functions(answer: Variant, training: "StageTraining") -> dict[str, Callable[[], Any]]:
    model = answer.model
    rows = _sample(training.X if training.test is None else training.test)

    def call(name: str, X: Any, *y: Any) -> Callable[[], Any]:
        return lambda: getattr(model, name)(protect_from_writes(X, read_only=False), *y)

    if training.transformer:
        given, transformed = answer.output, call("transform", _sample(training.X))
        fitted_on = transformed if given is None else lambda: _sample(given)
        return {"transform": call("transform", rows), "fit_transform": fitted_on}
    functions = {name: call(name, rows) for name in _PREDICTION_METHODS if hasattr(model, name)}
    if hasattr(model, "score") and default_metric(model) is None:
        y = () if training.y is None else (_sample(training.y),)
        functions["score"] = call("score", _sample(training.X), *y)
    if not functions and hasattr(model, "transform"):
        functions["transform"] = call("transform", rows)
    return functions


def _sample_positions(n_rows: int, wanted: int) -> Array:
    """Ascending positions of some rows. At random, since a fixed step could meet only one class."""
    return np.sort(np.random.default_rng(0).choice(n_rows, wanted, replace=False))


def _sample(data: Any) -> Any:
    with suppress(TypeError, ValueError, IndexError):  # Rows of the user's own kind are compared whole.
        if (n_rows := count_rows(data)) > _MAX_COMPARED_ROWS:
            return take(data, _sample_positions(n_rows, _MAX_COMPARED_ROWS))
    return data


def _generator_positions() -> tuple[Any, ...]:
    _, words, *position = np.random.get_state()
    return np.asarray(words).tobytes(), position, random.getstate()


@contextmanager
def _without_side_effects() -> Iterator[None]:
    """A check gives no warning, and leaves the generators as they were, so it cannot change a score."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        with ignore_warnings():
            yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
