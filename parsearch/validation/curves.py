"""Training and test scores against one parameter, or against the number of training rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

from parsearch._compat.learning_curve import absolute_sizes, fit_incrementally
from parsearch._compat.sklearn import report_fit_failures
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array, Outcome, Request, ReturnOptions, positions
from parsearch.planning.job import FunctionJob, Job
from parsearch.runtime.function_session import FunctionSession
from parsearch.runtime.limits import check_size
from parsearch.runtime.session import Session
from parsearch.runtime.settings import Journal, OnResult, Settings
from parsearch.strategies.exhaustive import Exhaustive
from parsearch.validation.cross_validate import check_arguments, checked_splits, scored_job
from parsearch.validation.folds import Splits

_TRAIN_SIZES = np.linspace(0.1, 1.0, 5)


def validation_curve(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    error_score: float | str = np.nan,
    params: dict[str, Any] | None = None,
    client: Any = None,
    share: bool | str = True,
    journal: Journal | None = None,
    fit_timeout: float | None = None,
    pos_label: Any = None,
    on_result: OnResult | None = None,
    progress: bool | None = None,
) -> tuple[Array, Array]:
    """Training and test scores for each value of one parameter, on Dask. The values share work.

    The arguments and the result are those of :func:`sklearn.model_selection.validation_curve`. ``n_jobs``
    and the further keywords are as for :class:`GridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from parsearch import validation_curve
    >>> X, y = load_iris(return_X_y=True)
    >>> _, test = validation_curve(KNeighborsClassifier(), X, y, param_name="n_neighbors", param_range=[1, 7])
    >>> test.mean(axis=1).round(2)
    array([0.96, 0.98])
    """
    arguments = dict(locals())
    settings = check_arguments("validation_curve", arguments)
    job, cv, routes = scored_job("validation_curve", arguments)
    candidates = [{param_name: value} for value in param_range]
    with Session(job, settings) as session:
        outcomes = _evaluate(session, candidates, checked_splits(cv, job.X, job.y, routes))
    train, test = _table(outcomes, error_score)[:2].reshape(2, len(candidates), -1)
    return train, test


def learning_curve(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = _TRAIN_SIZES,
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: float | str = np.nan,
    return_times: bool = False,
    params: dict[str, Any] | None = None,
    client: Any = None,
    share: bool | str = True,
    journal: Journal | None = None,
    fit_timeout: float | None = None,
    pos_label: Any = None,
    on_result: OnResult | None = None,
    progress: bool | None = None,
) -> tuple[Array, ...]:
    """Training and test scores for each number of training rows, on Dask.

    The arguments and the result are those of :func:`sklearn.model_selection.learning_curve`. ``n_jobs`` and
    the further keywords are as for :class:`GridSearchCV`. With ``exploit_incremental_learning``, all the
    sizes of a fold count as one fit, and ``on_result`` gets no scores.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from parsearch import learning_curve
    >>> X, y = load_iris(return_X_y=True)
    >>> sizes, train, test = learning_curve(GaussianNB(), X, y, train_sizes=[0.5, 1.0])
    >>> sizes, test.mean(axis=1).round(2)
    (array([ 60, 120]), array([0.67, 0.95]))
    """
    arguments = dict(locals())
    settings = check_arguments("learning_curve", arguments)
    if exploit_incremental_learning and not hasattr(estimator, "partial_fit"):
        raise ValueError(
            f"exploit_incremental_learning needs partial_fit, which {type(estimator).__name__} does not have."
        )
    method = "partial_fit" if exploit_incremental_learning else "fit"
    job, cv, routes = scored_job("learning_curve", arguments, method)
    session = _incremental_session(job, settings) if exploit_incremental_learning else Session(job, settings)
    with session:
        with session.drawing("splits"):
            splits = [tuple(map(positions, split)) for split in checked_splits(cv, job.X, job.y, routes)]
            if not splits:
                raise ValueError("No fits were performed. Was the CV iterator empty?")
            sizes = absolute_sizes(train_sizes, len(splits[0][0]))
            if shuffle:
                random = check_random_state(random_state)
                splits = [(random.permutation(train), test) for train, test in splits]
        if verbose > 0:
            print(f"[learning_curve] Training set sizes: {sizes}")
        if isinstance(session, FunctionSession):
            calls = [{"train": train, "test": test, "sizes": sizes} for train, test in splits]
            table = np.array(session.map(lambda slots: calls)).T
        else:
            outcomes = _evaluate(session, [{}], ((train[:n], test) for train, test in splits for n in sizes))
            report_fit_failures([{"fit_error": outcome.fit_error} for outcome in outcomes], error_score)
            table = _table(outcomes, error_score).reshape(4, -1, len(sizes)).transpose(0, 2, 1)
    return sizes, *table[: 4 if return_times else 2]


def _evaluate(session: Session, settings: Sequence[Mapping[str, Any]], splits: Splits) -> list[Outcome]:
    """The outcomes in order of candidate, and then of fold."""
    folds = session.add_folds(splits)
    if not folds or not settings:
        raise ValueError("No fits were performed. Was the CV iterator empty? Were there no values?")
    check_size(len(settings), len(folds))
    session.work.asked += len(settings) * len(folds)
    candidates = [session.add_candidate(params) for params in settings]
    strategy = Exhaustive(Request(candidates, folds, ReturnOptions(train_scores=True)), keep=True)
    session.run(strategy)
    return strategy.outcomes


def _table(outcomes: Iterable[Outcome], error_score: float | str) -> Array:
    """Four rows: the training scores, the test scores, the fit times and the score times."""
    columns = [
        (
            *(scores.get("score", error_score) for scores in (each.train_scores, each.scores)),
            each.fit_time,
            each.score_time,
        )
        for each in outcomes
    ]
    return np.array(columns, dtype=float).T


def _incremental_session(job: Job, settings: Settings) -> FunctionSession:
    function = partial(_fit_fold, replace(job, X=None))
    return FunctionSession(FunctionJob(X=job.X, function=function), settings)


def _fit_fold(job: Job, call: Mapping[str, Any], X: Any) -> Array:
    classes = np.unique(job.y) if is_classifier(job.estimator) else None
    return fit_incrementally(
        clone(job.estimator),
        *(X, job.y, classes, call["train"], call["test"], call["sizes"], job.scorer),
        return_times=True,
        error_score=job.error_score,
        fit_params=job.fit_params,
        score_params=job.score_params,
    )
