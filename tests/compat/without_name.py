"""Runs searches with one of another library's names missing, for each name in turn, and prints what failed.

The library needs its own names. So the name is misspelt throughout parsearch as that is imported, which is
what parsearch would meet if the library had renamed it. Each name gets a fork, to import the libraries once.
"""

import gc
import json
import marshal
import os
import sys
import traceback
import warnings
from importlib import import_module
from importlib.machinery import SourceFileLoader
from types import CodeType

import numpy as np
from sklearn import model_selection
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X, y = make_classification(60, 5, random_state=0)
PIPELINE = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
CASES = [
    (
        (PIPELINE, {"model__C": [0.01, 1, -1]}),
        {"scoring": ["f1", "roc_auc", "neg_log_loss"], "refit": "f1"},
        {"model__sample_weight": np.linspace(0.1, 2, len(y))},
    ),
    ((KNeighborsClassifier(), {"n_neighbors": [1, 5]}), {}, {}),
]


def search(library, **keywords):
    found = {}
    for number, (arguments, options, params) in enumerate(CASES):
        fitted = library.GridSearchCV(*arguments, cv=2, **options, **keywords).fit(X, y, **params)
        found |= {(number, key): value for key, value in fitted.cv_results_.items() if "time" not in key}
        found[number, "refitted"] = fitted.score(X, y)
    model, kernel = SVC(kernel="precomputed"), X @ X.T
    found["validated"] = library.cross_val_score(model, kernel, y, cv=2, **keywords)
    found["predicted"] = library.cross_val_predict(
        GaussianNB(), X, y, cv=2, method="predict_proba", **keywords
    )
    return found


def misspell(value, name, changes):
    if isinstance(value, CodeType):
        names, constants = (misspell(part, name, changes) for part in (value.co_names, value.co_consts))
        return value.replace(co_names=names, co_consts=constants)
    if isinstance(value, tuple):
        return tuple(misspell(item, name, changes) for item in value)
    if isinstance(value, str) and name in value.split("."):
        changes.append(value)
        return ".".join(f"{part}_gone" if part == name else part for part in value.split("."))
    return value


def check(name, expected, within, n_jobs):
    changes, get_code = [], SourceFileLoader.get_code

    def changed_code(loader, module):
        code = get_code(loader, module)
        mentions = module.startswith(within) and name.encode() in marshal.dumps(code)
        return misspell(code, name, changes) if mentions else code

    SourceFileLoader.get_code = changed_code
    import parsearch

    found = search(parsearch, n_jobs=n_jobs)
    assert changes, "No module that uses this name was imported."
    assert found.keys() == expected.keys()
    for key, value in expected.items():
        assert np.array_equal(found[key], value) or np.allclose(found[key], value, 0, 1e-12, True), key


def main(within, n_jobs, *names):
    warnings.simplefilter("ignore")
    if n_jobs != "1":
        import distributed  # noqa: F401
    expected, failed = search(model_selection), []
    search(import_module("parsearch"), n_jobs=1)  # Loads the libraries that parsearch imports late.
    for module in [module for module in sys.modules if module.partition(".")[0] == "parsearch"]:
        del sys.modules[module]
    gc.freeze()
    for name in names:
        if not (child := os.fork()):
            try:
                check(name, expected, within, int(n_jobs))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        if os.waitpid(child, 0)[1]:
            failed.append(name)
    print(json.dumps(failed))


if __name__ == "__main__":
    main(*sys.argv[1:])
