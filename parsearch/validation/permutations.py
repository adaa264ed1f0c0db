"""Whether a cross-validated score could be luck: the same score for shuffled targets."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from parsearch._compat.sklearn import count_rows, take
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array, Request, ReturnOptions
from parsearch.metrics.deciding_metric import FUNCTION_VALUE
from parsearch.planning.job import FunctionJob, Job
from parsearch.runtime.function_session import FunctionSession
from parsearch.runtime.inputs import splittable
from parsearch.runtime.limits import check_size
from parsearch.runtime.settings import Journal, OnResult, Settings
from parsearch.strategies.exhaustive import Exhaustive
from parsearch.validation.cross_validate import check_arguments, scored_job
from parsearch.validation.folds import run_folds


def permutation_test_score(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
    client: Any = None,
    share: bool | str = True,
    journal: Journal | None = None,
    fit_timeout: float | None = None,
    pos_label: Any = None,
    on_result: OnResult | None = None,
    progress: bool | None = None,
) -> tuple[float, Array, float]:
    """The cross-validated score, the scores for shuffled targets, and the p-value, on Dask.

    The arguments and the result are those of :func:`sklearn.model_selection.permutation_test_score`.
    ``n_jobs`` and the further keywords are as for :class:`GridSearchCV`. All the folds of one permutation
    count as one fit, for ``fit_timeout``, ``on_result`` and the journal.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from parsearch import permutation_test_score
    >>> X, y = load_iris(return_X_y=True)
    >>> score, _, p_value = permutation_test_score(GaussianNB(), X, y, n_permutations=9)
    >>> round(float(score), 2), float(p_value)
    (0.95, 0.1)
    """
    arguments = dict(locals())
    settings = check_arguments("permutation_test_score", arguments)
    job, cv, routes = scored_job("permutation_test_score", {**arguments, "error_score": "raise"})
    check_size(n_permutations + 1, 1)
    groups = None if groups is None else np.asarray(groups)
    function = _MeanScore(replace(job, X=None), deepcopy(cv), routes.split, groups, share)
    with FunctionSession(FunctionJob(X=job.X, function=function), settings) as session:
        with session.drawing():
            calls = list(_calls(job, cv, function, check_random_state(random_state), n_permutations))
        session.work.asked += len(calls)
        strategy = Exhaustive(Request(list(map(session.add_candidate, calls)), session.fold_ids), keep=True)
        session.run(strategy)
    scores = np.array([outcome.scores[FUNCTION_VALUE] for outcome in strategy.outcomes])
    return scores[0], scores[1:], (np.sum(scores[1:] >= scores[0]) + 1) / (n_permutations + 1)


@dataclass(frozen=True)
class _MeanScore:
    """Cross-validates on a worker. A call holds the generator to shuffle with, which is smaller than y."""

    job: Job
    cv: Any
    split_params: Mapping[str, Any]
    groups: Array | None
    share: bool | str

    def __call__(self, call: Mapping[str, Any], X: Any) -> float:
        call = deepcopy(dict(call))
        y = self.shuffled(call["generator"])
        splits = call.get("cv", self.cv).split(X, y, **self.split_params)
        settings = Settings(n_jobs=1, share=self.share, progress=False)
        outcomes = run_folds(replace(self.job, X=X, y=y), splits, settings, ReturnOptions()).outcomes
        return float(np.mean([outcome.scores["score"] for outcome in outcomes]))

    def shuffled(self, generator: np.random.RandomState | None) -> Any:
        """The target, shuffled within each group. Without a generator it stays as it is."""
        if generator is None:
            return self.job.y
        rows = np.arange(count_rows(self.job.y))
        codes = np.zeros_like(rows) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        for members in np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]):
            rows[members] = generator.permutation(members)
        return take(self.job.y, rows)


def _calls(
    job: Job, cv: Any, function: _MeanScore, random: np.random.RandomState, count: int
) -> Iterator[dict[str, Any]]:
    """Each call's generators, in the states that they would reach if the calls were made in turn."""
    for generator in (None, *[random] * count):
        call = {"generator": deepcopy(generator)}
        y = function.shuffled(generator)
        if isinstance(getattr(cv, "random_state", None), np.random.RandomState):
            call["cv"] = deepcopy(cv)
            for _ in cv.split(splittable(job.X), y, **function.split_params):
                pass
        yield call
