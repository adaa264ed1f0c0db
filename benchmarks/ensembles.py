"""Bagging's speed beside scikit-learn's, and a blend's held-out score beside the single winner's.

python -m benchmarks.ensembles bagging [--repeats 5]
python -m benchmarks.ensembles blend [TABLE...]
"""

import argparse
import statistics
import warnings
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import parsearch
from benchmarks import datasets
from benchmarks.harness import ResultLog, alternate, describe_environment, markdown_table

TABLES = {
    "cells": "roc_auc",
    "churn": "roc_auc",
    "hpc_jobs": "accuracy",
    "concrete": "neg_root_mean_squared_error",
    "deliveries": "neg_root_mean_squared_error",
}


def time_bagging(name: str, member: Any, members: int, X: Any, y: Any, repeats: int) -> list[str]:
    """Both libraries are warm: the first round is not counted."""
    seconds: dict[Any, list[float]] = {ensemble: [], parsearch: []}
    answers = []
    for repeat, library in alternate(list(seconds), repeats + 1):
        model = library.BaggingClassifier(member, members, n_jobs=-1, random_state=0)
        began = perf_counter()
        model.fit(X, y)
        seconds[library].append(perf_counter() - began)
        if not repeat:
            answers.append(model.set_params(n_jobs=1).predict_proba(X[:100]))
    if not np.array_equal(*answers):
        raise SystemExit(f"The predictions differ for {name}.")
    theirs, ours = (statistics.median(each[1:]) for each in seconds.values())
    ResultLog("bagging").append(workload=name, sklearn=seconds[ensemble], parsearch=seconds[parsearch])
    return [name, f"{theirs:.2f} s", f"{ours:.2f} s", f"{ours / theirs:.2f}"]


def bagging(repeats: int) -> str:
    small, (X, y) = datasets.iris(), make_classification(6000, 30, random_state=0)
    rows = [
        time_bagging("1,000 trees on 150 rows", DecisionTreeClassifier(), 1000, *small, repeats),
        time_bagging("20 SVMs on 3,000 rows", SVC(), 20, X[:3000], y[:3000], repeats),
        time_bagging("20 SVMs on 6,000 rows", SVC(), 20, X, y, repeats),
    ]
    return markdown_table(["members", "scikit-learn", "parsearch", "time ratio"], rows)


def _grid(classifier: bool) -> list[dict[str, Any]]:
    task = "Classifier" if classifier else "Regressor"
    forest = getattr(ensemble, f"ExtraTrees{task}")(60, random_state=0)
    boosting = getattr(ensemble, f"HistGradientBoosting{task}")(random_state=0)
    neighbours = KNeighborsClassifier() if classifier else KNeighborsRegressor()
    linear, penalty = (LogisticRegression(), "model__C") if classifier else (Ridge(), "model__alpha")
    return [
        {"model": [linear], penalty: [0.1, 10]},
        {"model": [neighbours], "model__n_neighbors": [5, 15, 45]},
        {"model": [forest], "model__min_samples_leaf": [1, 5]},
        {"model": [boosting], "model__max_leaf_nodes": [6, 24], "model__max_iter": [40, 100]},
    ]


def blend(table: str, splits: int) -> list[str]:
    """Means over seeded splits, each with a quarter of the rows held out."""
    X, y = getattr(datasets, table)()
    scorer, grid = get_scorer(TABLES[table]), _grid(not TABLES[table].startswith("neg_"))
    scores, members = [], []
    for seed in range(splits):
        X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed)
        pipeline = Pipeline([("scale", StandardScaler()), ("model", grid[0]["model"][0])])
        search = parsearch.GridSearchCV(pipeline, grid, scoring=scorer).fit(X_train, y_train)
        blended = search.ensemble(X_train, y_train)
        scores.append([abs(scorer(model, X_test, y_test)) for model in (search, blended)])
        members.append(len(blended.estimators_))
    metric = TABLES[table].replace("neg_root_mean_squared_error", "RMSE")
    return [table, metric, *(f"{mean:.4f}" for mean in np.mean(scores, axis=0)), f"{np.mean(members):g}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["bagging", "blend"])
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--splits", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.benchmark == "bagging":
        print(bagging(options.repeats), describe_environment(), sep="\n\n")
    else:
        rows = [blend(table, options.splits) for table in options.tables]
        print(markdown_table(["table", "metric", "winner", "blend", "members"], rows))


if __name__ == "__main__":
    main()
