"""Tune and evaluate scikit-learn models on Dask: the same numbers, sooner.

Names load on first use, so that the command line starts at once.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from parsearch.core.imports import without_collections

__version__ = "0.2.0"

_HOMES = {
    "GridSearchCV": "search.grid",
    "RandomizedSearchCV": "search.grid",
    "cross_validate": "validation.cross_validate",
    "cross_val_score": "validation.cross_validate",
    "cross_val_predict": "validation.cross_val_predict",
    "Result": "tracking.aggregator",
    "SharingRule": "sharing.rule",
    "sharing_rule": "sharing.registry",
    "HalvingGridSearchCV": "search.halving",
    "HalvingRandomSearchCV": "search.halving",
    "BayesSearchCV": "search.bayes",
    "Real": "spaces.dimensions",
    "Integer": "spaces.dimensions",
    "Categorical": "spaces.dimensions",
    "evaluate": "validation.evaluate",
    "Holdout": "validation.holdout",
    "one_standard_error": "results.simplest",
    "BaggingClassifier": "ensemble.bagging",
    "BaggingRegressor": "ensemble.bagging",
    "fit_ensemble": "ensemble.fit_ensemble",
    "compare_searches": "compare.compare_searches",
    "JournalError": "journal.store",
    "read_journal": "journal.store",
    "kubernetes_cluster": "executors.kubernetes.cluster",
    "KubernetesError": "executors.kubernetes.errors",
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
