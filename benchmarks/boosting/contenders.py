"""Each way to tune a booster in a given time, on every core. Each gives a fitted model."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split

from benchmarks.common.datasets import public_table
from benchmarks.common.harness import Record, cores

MAX_ROUNDS, PATIENCE = 2000, 50
_RATE = {"learning_rate": (0.01, 0.3, "log-uniform")}
_SHARED = {
    "colsample_bytree": (0.4, 1.0, "uniform"),
    "subsample": (0.5, 1.0, "uniform"),
    "reg_lambda": (1e-3, 10.0, "log-uniform"),
}
PEER_SPACES = {
    "lightgbm": {
        **_RATE,
        "num_leaves": (8, 256, "log-uniform"),
        "min_child_samples": (5, 100, "log-uniform"),
        **_SHARED,
    },
    "xgboost": {
        **_RATE,
        "max_depth": (3, 10, "uniform"),
        "min_child_weight": (1.0, 30.0, "log-uniform"),
        **_SHARED,
    },
}


class Task(NamedTuple):
    library: str
    X: np.ndarray
    y: np.ndarray
    classes: bool
    seconds: float
    seed: int

    def model(self, **params: Any) -> Any:
        stem, own = (
            ("LGBM", {"verbose": -1, "subsample_freq": 1}) if self.library == "lightgbm" else ("XGB", {})
        )
        kind = getattr(import_module(self.library), stem + ("Classifier" if self.classes else "Regressor"))
        return kind(random_state=self.seed, **own, **params)

    @property
    def splitter(self) -> Any:
        return (StratifiedKFold if self.classes else KFold)(5, shuffle=True, random_state=self.seed)

    def loss(self, model: Any, X: np.ndarray, y: np.ndarray) -> float:
        if self.classes:
            return float(log_loss(y, model.predict_proba(X)))
        return float(mean_squared_error(y, model.predict(X)))


def _stopped_fit(
    task: Task, params: dict[str, Any], train: np.ndarray, test: np.ndarray
) -> tuple[float, int]:
    """One fold's loss and rounds, with the library's own early stopping."""
    model, watched = task.model(n_estimators=MAX_ROUNDS, n_jobs=1, **params), [(task.X[test], task.y[test])]
    if task.library == "lightgbm":
        stop = import_module("lightgbm").early_stopping(PATIENCE, verbose=False)
        rounds = model.fit(task.X[train], task.y[train], eval_set=watched, callbacks=[stop]).best_iteration_
    else:
        model.set_params(early_stopping_rounds=PATIENCE)
        rounds = model.fit(task.X[train], task.y[train], eval_set=watched, verbose=False).best_iteration + 1
    return task.loss(model, *watched[0]), rounds


def _study(task: Task, path: Path, process: int) -> Any:
    import optuna
    from optuna.storages.journal import JournalFileBackend

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna.create_study(
        storage=optuna.storages.JournalStorage(JournalFileBackend(str(path))),
        study_name="boosting",
        sampler=optuna.samplers.TPESampler(seed=1000 * task.seed + process),
        pruner=optuna.pruners.SuccessiveHalvingPruner(),
        load_if_exists=True,
    )


def _optimize(task: Task, path: Path, process: int) -> None:
    import optuna

    def objective(trial: Any) -> float:
        params = {
            name: (trial.suggest_int if isinstance(low, int) else trial.suggest_float)(
                name, low, high, log=prior != "uniform"
            )
            for name, (low, high, prior) in PEER_SPACES[task.library].items()
        }
        fits = []
        for train, test in task.splitter.split(task.X, task.y):
            fits.append(_stopped_fit(task, params, train, test))
            trial.report(fmean(loss for loss, _ in fits), len(fits))
            if len(fits) < 5 and trial.should_prune():
                raise optuna.TrialPruned
        trial.set_user_attr("rounds", round(fmean(rounds for _, rounds in fits)))
        return fmean(loss for loss, _ in fits)

    _study(task, path, process).optimize(objective, timeout=task.seconds)


def optuna(task: Task) -> Any:
    """Early stopping on each fold, and pruning over the folds. Trials that have begun may end late."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.log")
        study = _study(task, path, 0)
        with multiprocessing.get_context("fork").Pool(cores()) as pool:
            pool.starmap(_optimize, [(task, path, process) for process in range(cores())])
        best = study.best_trial
    return task.model(n_estimators=best.user_attrs["rounds"], **best.params).fit(task.X, task.y)


def flaml(task: Task) -> Any:
    from flaml import AutoML

    tuner = AutoML()
    tuner.fit(
        task.X,
        task.y,
        task="classification" if task.classes else "regression",
        metric="log_loss" if task.classes else "mse",
        estimator_list=[{"lightgbm": "lgbm"}.get(task.library, task.library)],
        time_budget=task.seconds,
        n_jobs=cores(),
        seed=task.seed,
        verbose=0,
    )
    return tuner


def _ours(task: Task, space: dict[str, Any] | None) -> Any:
    from parsearch import BayesSearchCV

    scoring = "neg_log_loss" if task.classes else "neg_mean_squared_error"
    options = {"n_iter": 1000, "cv": task.splitter, "time_budget": task.seconds, "random_state": task.seed}
    return BayesSearchCV(task.model(), space, scoring=scoring, **options).fit(task.X, task.y)


CONTENDERS: dict[str, Callable[[Task], Any]] = {
    "untuned": lambda task: task.model().fit(task.X, task.y),
    "Optuna": optuna,
    "FLAML": flaml,
    "no space": lambda task: _ours(task, None),
    "Optuna's space": lambda task: _ours(
        task, {**PEER_SPACES[task.library], "n_estimators": (1, MAX_ROUNDS, "log-uniform")}
    ),
}


def measure(contender: str, library: str, table: list[str], seconds: float, seed: int) -> Record:
    """The loss on a held-out third of the table, and the whole time, with the refit."""
    X, y = public_table(*table)
    classes = len(np.unique(y)) <= 10
    y = np.unique(y, return_inverse=True)[1] if classes else y.astype(float)
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=1 / 3, random_state=seed, stratify=y if classes else None
    )
    task = Task(library, X, y, classes, seconds, seed)
    import_module(library)
    began = time.perf_counter()
    try:
        model, late = CONTENDERS[contender](task), False
    except ValueError as error:
        if "time_budget" not in str(error):
            raise
        model, late = CONTENDERS["untuned"](task), True
    return {"late": late, "took": time.perf_counter() - began, "loss": task.loss(model, X_test, y_test)}
