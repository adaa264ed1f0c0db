"""Which search to run on a problem, and what more compute would buy."""

import sys
from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import indexable

from parsearch._compat.sklearn import Interval, split_rows, take, validate_parameter_constraints
from parsearch.compare.runner import ComparisonRunner
from parsearch.compare.searches import SEARCHES, Contenders
from parsearch.core.protocols import Estimator
from parsearch.core.records import positions
from parsearch.report.cost import Run, SearchComparison
from parsearch.report.text import duration, number
from parsearch.runtime.groups import group_splitter
from parsearch.runtime.limits import check_cv
from parsearch.runtime.settings import Settings
from parsearch.search.bayes import MAX_PROPOSALS
from parsearch.validation.holdout import Holdout

MAX_SEEDS = 1000

_CONSTRAINTS = {
    "space": [dict, list, tuple],
    "searches": [list, tuple],
    "n_iter": [Interval(Integral, 1, MAX_PROPOSALS, closed="both")],
    "seeds": [Interval(Integral, 1, MAX_SEEDS, closed="both"), list, tuple, range],
    "scoring": [str, callable, None],
    "holdout": [Real, Holdout],
    "params": [dict, None],
    "within": [Interval(Real, 0, 1, closed="left")],
}


def compare_searches(
    estimator: Estimator,
    space: Any,
    X: Any,
    y: Any = None,
    *,
    searches: Sequence[str] = SEARCHES,
    n_iter: int = 50,
    seeds: int | Sequence[int] = 5,
    scoring: Any = None,
    cv: Any = 5,
    holdout: float | Holdout = 0.25,
    groups: Any = None,
    params: dict[str, Any] | None = None,
    within: float = 0.01,
    pos_label: Any = None,
    n_jobs: int | None = None,
    client: Any = None,
    share: bool | str = True,
    fit_timeout: float | None = None,
    time_budget: float | None = None,
    progress: bool | None = None,
) -> SearchComparison:
    """Run several kinds of search on the same folds, and weigh what each finds against what it costs.

    Some rows are held out first. The searches run one at a time on the rest, and none inherits another's
    work. Each candidate that led a search is then scored on the held-out rows, off the clock.

    Parameters
    ----------
    estimator : estimator
        The model to tune.
    space : dict or list of dicts
        As for :class:`BayesSearchCV`: lists, scipy distributions, ``(low, high, "log-uniform")`` and so on.
    X, y : array-like
        All the rows, and their target.
    searches : list of str, default=("grid", "random", "raced", "halving", "bayes")
        The grid has every listed value, and as many values of each range as fit ``n_iter``, but at least two.
        The raced and halving searches start from the random search's candidates.
    n_iter : int, default=50
        The candidates, or proposals, of each search.
    seeds : int or list of int, default=5
        How many seeds, or which. A seed changes what a search draws, and never the folds.
    scoring : str or callable, default=None
        One metric. None uses the estimator's ``score``.
    cv : int or splitter, default=5
        Splits the rows that are not held out, once.
    holdout : float, int or Holdout, default=0.25
        The share or the number of rows to hold out. Data in time order needs ``Holdout(shuffle=False)``.
    groups : array-like, default=None
        Each group is held out whole or not at all. The folds keep them whole too, as in :func:`evaluate`.
    params : dict, default=None
        What a search's ``fit`` would be given, such as ``sample_weight``, with a value for each of all the
        rows. Weights that count in the CV scores also count in the held-out ones.
    within : float, default=0.01
        A search has arrived when its CV score is within this share of the best that any search found.
    pos_label, n_jobs, client, share, fit_timeout, time_budget
        As for :class:`GridSearchCV`. ``time_budget`` is for each search and seed.
    progress : bool, default=None
        Whether to print a line to stderr as each search ends. None does so on a terminal.

    Returns
    -------
    SearchComparison
        Prints as a table, and has ``table()``, ``to_frame()`` and ``plot()``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from parsearch import compare_searches
    >>> space = {"C": (0.01, 100.0, "log-uniform")}
    >>> comparison = compare_searches(SVC(), space, *load_iris(return_X_y=True), n_iter=4, seeds=2)
    >>> list(comparison.table().index)
    ['grid', 'random', 'raced', 'halving', 'bayes']
    """
    validate_parameter_constraints(_CONSTRAINTS, locals(), "compare_searches")
    if not searches or any(name not in SEARCHES for name in searches):
        raise ValueError(f"searches must name some of {', '.join(SEARCHES)}, not {searches!r}.")
    seeds = list(dict.fromkeys(seeds if isinstance(seeds, Sequence) else range(seeds)))
    if not seeds or not all(isinstance(seed, Integral) and 0 <= seed < 2**32 for seed in seeds):
        raise ValueError(f"seeds must be a count, or a list of integers from 0 to 2**32 - 1, not {seeds!r}.")
    settings = Settings(n_jobs, client, share, None, fit_timeout, time_budget, progress=progress)
    contenders = Contenders(estimator, space, n_iter)
    if "grid" in searches:
        contenders.grids()  # One that is too large is refused before any fit.
    if "groups" in (params or {}):
        raise ValueError("Pass groups as groups=, not in params, so that the held-out rows respect them too.")
    rules = (scoring, pos_label, settings.checked("compare_searches"), params or {})
    runner = ComparisonRunner(contenders.estimator, *split_data(estimator, X, y, groups, holdout, cv), *rules)
    makers = {name: partial(contenders.make, name) for name in searches}
    runs = []
    for run in runner.runs(makers, seeds, contenders.middles):
        runs.append(run)
        if sys.stderr.isatty() if progress is None else progress:
            print(describe_run(run, len(runs), len(makers) * len(seeds)), file=sys.stderr)
        if len(runs) == len(makers) and not any(run.leaders for run in runs):
            raise ValueError(f"No search found a usable candidate. {runs[0].error}")
    return SearchComparison(
        in_order(runs, searches), scoring if isinstance(scoring, str) else "score", within
    )


def split_data(
    estimator: Estimator, X: Any, y: Any, groups: Any, holdout: float | Holdout, cv: Any
) -> tuple[Any, Any, Any, Any, list[tuple[Any, Any]]]:
    """Indexable X and y, the training rows, the held-out rows, and the folds of the training rows."""
    if isinstance(cv, Iterable) and not hasattr(cv, "split"):
        raise ValueError("cv must be a number or a splitter, because it splits only the rows not held out.")
    X, y, groups = indexable(X, y, groups)
    splitter = holdout if isinstance(holdout, Holdout) else Holdout(holdout)
    # In their own order, so that cv sees the rows as it would have without a holdout.
    train, held_out = map(np.sort, next(splitter.split(X, y, groups)))
    X_train, y_train = split_rows(estimator, X, y, train)
    by_group = {} if groups is None else {"groups": take(groups, train)}
    folding = (group_splitter if by_group else check_cv)(cv, y_train, classifier=is_classifier(estimator))
    splits = folding.split(X_train, y_train, **by_group)
    return X, y, train, held_out, [(positions(fitted), positions(tested)) for fitted, tested in splits]


def in_order(runs: Iterable[Run], searches: Sequence[str]) -> list[Run]:
    return sorted(runs, key=lambda run: (searches.index(run.search), run.seed))


def describe_run(run: Run, position: int, total: int) -> str:
    found = f"CV score {number(run.leaders[-1].cv_score)}" if run.leaders else "failed"
    return f"[{position}/{total}] {run.search}, seed {run.seed}: {found} after {duration(run.seconds)}"
