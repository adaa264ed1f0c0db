"""Tune and evaluate scikit-learn models on Dask: the same numbers, sooner.

Names load on first use, so that the command line starts at once.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from parsearch.core.imports import without_collections

__version__ = "0.1.0"

_HOMES = {
    "GridSearchCV": "estimators.search",
    "RandomizedSearchCV": "estimators.search",
    "cross_validate": "estimators.validation",
    "cross_val_score": "estimators.validation",
    "cross_val_predict": "estimators.predictions",
    "Result": "tracking.aggregator",
    "SharingRule": "sharing.rule",
    "sharing_rule": "sharing.registry",
    "HalvingGridSearchCV": "estimators.halving",
    "HalvingRandomSearchCV": "estimators.halving",
    "BayesSearchCV": "estimators.bayes",
    "Real": "estimators.dimensions",
    "Integer": "estimators.dimensions",
    "Categorical": "estimators.dimensions",
    "evaluate": "estimators.evaluation",
    "Holdout": "estimators.holdout",
    "one_standard_error": "estimators.simplest",
    "BaggingClassifier": "estimators.bagging",
    "BaggingRegressor": "estimators.bagging",
    "fit_ensemble": "estimators.ensembles",
    "compare_searches": "estimators.comparison",
    "JournalError": "tracking.journal",
    "read_journal": "tracking.journal",
    "kubernetes_cluster": "executors.dask.kubernetes.session",
    "KubernetesError": "executors.dask.kubernetes.errors",
    "read_on_workers": "executors.dask.remote",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    home = _home(name)
    with without_collections():
        globals()[name] = getattr(import_module(home), name)
    return globals()[name]


def _home(name: str) -> str:
    if name in _HOMES:
        return f"parsearch.{_HOMES[name]}"
    # An import line that names a search often names a splitter too, which is then scikit-learn's own.
    # Python also asks here for subpackages, which must not wait for scikit-learn to load.
    foreign = name.isidentifier() and not name.startswith("_") and find_spec(f"parsearch.{name}") is None
    if foreign and name in import_module("sklearn.model_selection").__all__:
        return "sklearn.model_selection"
    raise AttributeError(f"module 'parsearch' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
