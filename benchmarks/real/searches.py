"""Searches as found in public code: the estimator, the space, the folds and the metric. No code is taken.

Each runs on a public table, sized so that scikit-learn with ``n_jobs=-1`` needs 5 to 30 s on two cores.
Every third search is set aside: nothing is tuned on those.
"""

from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from benchmarks.speed.workloads import Agreement, Search, Workload

LOGISTIC = "sklearn.linear_model.LogisticRegression"
FOREST = "sklearn.ensemble.RandomForestClassifier"
SVC = "sklearn.svm.SVC"
BOOSTING = "sklearn.ensemble.GradientBoostingClassifier"
NEIGHBOURS = "sklearn.neighbors.KNeighborsClassifier"
LASSO = "sklearn.linear_model.Lasso"
SQUARED_ERROR = "neg_mean_squared_error"


def _define(kind: str, settings: dict[str, Any], space: dict[str, Any], options: dict[str, Any]) -> Search:
    return Search(resolve_name(kind)(**settings), space, {"cv": 5, **options})


def _found(
    table: str,
    rows: int,
    kind: str,
    settings: dict[str, Any],
    space: dict[str, Any],
    agreement: Agreement = "rounding",
    **options: Any,
) -> Workload:
    return Workload(table, partial(_define, kind, settings, space, options), agreement, rows=rows)


_FOUND = {
    "logistic-fine": _found(
        "lending",
        6_000,
        LOGISTIC,
        {"class_weight": "balanced"},
        {"C": np.logspace(-3, 2, 50)},
        cv=10,
        scoring="roc_auc",
    ),
    "logistic-l1-l2": _found(
        "late_flights",
        60_000,
        LOGISTIC,
        {},
        {"penalty": ["l1", "l2"], "C": [0.1, 1, 10, 100], "solver": ["liblinear"]},
        "noise",
    ),
    "logistic-decades": _found(
        "late_flights", 300_000, LOGISTIC, {"max_iter": 1000}, {"C": [0.001, 0.01, 0.1, 1, 10, 100, 1000]}
    ),
    "logistic-liblinear": _found(
        "lending", 4_000, LOGISTIC, {}, {"C": np.logspace(-4, 4, 30), "solver": ["liblinear"]}
    ),
    "logistic-solvers": _found(
        "late_flights",
        200_000,
        LOGISTIC,
        {"max_iter": 1000},
        {"C": [0.01, 0.1, 1, 10], "solver": ["liblinear", "lbfgs"], "penalty": ["l2"]},
        cv=3,
        scoring="f1_weighted",
    ),
    "logistic-weights": _found(
        "late_flights",
        150_000,
        LOGISTIC,
        {"max_iter": 2000},
        {"C": [0.01, 0.03, 0.1, 0.3, 1, 3, 10], "class_weight": [None, "balanced"]},
        scoring="roc_auc",
    ),
    "logistic-classes": _found("digits", 1_797, LOGISTIC, {}, {"C": np.linspace(0.001, 3, 20)}, cv=10),
    "forest-splits": _found(
        "credit_complete",
        1_000,
        FOREST,
        {"random_state": 42},
        {"n_estimators": [50, 100, 200], "max_depth": [None, 10, 20], "min_samples_split": [2, 5, 10]},
    ),
    "forest-short": _found(
        "late_flights",
        15_000,
        FOREST,
        {"random_state": 42},
        {"n_estimators": [50, 100], "max_depth": [None, 10, 20]},
        cv=3,
        scoring="f1",
    ),
    "forest-balanced": _found(
        "churn",
        3_000,
        FOREST,
        {"random_state": 42, "class_weight": "balanced", "n_jobs": 1},
        {"n_estimators": [100, 200], "max_depth": [7, 10], "min_samples_split": [2, 5]},
        scoring="roc_auc",
    ),
    "forest-criteria": _found(
        "late_flights",
        40_000,
        FOREST,
        {"random_state": 105},
        {"n_estimators": [10, 100], "max_depth": [3, 6], "criterion": ["gini", "entropy"]},
        scoring="accuracy",
    ),
    "forest-unseeded-depths": _found(
        "hpc_jobs", 4_331, FOREST, {}, {"n_estimators": [50, 100, 200], "max_depth": [None, 5, 10]}, "noise"
    ),
    "svm-probabilities": _found(
        "scaled_cells",
        700,
        SVC,
        {"kernel": "rbf", "probability": True},
        {"C": [0.001, 0.01, 0.1, 1, 1.5, 2, 2.5, 3, 4, 5, 10], "gamma": [0.0001, 0.001, 0.01, 0.1, 1]},
        "solver",
    ),
    "svm-kernels": _found(
        "scaled_cells",
        1_500,
        SVC,
        {},
        {"C": [0.1, 1, 10, 100], "gamma": [1, 0.1, 0.01, 0.001], "kernel": ["rbf", "poly", "sigmoid"]},
        "solver",
    ),
    "svm-rbf": _found(
        "late_flights",
        2_500,
        SVC,
        {},
        {"C": [0.1, 1, 10, 100, 1000], "gamma": [1, 0.1, 0.01, 0.001, 0.0001], "kernel": ["rbf"]},
        "solver",
    ),
    "svm-two-folds": _found(
        "lending",
        6_000,
        SVC,
        {},
        {"kernel": ["rbf"], "gamma": [0.1, 1e-2, 1e-3, 1e-4], "C": [1, 10, 100, 1000]},
        "solver",
        cv=2,
    ),
    "boosting-rates": _found(
        "churn",
        5_000,
        BOOSTING,
        {"random_state": 42},
        {"n_estimators": [50, 100], "learning_rate": [0.01, 0.1], "max_depth": [2, 3]},
        cv=3,
        scoring="accuracy",
    ),
    "boosting-regression": _found(
        "diamonds",
        20_000,
        "sklearn.ensemble.GradientBoostingRegressor",
        {"random_state": 42},
        {"n_estimators": [100, 150], "learning_rate": [0.1, 0.05]},
        cv=3,
    ),
    "xgboost-rounds": _found(
        "late_flights",
        100_000,
        "xgboost.XGBClassifier",
        {},
        {"n_estimators": list(range(10, 80, 10))},
        scoring="roc_auc",
    ),
    "lightgbm-rounds": _found(
        "late_flights",
        60_000,
        "lightgbm.LGBMClassifier",
        {"verbose": -1},
        {"n_estimators": list(range(10, 80, 10))},
        scoring="roc_auc",
    ),
    "lasso-large": _found(
        "flight_delays",
        327_000,
        LASSO,
        {},
        {"alpha": [0.1, 0.5, 1, 5, 10, 50, 100, 500, 1000]},
        scoring=SQUARED_ERROR,
    ),
    "lasso-fine": _found("diamonds", 20_000, LASSO, {}, {"alpha": np.logspace(-3, 0, 13)}, cv=10),
    "ridge-fine": _found(
        "flight_delays", 80_000, "sklearn.linear_model.Ridge", {}, {"alpha": np.linspace(1, 10, 200)}, cv=3
    ),
    "neighbours-odd": _found(
        "late_flights", 25_000, NEIGHBOURS, {}, {"n_neighbors": [3, 5, 7, 9, 11, 13, 15]}
    ),
    "neighbours-weights": _found(
        "late_flights",
        25_000,
        NEIGHBOURS,
        {},
        {"n_neighbors": [3, 5, 7, 9], "weights": ["uniform", "distance"]},
        scoring="f1_weighted",
    ),
    "tree-limits": _found(
        "churn",
        5_000,
        "sklearn.tree.DecisionTreeClassifier",
        {"random_state": 2},
        {
            "criterion": ["gini", "entropy"],
            "max_depth": [5, 10, 15, None],
            "min_samples_split": [2, 5, 10],
            "min_samples_leaf": [1, 2, 4],
        },
        scoring="accuracy",
    ),
    "tree-regression": _found(
        "flight_delays",
        100_000,
        "sklearn.tree.DecisionTreeRegressor",
        {},
        {"max_depth": [1, 4, 5, 6, 7, 10, 15, 20]},
        "noise",
        cv=6,
        scoring="r2",
    ),
}

SEARCHES = {name: replace(found, set_aside=at % 3 == 2) for at, (name, found) in enumerate(_FOUND.items())}
