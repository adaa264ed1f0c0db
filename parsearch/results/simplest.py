"""The simplest candidate that is within one standard error of the best."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata

from parsearch.core.records import Array
from parsearch.core.specs import ATOMS
from parsearch.results.ranking import best_first, require_any

By = str | Sequence[str] | Callable[[Mapping[str, Any]], Any] | None

# Whether a model grows more complex (1) or simpler (-1) as each of these rises.
_DIRECTIONS = {
    **dict.fromkeys(("C", "degree", "gamma", "hidden_layer_sizes", "k", "learning_rate", "max_depth"), 1),
    **dict.fromkeys(("max_features", "max_iter", "max_leaf_nodes", "n_components", "n_estimators"), 1),
    **dict.fromkeys(("n_features_to_select", "num_leaves", "percentile"), 1),
    **dict.fromkeys(("alpha", "ccp_alpha", "l2_regularization", "min_child_samples", "min_child_weight"), -1),
    **dict.fromkeys(("min_df", "min_impurity_decrease", "min_samples_leaf", "min_samples_split"), -1),
    **dict.fromkeys(("n_neighbors", "reg_alpha", "reg_lambda", "var_smoothing"), -1),
}
# Beside one of these, gamma is not a kernel's but XGBoost's: the gain that a split must bring.
_OF_BOOSTERS = (
    "colsample_bytree",
    "learning_rate",
    "max_depth",
    "min_child_weight",
    "n_estimators",
    "subsample",
)


def metric_among(metrics: Collection[str], metric: str | None) -> str:
    """Check a user's ``metric`` argument, which may be left out only if there is no choice."""
    if metric is None and len(metrics) == 1:
        (metric,) = metrics
    if metric is None or metric not in metrics:
        raise ValueError(f"metric must be one of {list(metrics)}, not {metric!r}.")
    return metric


def simplest_within(
    params: Sequence[Mapping[str, Any]], means: Array, ranked: Array, error: float, by: By
) -> int:
    """Of candidates that are equally simple, the better wins."""
    keys = _complexities([params[index] for index in ranked], by)
    near = np.flatnonzero(means[ranked] >= means[ranked[0]] - error)
    return int(ranked[min(near, key=lambda position: keys[position])])


def standard_error(scores: Array) -> float:
    if len(scores) < 2:
        raise ValueError("One split gives no standard error. Use several folds, or search.simplest().")
    return float(scores.std(ddof=1) / np.sqrt(len(scores)))


def _complexities(settings: Sequence[Mapping[str, Any]], by: By) -> list[Any]:
    if callable(by):
        return [by(params) for params in settings]
    names = list(dict.fromkeys(name for params in settings for name in params))
    if by is None:
        directions = {name: _direction(name, names) for name in names}
        if not any(directions.values()):
            raise ValueError(f"It is not known which values of {names} are simpler. Say so with by=.")
        return list(sum(_ranks(settings, name, sign) for name, sign in directions.items() if sign))  # type: ignore[arg-type]
    order = [by] if isinstance(by, str) else by
    if not order or not all(name.removeprefix("-") in names for name in order):
        raise ValueError(f"by={by!r} must name parameters of the search, which are {names}.")
    columns = (_ranks(settings, name.removeprefix("-"), -1 if name.startswith("-") else 1) for name in order)
    return list(zip(*columns, strict=True))


def _direction(name: str, names: Sequence[str]) -> int:
    step, separator, own = name.rpartition("__")
    boosted = own == "gamma" and any(step + separator + other in names for other in _OF_BOOSTERS)
    return -1 if boosted else _DIRECTIONS.get(own, 0)


def _ranks(settings: Sequence[Mapping[str, Any]], name: str, direction: int) -> Array:
    """From simplest to most complex, within 0 and 1. Unordered values, such as "sqrt", sit midway."""
    sizes = np.array([_size(name, params.get(name, "")) for params in settings])
    known, ranks = ~np.isnan(sizes), np.full(len(sizes), 0.5)
    dense = rankdata(direction * sizes[known], method="dense")
    ranks[known] = (dense - 0.5) / dense.max(initial=1)
    return ranks


def _size(name: str, value: Any) -> float:
    if value is None or (isinstance(value, ATOMS) and (value == "all" or (value == -1 and "depth" in name))):
        return np.inf  # No limit.
    if isinstance(value, tuple | list):
        return sum(_size(name, item) for item in value)
    return float(value) if isinstance(value, Real) else np.nan


@dataclass(frozen=True)
class OneStandardError:
    by: By
    metric: str | None

    def __call__(self, results: Mapping[str, Any]) -> int:
        """scikit-learn gives ``refit`` only ``cv_results_``."""
        metrics = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
        metric = metric_among(metrics, self.metric)
        means = np.asarray(results[f"mean_test_{metric}"], dtype=float)
        ranked = require_any(best_first(means, np.asarray(results.get("iter", np.zeros(len(means))))), metric)
        splits = [
            key for key in results if key.startswith("split") and key.partition("_")[2] == f"test_{metric}"
        ]
        error = standard_error(np.array([results[key][ranked[0]] for key in splits]))
        return simplest_within(results["params"], means, ranked, error, self.by)


def one_standard_error(by: By = None, *, metric: str | None = None) -> OneStandardError:
    """A value for ``refit`` that picks the simplest candidate within one standard error of the best.

    Parameters
    ----------
    by : str, list of str or callable, default=None
        What simple means. A parameter's name says that smaller is simpler, and ``"-name"`` that larger is.
        Later names break ties. A function maps a candidate's parameters to its complexity. None uses the
        usual meaning of common parameters, such as ``max_depth``, ``C`` and ``alpha``.
    metric : str, default=None
        The metric, if the search has several.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from parsearch import GridSearchCV, one_standard_error
    >>> tree, grid = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3, 5, None]}
    >>> GridSearchCV(tree, grid, refit=one_standard_error()).fit(*load_iris(return_X_y=True)).best_params_
    {'max_depth': 3}
    """
    return OneStandardError(by, metric)
