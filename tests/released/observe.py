"""Loads pickles, and writes beside each what it then gives, as JSON. It never imports parsearch itself."""

import json
import multiprocessing
import sys
from importlib import import_module
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

ROWS = np.arange(48)
X = np.column_stack([ROWS % 7, ROWS * 3 % 11]).astype(float)
AMOUNTS = X[:, 0] + X[:, 1] / 2 + np.sin(ROWS)
LABELS = np.array(["high", "low", "middle"])[np.digitize(AMOUNTS, [4, 7])]
TABLE = pd.DataFrame({"plan": np.array(["basic", "plus", "pro"])[ROWS % 3], "spend": AMOUNTS * 10})
COUNTS = ("asked", "run", "shared", "raced_out", "resumed", "failed", "steps_run", "cpu_seconds", "done")
HISTORY = ["candidate", "fold", "worker", "error", "cpu_seconds", "fit_time", "test_score"]


def attributes(value, *names):
    return {name: getattr(value, name) for name in names}


def predictions(model):
    rows = (TABLE if hasattr(model, "feature_names_in_") else X)[:8]
    methods = [name for name in ("predict", "predict_proba") if hasattr(model, name)]
    return {name: getattr(model, name)(rows) for name in methods}


def corrected(score):
    return attributes(score, "estimate", "low", "high", "best_score")


def search(fitted):
    y = LABELS if is_classifier(fitted) else AMOUNTS
    results = fitted.cv_results_
    found = predictions(fitted) | {
        "best": attributes(fitted, "best_index_", "best_params_", "n_splits_"),
        "results": {name: results[name] for name in ("params", "mean_test_score", "rank_test_score")},
        "score": fitted.score(X, y),
        "history": fitted.history_.to_frame()[HISTORY],
        "work": attributes(fitted.work_, *COUNTS),
        "compare": fitted.compare(X, y),
        "simplest": fitted.simplest(None, X, y),
        "corrected": corrected(fitted.corrected_score(X, y, n_resamples=50)),
        "out_of_fold": fitted.out_of_fold(None, X, y).predicted,
        "blend": predictions(fitted.ensemble(X, y)),
        "explained_folds": fitted.explain(X, y).folds,
        "clone": type(clone(fitted)).__name__,
    }
    if is_classifier(fitted):
        found |= attributes(fitted, "labels_", "confusion_matrix_") | {"first": fitted.confusion_matrix(0)}
    if hasattr(fitted, "search_spaces"):
        found["optimizer"] = [attributes(each, "x", "fun") for each in fitted.optimizer_results_]
    return found


def evaluation(result):
    found = attributes(result, "scores", "pooled", "predictions", "rows", "folds", "best_params")
    found |= attributes(result, "confusion_matrix", "per_class")
    return found | {"frame": result.to_frame(), "work": attributes(result.work, *COUNTS)}


def comparison(result):
    return {"table": result.table(), "frame": result.to_frame(), "best": result.best_score}


def explanation(plan):
    return attributes(plan, "candidates", "folds", "groups", "steps_asked", "steps_planned", "rules")


def records(stored):
    result, score, out_of_fold = stored
    return {
        "result": attributes(result, "params", "fold", "scores", "error", "candidate"),
        "leader": attributes(result.leader, "candidate", "params", "folds", "mean", "std"),
        "corrected": corrected(score),
        "out_of_fold": attributes(out_of_fold, "rows", "actual", "predicted"),
    }


#: By the first word of the file's name.
OBSERVERS = {"model": predictions} | {
    each.__name__: each for each in (search, evaluation, comparison, explanation, records)
}


def plain(value):
    return value.to_dict("list") if isinstance(value, pd.DataFrame) else value.tolist()


def observe(path):
    found = OBSERVERS[path.stem.partition("_")[0]](joblib.load(path))
    path.with_suffix(".json").write_text(json.dumps(found, default=plain), encoding="utf-8")


if __name__ == "__main__":
    for library in ("sklearn.ensemble", "sklearn.pipeline", "skopt"):  # Once, since they are slow.
        import_module(library)
    for path in sorted(Path(sys.argv[1]).glob("*.joblib")):
        # A process for each, so that no pickle profits from what another has imported.
        process = multiprocessing.get_context("fork").Process(target=observe, args=(path,))
        process.start()
        process.join()
