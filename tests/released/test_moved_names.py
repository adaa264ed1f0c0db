"""Old paths serve pickles alone, and new pickles name only paths that are kept."""

import io
import pickle

import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

import parsearch
from parsearch._compat.moved import MOVED

# A name here may move only with a row in MOVED.
KEPT = {
    "runtime.earlier.LastFit",
    "core.history.History",
    "ensemble.bagging.BaggingClassifier",
    "results.out_of_fold.PredictionStore",
    "results.simplest.OneStandardError",
    "search.bayes.BayesSearchCV",
    "search.grid.GridSearchCV",
    "search.halving.HalvingGridSearchCV",
    "spaces.axes.Range",
    "spaces.dimensions.Real",
    "spaces.space.Space",
    "tracking.predictions.Confusions",
    "tracking.predictions.Outputs",
    "tracking.work.Work",
    "validation.evaluation_result.Evaluation",
    "validation.holdout.Holdout",
}


@pytest.mark.parametrize(("old", "new"), MOVED.items())
def test_an_old_path_resolves_in_a_pickle_and_nowhere_else(old, new):
    module, _, name = f"parsearch.{old}".rpartition(".")
    found = pickle.loads(f"c{module}\n{name}\n.".encode())
    assert found.__name__ == new.rpartition(".")[2]
    assert found.__module__ != module
    with pytest.raises(ImportError):
        exec(f"from {module} import {name}")


def test_new_pickles_name_only_paths_that_are_kept():
    X, y = load_iris(return_X_y=True)
    grid, here = {"var_smoothing": [1e-9, 1e-3]}, {"n_jobs": 1}
    models = [
        parsearch.GridSearchCV(GaussianNB(), grid, refit=parsearch.one_standard_error(), **here),
        parsearch.HalvingGridSearchCV(GaussianNB(), grid, cv=parsearch.Holdout(), **here),
        parsearch.BayesSearchCV(GaussianNB(), {"var_smoothing": parsearch.Real(0.1, 1)}, n_iter=2, **here),
        parsearch.BaggingClassifier(GaussianNB(), n_estimators=2, **here),
    ]
    stored = pickle.dumps(
        [[each.fit(X, y) for each in models], parsearch.evaluate(GaussianNB(), X, y, **here)]
    )
    named = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    Noting(io.BytesIO(stored)).load()
    assert {name.removeprefix("parsearch.") for name in named if name.startswith("parsearch")} == KEPT
