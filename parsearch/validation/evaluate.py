"""How good a model is: the usual metrics, for each fold and pooled, from one prediction of each test row."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import has_fit_parameter

from parsearch._compat.sklearn import BaseSearchCV, routing_enabled
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array, ReturnOptions
from parsearch.metrics.labels import labels_of
from parsearch.metrics.pos_label import position_of, with_pos_label
from parsearch.planning.job import Job
from parsearch.runtime.groups import group_splitter, with_group_splitters
from parsearch.runtime.inputs import checked_inputs, splittable
from parsearch.runtime.limits import check_cv
from parsearch.runtime.settings import Journal, OnResult
from parsearch.validation.cross_validate import Routes, checked_splits, route_metadata, settings_among
from parsearch.validation.evaluation_result import Evaluation
from parsearch.validation.folds import run_folds


def evaluate(
    estimator: Estimator,
    X: Any,
    y: Any,
    cv: Any = 5,
    pos_label: Any = None,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    client: Any = None,
    share: bool | str = True,
    journal: Journal | None = None,
    fit_timeout: float | None = None,
    on_result: OnResult | None = None,
    progress: bool | None = None,
) -> Evaluation:
    """Measure a classifier or a regressor on rows that it was not trained on.

    Parameters
    ----------
    estimator : classifier or regressor
        A search is tuned anew within each fold, which is nested cross-validation.
    X, y
        The rows and their targets.
    cv : int, Holdout, splitter or iterable, default=5
        A number of folds, stratified for classifiers and not shuffled, or anything else that scikit-learn
        accepts.
    pos_label : label, default=None
        The class that precision, recall and F1 describe, against all others. Without it, that is 1 for labels
        0 and 1 or -1 and 1, and True for booleans. Other labels get the mean over classes.
    groups : array-like, default=None
        Each group stays on one side of every split, those of a search included. A number of folds, ``KFold``
        and ``StratifiedKFold`` become folds of groups. Another splitter that divides a group is refused.
    sample_weight : array-like, default=None
        Weights for training, for the metrics and for the confusion matrix.
    scoring : str, list or dict, default=None
        Further metrics, such as ``"roc_auc"``. They are given for each fold.
    params : dict, default=None
        Further arguments for ``fit``.
    n_jobs, client, share, journal, fit_timeout, on_result, progress
        As for :class:`GridSearchCV`.

    Returns
    -------
    Evaluation
        It prints as a table. A fold that fails raises its error, since figures without it would mislead.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from parsearch import evaluate
    >>> result = evaluate(GaussianNB(), *load_breast_cancer(return_X_y=True), pos_label=0)
    >>> result.scores["recall"].round(2)
    array([0.91, 0.81, 0.88, 0.9 , 0.93])
    >>> result.confusion_matrix
    array([[188,  24],
           [ 11, 346]])
    """
    settings = settings_among("evaluate", locals())
    X, y, given = checked_inputs(X, y, {"groups": groups, "sample_weight": sample_weight}, client)
    check_consistent_length(splittable(X), *given.values())
    labels = _labels(estimator, y, pos_label)
    if labels is not None:
        pos_label = _positive(labels, pos_label)
    weights = _weights(given["sample_weight"])
    params, groups = dict(params or {}), given["groups"]
    grouped = groups is not None or (routing_enabled() and params.get("groups") is not None)
    cv = _splitter(cv, y, classifier=labels is not None, grouped=grouped)
    if grouped:
        estimator, takers = with_group_splitters(estimator, y)
        if not routing_enabled():
            params = dict.fromkeys(takers, groups) | params
    scorer = _scorer(estimator, scoring, pos_label, y, wanted=on_result is not None, labels=labels)
    routes = _routes(estimator, cv, scorer, groups, weights, params)
    job = Job(clone(estimator), X, y, scorer, routes.fit, routes.score, error_score="raise")
    returns = ReturnOptions(scores=scorer is not None, responses=("predict",))
    folded = run_folds(job, checked_splits(cv, X, y, routes), settings, returns)
    return Evaluation(folded, y, labels, pos_label, weights)


def _labels(estimator: Estimator, y: Any, pos_label: Any) -> Array | None:
    """The labels for a classifier, and None for a regressor."""
    clone(estimator)  # Its error for a class, or for an object that is no estimator, is the clearest.
    if y is None or not (is_classifier(estimator) or is_regressor(estimator)):
        raise ValueError(
            "evaluate needs a classifier or a regressor, and y. For anything else, use cross_validate."
        )
    if is_regressor(estimator):
        if pos_label is not None:
            raise ValueError(f"pos_label={pos_label!r} names a class, but the estimator is a regressor.")
        return None
    labels = labels_of(y)
    if labels is None or (labels != labels).any():
        raise ValueError(
            "evaluate needs one label for each row, all of one type and none missing. "
            "For several labels to a row, use cross_validate."
        )
    check_classification_targets(y)
    return labels


def _positive(labels: Array, pos_label: Any) -> Any:
    known = labels.tolist()
    if pos_label is not None:
        return known[position_of(pos_label, labels)]
    if known in ([0, 1], [-1, 1]):
        return known[1]
    if len(known) == 2:
        warnings.warn(
            f"Either {known[0]!r} or {known[1]!r} could be the positive class, so precision, recall and f1 "
            "are means over both. Name one with pos_label=.",
            UserWarning,
            stacklevel=3,
        )
    return None


def _weights(weights: Any) -> Array | None:
    if weights is None:
        return None
    weights = check_array(weights, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.ndim != 1 or weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight needs one weight for each row: none negative, and not all zero.")
    return weights


def _splitter(cv: Any, y: Any, classifier: bool, grouped: bool) -> Any:
    if isinstance(cv, Real) and not isinstance(cv, Integral):
        raise ValueError(
            f"cv={cv} is not a number of folds. To test on a share of the rows, use Holdout({cv})."
        )
    return (group_splitter if grouped else check_cv)(cv, y, classifier=classifier)


def _scorer(estimator: Estimator, scoring: Any, pos_label: Any, y: Any, wanted: bool, labels: Any) -> Any:
    """The metrics that workers compute. ``on_result`` has ``wanted`` one, even if the user named none."""
    if scoring is None:
        if not wanted:
            return None
        scoring = "r2" if labels is None else "accuracy"
    scorer = check_scoring(estimator, [scoring] if isinstance(scoring, str) else scoring)
    return with_pos_label(scorer, pos_label, y)


def _routes(
    estimator: Estimator, cv: Any, scorer: Any, groups: Any, weights: Array | None, params: Mapping[str, Any]
) -> Routes:
    if routing_enabled():
        given = {"groups": groups, "sample_weight": weights}
        params = {**{name: value for name, value in given.items() if value is not None}, **params}
        return route_metadata("evaluate", estimator, cv, scorer, None, params)
    fit = dict(params)
    routes = Routes({"groups": groups}, fit, {})
    if weights is None:
        return routes
    name = _weight_parameter(estimator.estimator if isinstance(estimator, BaseSearchCV) else estimator)
    if name is None:
        message = "The estimator's fit takes no sample_weight, so the weights apply to the metrics only."
        warnings.warn(message, UserWarning, stacklevel=3)
    else:
        fit.setdefault(name, weights)
    return replace(routes, score={} if scorer is None else {"sample_weight": weights})


def _weight_parameter(estimator: Estimator) -> str | None:
    if not isinstance(estimator, Pipeline):
        return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
    name, step = estimator.steps[-1]
    inner = _weight_parameter(step)
    return inner and f"{name}__{inner}"
