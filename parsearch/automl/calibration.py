"""Gives probabilities to a classifier that has only ``decision_function``, such as an SVM."""

import warnings

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

from parsearch._compat.sklearn import VERSION
from parsearch.automl.problem import Problem
from parsearch.automl.splitting import MAX_STRATIFIED_GROUPS, Rows
from parsearch.core.protocols import Estimator

N_FOLDS = 3


def calibrated(model: Estimator, problem: Problem, rows: Rows) -> Estimator:
    """The model to fit on these rows: in a calibrating wrapper, if it needs one and loses nothing by it."""
    if not problem.classifying or hasattr(model, "predict_proba") or not hasattr(model, "decision_function"):
        return model
    # A temperature leaves the predicted class as it was. It came with scikit-learn 1.8, and the sigmoid that
    # stands in for it before would undo the class weights that the search chose.
    method = "temperature" if VERSION >= (1, 8) else "sigmoid"
    weights = getattr(model, "class_weight", None)
    # Calibration numbers the classes, so weights that name them would no longer match.
    if weights is not None and (method == "sigmoid" or isinstance(weights, dict)):
        return model
    folds = calibration_folds(problem, rows)
    return CalibratedClassifierCV(model, method=method, cv=folds, ensemble=False) if folds else model


def calibration_folds(problem: Problem, rows: Rows) -> list[tuple[Rows, Rows]]:
    """Folds that keep groups, or neighbours in time, together. There are none if a class is too rare."""
    split, y = problem.split, problem.y.iloc[rows].to_numpy()
    classes, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    n_folds = min(sizes.min(), N_FOLDS)
    groups = None if split.groups is None else split.groups[rows]
    if groups is not None:
        n_groups = len(np.unique(groups))
        n_folds = min(n_folds, n_groups)
    if n_folds < 2:
        return []
    if groups is not None:
        kind = StratifiedGroupKFold if n_groups <= MAX_STRATIFIED_GROUPS else GroupKFold
        with warnings.catch_warnings(action="ignore"):
            folds = list(kind(n_folds, shuffle=True, random_state=problem.seed).split(rows, codes, groups))
        usable = all(len(test) and len(np.unique(codes[train])) == len(classes) for train, test in folds)
        return folds if usable else []
    if split.by_time:
        # The training rows and then the holdout are in the order of time.
        order = np.argsort(np.argsort(np.concatenate([split.train, split.holdout]))[rows])
        parts = StratifiedKFold(n_folds).split(order, codes[order])
        return [(order[train], order[test]) for train, test in parts]
    return list(StratifiedKFold(n_folds, shuffle=True, random_state=problem.seed).split(rows, codes))
