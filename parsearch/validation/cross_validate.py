"""Cross-validation: a search with one candidate."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from parsearch._compat.sklearn import (
    check_groups_not_routed,
    count_rows,
    report_fit_failures,
    routing_enabled,
    validate_arguments,
)
from parsearch.core.protocols import Estimator
from parsearch.core.records import ReturnOptions
from parsearch.metrics.pos_label import with_pos_label
from parsearch.planning.job import Job
from parsearch.runtime.inputs import checked_inputs, splittable
from parsearch.runtime.limits import check_cv, check_size
from parsearch.runtime.settings import Journal, OnResult, Settings
from parsearch.validation.folds import Splits, run_folds


@dataclass(frozen=True)
class Routes:
    split: Mapping[str, Any]
    fit: Mapping[str, Any]
    score: Mapping[str, Any]


def check_arguments(name: str, arguments: Mapping[str, Any]) -> Settings:
    """Validate a function's ``locals()`` as scikit-learn's function of that name would, and ours too."""
    validate_arguments(getattr(model_selection, name), arguments)
    return settings_among(name, arguments)


def settings_among(name: str, arguments: Mapping[str, Any]) -> Settings:
    return Settings(**{key: arguments[key] for key in vars(Settings()) if key in arguments}).checked(name)


def route_metadata(
    name: str, estimator: Estimator, cv: Any, scorer: Any, groups: Any, params: Any, fit: str = "fit"
) -> Routes:
    """``fit`` names the estimator's method that will be called."""
    check_groups_not_routed(groups)
    if not routing_enabled():
        return Routes({"groups": groups}, dict(params or {}), {})
    router = MetadataRouter(owner=name)
    for role, part, method in (
        ("splitter", cv, "split"),
        ("estimator", estimator, fit),
        ("scorer", scorer, "score"),
    ):
        router.add(**{role: part}, method_mapping=MethodMapping().add(caller="fit", callee=method))
    try:
        routed = process_routing(router, "fit", **(params or {}))
    except UnsetMetadataPassedError as error:
        error.args = (str(error).replace(f"{name}.fit", name),)
        raise
    return Routes(routed.splitter.split, dict(routed.estimator[fit]), dict(routed.scorer.score))


def scored_job(name: str, arguments: Mapping[str, Any], fit: str = "fit") -> tuple[Job, Any, Routes]:
    """The job, the splitter and the routed metadata, from the ``locals()`` of a function of this name."""
    estimator, error_score = arguments["estimator"], arguments["error_score"]
    X, y, params = checked_inputs(
        arguments["X"], arguments["y"], arguments["params"] or {}, arguments["client"]
    )
    cv = check_cv(arguments["cv"], y, classifier=is_classifier(estimator))
    scorer = check_scoring(estimator, arguments["scoring"], raise_exc=error_score == "raise")
    scorer = with_pos_label(scorer, arguments["pos_label"], y)
    routes = route_metadata(name, estimator, cv, scorer, arguments["groups"], params, fit)
    return Job(clone(estimator), X, y, scorer, routes.fit, routes.score, error_score), cv, routes


def checked_splits(cv: Any, X: Any, y: Any, routes: Routes) -> Splits:
    """Refuses too many splits before any is made, which for leave-one-out on a large table takes minutes."""
    count = 0
    if type(cv).__module__.startswith("sklearn."):  # Another splitter may have to make them to count them.
        with suppress(TypeError, ValueError):  # Splitting has its own message for bad input.
            count = cv.get_n_splits(splittable(X), y, **routes.split)
    check_size(1, count)
    return cv.split(splittable(X), y, **routes.split)


def cross_validate(
    estimator: Estimator,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
    client: Any = None,
    share: bool | str = True,
    journal: Journal | None = None,
    fit_timeout: float | None = None,
    pos_label: Any = None,
    on_result: OnResult | None = None,
    progress: bool | None = None,
) -> dict[str, Any]:
    """Score an estimator on each fold, on Dask.

    The arguments and the result are those of :func:`sklearn.model_selection.cross_validate`. ``n_jobs`` and
    the further keywords are as for :class:`GridSearchCV`. A search as the estimator gives nested
    cross-validation, with the inner fits of all folds in one queue.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from parsearch import cross_validate
    >>> cross_validate(GaussianNB(), *load_iris(return_X_y=True), cv=3)["test_score"].round(2)
    array([0.92, 0.94, 0.96])
    """
    arguments = dict(locals())
    settings = check_arguments("cross_validate", arguments)
    job, cv, routes = scored_job("cross_validate", arguments)
    returns = ReturnOptions(train_scores=return_train_score, model=return_estimator)
    folded = run_folds(job, checked_splits(cv, job.X, job.y, routes), settings, returns)
    outcomes = folded.outcomes
    report_fit_failures([{"fit_error": outcome.fit_error} for outcome in outcomes], error_score)

    result: dict[str, Any] = {
        "fit_time": np.array([outcome.fit_time for outcome in outcomes]),
        "score_time": np.array([outcome.score_time for outcome in outcomes]),
    }
    if return_estimator:
        result["estimator"] = [clone(estimator) if each.model is None else each.model for each in outcomes]
    if return_indices:
        result["indices"] = {
            "train": tuple(fold.train_rows(count_rows(job.X)) for fold in folded.folds),
            "test": tuple(fold.test for fold in folded.folds),
        }
    for name in folded.metrics:
        result[f"test_{name}"] = np.array([each.scores.get(name, error_score) for each in outcomes])
        if return_train_score:
            result[f"train_{name}"] = np.array(
                [each.train_scores.get(name, error_score) for each in outcomes]
            )
    return result


def cross_val_score(
    estimator: Estimator,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: float | str = np.nan,
    client: Any = None,
    share: bool | str = True,
    journal: Journal | None = None,
    fit_timeout: float | None = None,
    pos_label: Any = None,
    on_result: OnResult | None = None,
    progress: bool | None = None,
) -> Any:
    """One metric's score on each fold, on Dask.

    The arguments and the result are those of :func:`sklearn.model_selection.cross_val_score`. ``n_jobs``
    and the further keywords are as for :class:`GridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from parsearch import cross_val_score
    >>> cross_val_score(GaussianNB(), *load_iris(return_X_y=True), cv=3).round(2)
    array([0.92, 0.94, 0.96])
    """
    arguments = dict(locals())
    check_arguments("cross_val_score", arguments)
    arguments["scoring"] = {"score": check_scoring(estimator, scoring)}
    return cross_validate(**arguments)["test_score"]
