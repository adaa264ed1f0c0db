"""Lets pickles find the classes and functions that have moved since they were written.

A pickle imports a module and takes a name from it. For a module that is gone, this supplies one that holds
only the names below.
"""

import dis
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

#: From the path in a pickle to the present one, both below ``parsearch``. Rows are never removed.
MOVED = {
    "estimators.search.GridSearchCV": "GridSearchCV",
    "estimators.search.RandomizedSearchCV": "RandomizedSearchCV",
    "estimators.halving.HalvingGridSearchCV": "HalvingGridSearchCV",
    "estimators.halving.HalvingRandomSearchCV": "HalvingRandomSearchCV",
    "estimators.bayes.BayesSearchCV": "BayesSearchCV",
    "estimators.dimensions.Real": "Real",
    "estimators.dimensions.Integer": "Integer",
    "estimators.dimensions.Categorical": "Categorical",
    "estimators.bagging.BaggingClassifier": "BaggingClassifier",
    "estimators.bagging.BaggingRegressor": "BaggingRegressor",
    "estimators.correction.CorrectedScore": "CorrectedScore",
    "estimators.evaluated.Evaluation": "Evaluation",
    "estimators.holdout.Holdout": "Holdout",
    "estimators.out_of_fold.Memory": "results.out_of_fold.PredictionStore",
    "estimators.out_of_fold.OutOfFold": "OutOfFold",
    "estimators.positive.AgainstRest": "metrics.pos_label.AgainstRest",
    "estimators.simplest.OneStandardError": "OneStandardError",
    "estimators.simplest.one_standard_error": "one_standard_error",
    "estimators.validation.cross_validate": "cross_validate",
    "estimators.validation.cross_val_score": "cross_val_score",
    "estimators.predictions.cross_val_predict": "cross_val_predict",
    "estimators.evaluation.evaluate": "evaluate",
    "estimators.ensembles.fit_ensemble": "fit_ensemble",
    "estimators.comparison.compare_searches": "compare_searches",
    "executors.dask.kubernetes.errors.KubernetesError": "KubernetesError",
    "executors.dask.kubernetes.session.kubernetes_cluster": "kubernetes_cluster",
    "strategies.bayes.axes.Range": "spaces.axes.Range",
    "strategies.bayes.axes.Choice": "spaces.axes.Choice",
    "strategies.bayes.axes.Quantiles": "spaces.axes.Quantiles",
    "strategies.bayes.space.Space": "spaces.space.Space",
    "tracking.journal.read_journal": "read_journal",
    "tracking.journal_file.JournalError": "JournalError",
    "tracking.kept.Confusions": "tracking.predictions.Confusions",
    "tracking.kept.Outputs": "tracking.predictions.Outputs",
}
_PACKAGES = ("parsearch.estimators", "parsearch.executors.dask.kubernetes")


class MovedModules:
    """An import finder and loader. It is asked last, so only about modules that do not exist."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not any(f"parsearch.{old}".rpartition(".")[0] == name for old in MOVED) and name not in _PACKAGES:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """The usual empty module will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_find, module.__name__)


def _find(module: str, name: str) -> object:
    path = MOVED.get(f"{module}.{name}".removeprefix("parsearch."))
    caller = sys._getframe(1)
    # Programs import from parsearch itself. These paths must not become a second way in.
    if path is None or dis.opname[caller.f_code.co_code[caller.f_lasti]] == "IMPORT_FROM":
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, _, present = f"parsearch.{path}".rpartition(".")
    return getattr(import_module(home), present)
