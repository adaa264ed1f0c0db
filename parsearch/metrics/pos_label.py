"""Applies ``pos_label`` to the scorers that take one."""

from inspect import signature
from typing import Any

import numpy as np

from parsearch._compat.scorers import (
    MetricScorer,
    MultimetricScorer,
    ScorerParts,
    UncachedScorer,
    named_scorers,
    response_method_of,
    scorer_parts,
    with_options,
    with_scorers,
)
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.metrics.labels import labels_of

_LABELS_SHOWN = 20
_ONE_CLASS_METRICS = ("roc_auc_score", "average_precision_score", "brier_score_loss", "d2_brier_score")


def position_of(pos_label: Any, labels: Array) -> int:
    """Where the positive class is among the labels. Raises if it is not one of them."""
    known = labels.tolist()
    if np.ndim(pos_label) or pos_label not in known:
        shown = ", ".join(map(repr, known[:_LABELS_SHOWN])) + ", ..." * (len(known) > _LABELS_SHOWN)
        raise ValueError(f"pos_label={pos_label!r} is not a label of y. Its labels are {shown}.")
    return known.index(pos_label)


def with_pos_label(scorer: Any, pos_label: object, y: Any) -> Any:
    """The scorer for that class against the rest. One that names its own class or average is left alone."""
    if pos_label is None:
        return scorer
    labels = labels_of(y)
    if labels is None:
        raise ValueError("pos_label needs a y with one label for each row.")
    return _applied(scorer, labels, position_of(pos_label, labels))


def _applied(scorer: Any, labels: Array, position: int) -> Any:
    if isinstance(scorer, MultimetricScorer):
        scorers = {name: _applied(each, labels, position) for name, each in named_scorers(scorer).items()}
        return with_scorers(scorer, scorers)
    if type(scorer) is not MetricScorer:
        return scorer
    parts = _parts(scorer)
    options, accepted = parts.options, signature(parts.function).parameters
    if any(options.get(name) is not None for name in ("pos_label", "labels", "multi_class")):
        return scorer
    if options.get("average", "binary") != "binary":
        return scorer
    label, several = labels.tolist()[position], len(labels) > 2
    if several and getattr(parts.function, "__name__", "") in _ONE_CLASS_METRICS:
        return AgainstRest.of(scorer, label, as_flags=True)
    if "pos_label" not in accepted:
        return scorer
    if several and "average" in accepted and "labels" in accepted:
        return with_options(scorer, {**options, "labels": [label], "average": "macro", "pos_label": None})
    if parts.methods == ("predict",) or (not several and position == 1):
        return with_options(scorer, {**options, "pos_label": label})
    return AgainstRest.of(scorer, label, as_flags=False)


def _parts(scorer: object) -> ScorerParts:
    if (parts := scorer_parts(scorer)) is None:
        raise NotImplementedError(
            "pos_label cannot be applied with this release of scikit-learn. Give it to make_scorer instead."
        )
    return parts


class AgainstRest(UncachedScorer):
    """Scores one class's column of the probabilities or decisions.

    It keeps out of the responses that the scorers of a multi-metric search share: they are stored with no
    note of their class, so a neighbouring ROC AUC would come out as one minus itself.
    """

    #: It needs only the model's outputs, not the model.
    outputs_only = True
    label: object
    #: Whether the metric is given True and False in place of the labels and ``pos_label``.
    as_flags: bool

    @classmethod
    def of(cls, scorer: Any, label: object, as_flags: bool) -> "AgainstRest":
        made = object.__new__(cls)
        made.__dict__.update(vars(scorer), label=label, as_flags=as_flags)
        return made

    def score_alone(self, estimator: UntypedEstimator, X: Any, y: Any, **params: Any) -> float:
        metric, options, sign, methods = _parts(self)
        method = response_method_of(estimator, methods)
        response, position = np.asarray(method(X)), position_of(self.label, np.asarray(estimator.classes_))
        column = response[:, position] if response.ndim == 2 else response if position else -response
        options = {**options, **params}
        if self.as_flags:
            return sign * metric(np.ravel(y) == self.label, column, **options)
        return sign * metric(y, column, **{**options, "pos_label": self.label})
