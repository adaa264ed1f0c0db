"""A blend's held-out score beside the single winner's: ``python -m benchmarks.blend [TABLE...]``."""

import argparse
import warnings
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import parsearch
from benchmarks.common import datasets
from benchmarks.common.harness import describe_environment, markdown_table
from benchmarks.common.resuming import once

TABLES = {
    "cells": "roc_auc",
    "churn": "roc_auc",
    "hpc_jobs": "accuracy",
    "concrete": "neg_root_mean_squared_error",
    "deliveries": "neg_root_mean_squared_error",
}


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--splits", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = [once(blend, table, options.splits) for table in options.tables]
    print(markdown_table(["table", "metric", "winner", "blend", "members"], rows))
    print(f"\n{describe_environment()}")
