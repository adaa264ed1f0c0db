"""Chooses each family's starting points, for parsearch/spaces/starting_points.json.

Evenly spread settings from the family's default space are each fitted once on a sample of every table. The
first point has the least mean regret, and each further one lowers it most. It resumes, and uses one thread.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import brier_score_loss, mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.common.datasets import public_table
from benchmarks.common.harness import PROJECT, ResultLog, markdown_table
from parsearch.spaces.defaults import SPACES
from parsearch.spaces.sampling import rounded_sequence

POINTS = 3
#: Boosters are compared at this rate, each with its best number of rounds. A search sets both for itself.
RATE = 0.15
_SET_BY_THE_SEARCH = ("learning_rate", "n_estimators", "iterations", "max_iter")

#: The package, the table, its target, and the columns that would give the target away.
TABLES = [
    ("modeldata", "cells", "class", "case"),
    ("modeldata", "mlc_churn", "churn", "state"),
    ("modeldata", "credit_data", "Status"),
    ("modeldata", "hpc_data", "class"),
    ("modeldata", "attrition", "Attrition"),
    ("modeldata", "stackoverflow", "Remote", "Country"),
    ("ISLR", "OJ", "Purchase"),
    ("AER", "HMDA", "deny"),
    ("AER", "HealthInsurance", "insurance"),
    ("carData", "BEPS", "vote"),
    ("carData", "Arrests", "released"),
    ("modeldata", "concrete", "compressive_strength"),
    ("modeldata", "deliveries", "time_to_delivery"),
    ("modeldata", "car_prices", "Price"),
    ("ggplot2", "diamonds", "price"),
    ("mosaicData", "SaratogaHouses", "price"),
    ("ISLR", "College", "Outstate"),
    ("AER", "CollegeDistance", "score"),
    ("Ecdat", "Wages", "lwage"),
    ("Ecdat", "Workinghours", "hours"),
]


class Family(NamedTuple):
    module: str
    classifier: str | None
    regressor: str | None
    settings: int
    #: The most rows of a table, a third of which are held out.
    rows: int
    fixed: dict[str, Any]


def _both(module: str, stem: str, settings: int, rows: int, **fixed: Any) -> Family:
    return Family(module, f"{stem}Classifier", f"{stem}Regressor", settings, rows, fixed)


FAMILIES = {
    "lightgbm": _both("lightgbm", "LGBM", 24, 4500, n_estimators=400, verbose=-1, n_jobs=1),
    "xgboost": _both("xgboost", "XGB", 16, 4500, n_estimators=400, early_stopping_rounds=15, n_jobs=1),
    "histogram boosting": _both("sklearn.ensemble", "HistGradientBoosting", 10, 1500, max_iter=200),
    "svm": Family("sklearn.svm", "SVC", "SVR", 20, 750, {}),
    "tree": _both("sklearn.tree", "DecisionTree", 16, 3000),
    "neighbours": _both("sklearn.neighbors", "KNeighbors", 12, 1500),
    "ridge": _both("sklearn.linear_model", "Ridge", 8, 1500),
    "forest": _both("sklearn.ensemble", "RandomForest", 8, 900, n_estimators=40),
    "extra trees": _both("sklearn.ensemble", "ExtraTrees", 8, 900, n_estimators=40),
    "gradient boosting": _both("sklearn.ensemble", "GradientBoosting", 6, 900, n_iter_no_change=8),
    "mlp": _both("sklearn.neural_network", "MLP", 6, 600, max_iter=60),
    "catboost": _both(
        "catboost", "CatBoost", 6, 900, iterations=200, verbose=0, thread_count=1, allow_writing_files=False
    ),
}


@cache
def _sample(table: tuple[str, ...], rows: int) -> tuple[bool, list[np.ndarray]]:
    """Whether it has classes, and its scaled training and test rows."""
    X, y = public_table(*table)
    classes = len(np.unique(y)) <= 10
    kept = np.random.default_rng(0).permutation(len(y))[:rows]
    X, y = np.nan_to_num(StandardScaler().fit_transform(X[kept])), y[kept]
    y = y if classes else (y - y.mean()) / y.std()
    return classes, train_test_split(X, y, test_size=1 / 3, random_state=0, stratify=y if classes else None)


def _stopping(name: str, X: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """The arguments of ``fit`` with which a booster stops on these rows."""
    arguments: dict[str, Callable[[], dict[str, Any]]] = {
        "lightgbm": lambda: {
            "eval_set": [(X, y)],
            "callbacks": [import_module(name).early_stopping(15, verbose=False)],
        },
        "xgboost": lambda: {"eval_set": [(X, y)], "verbose": False},
        "catboost": lambda: {"eval_set": (X, y), "early_stopping_rounds": 15},
        "histogram boosting": lambda: {"X_val": X, "y_val": y},
    }
    return arguments.get(name, dict)()


def loss(name: str, table: tuple[str, ...], setting: dict[str, Any]) -> float:
    """Squared error, of the probabilities if there are any. Otherwise the share of wrong classes."""
    family = FAMILIES[name]
    classes, (X, X_test, y, y_test) = _sample(table, family.rows)
    kind = family.classifier if classes else family.regressor
    model = getattr(import_module(family.module), "Ridge" if kind == "RidgeRegressor" else kind)()
    model.set_params(**family.fixed, **setting)
    if "learning_rate" in SPACES[name]:
        model.set_params(learning_rate=RATE)
    if name == "histogram boosting":
        model.set_params(early_stopping=True)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    model.fit(X, y, **_stopping(name, X_test, y_test))
    if not classes:
        return float(mean_squared_error(y_test, model.predict(X_test)))
    if hasattr(model, "predict_proba"):
        return float(brier_score_loss(y_test, model.predict_proba(X_test).clip(0, 1)))
    return float(np.mean(model.predict(X_test) != y_test))


def choose(losses: np.ndarray, count: int) -> tuple[list[int], list[float]]:
    """From losses by table and setting: the chosen settings, and the mean regret after each."""
    regrets = np.log(losses / losses.min(axis=1, keepdims=True))
    chosen, means, least = [], [], np.full(len(losses), np.inf)
    while len(chosen) < count and least.any():
        chosen.append(int(np.minimum(regrets, least[:, np.newaxis]).mean(axis=0).argmin()))
        least = np.minimum(least, regrets[:, chosen[-1]])
        means.append(float(least.mean()))
    return chosen, means


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--effort", type=int, default=1, help="multiplies the number of settings")
    parser.add_argument(
        "--seconds", type=float, default=np.inf, help="begin no family after so much CPU time"
    )
    parser.add_argument("--write", action="store_true", help="replace the points in the package")
    options, log = parser.parse_args(arguments), ResultLog("starts")
    path = PROJECT / "parsearch" / "spaces" / "starting_points.json"
    points, rows = json.loads(path.read_text()), []
    warnings.simplefilter("ignore")
    for name, family in FAMILIES.items():
        if time.process_time() > options.seconds:
            break
        import_module(family.module)  # Before its threads are limited.
        space = {key: values for key, values in SPACES[name].items() if key not in _SET_BY_THE_SEARCH}
        settings = list(
            zip(range(family.settings * options.effort), rounded_sequence(space, 0), strict=False)
        )
        records = []
        for _, setting in settings:
            key = {"family": repr(family), "setting": repr(setting), "tables": repr(TABLES)}
            if not log.matching(**key):
                began = time.process_time()
                with threadpool_limits(1):
                    losses = [loss(name, table, setting) for table in TABLES]
                log.append(**key, losses=losses, seconds=time.process_time() - began)
            records.append(log.matching(**key)[-1])
        table = np.array([record["losses"] for record in records]).T
        chosen, regrets = choose(table, POINTS)
        points[name] = [settings[at][1] for at in chosen]
        if options.write:
            path.write_text(json.dumps(points, indent=1) + "\n")
        typical = np.log(table / table.min(axis=1, keepdims=True)).mean()
        seconds = sum(record["seconds"] for record in records)
        shown = ", ".join(f"{regret:.1%}" for regret in regrets)
        rows.append([name, len(settings), family.rows, f"{seconds:.0f}", f"{typical:.1%}", shown])
    header = ["family", "settings", "rows", "CPU seconds", "regret of any setting", "after each point"]
    print(markdown_table(header, rows))
