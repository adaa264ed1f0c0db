"""Estimators that misbehave for real, and a search to compare with an undisturbed one."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.datasets import load_wine
from sklearn.tree import ExtraTreeClassifier

from parsearch import GridSearchCV

X, y = load_wine(return_X_y=True)
FOLDS = 3


def segfault():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def hog():
    held = []
    for _ in range(100):  # At most 2 GB, whatever becomes of the watch.
        held.append(np.ones(2_500_000))
        time.sleep(0.01)


def linger():
    helper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(100)"])
    helper.wait()


def kill_worker():
    psutil.Process().parent().parent().kill()
    time.sleep(100)


TROUBLES = {
    "segfault": segfault,
    "exit": lambda: os._exit(3),
    "sys.exit": lambda: sys.exit(3),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "kill fork server": lambda: (os.kill(os.getppid(), signal.SIGKILL), time.sleep(100)),
    "kill worker": kill_worker,
    "hang": lambda: ctypes.PyDLL(None).sleep(100),  # Holds the GIL.
    "hog": hog,
    "linger": linger,
    "slow": lambda: time.sleep(0.1),
    "raise": lambda: 1 / 0,
}


def misbehave(trouble, times=None):
    """Troubles happen only while the folder in FAULTS exists, so that the calm run has equal parameters."""
    folder = Path(os.environ["FAULTS"])
    if trouble is None or not folder.exists():
        return
    with (folder / "troubles").open("a") as file:
        file.write(f"{os.getpid()}\n")
        file.flush()
    if times is None or len(troubled(folder)) <= times:
        TROUBLES[trouble]()


def troubled(folder):
    """The process of each fit that has reached its trouble."""
    file = folder / "troubles"
    return [int(line) for line in file.read_text().split()] if file.exists() else []


class Troubled(ClassifierMixin, BaseEstimator):
    """Unseeded, so that equal scores also show that a repeated fit got the same seed."""

    def __init__(self, depth=3, trouble=None, at=None, times=None, stage="fit"):
        self.depth, self.trouble, self.at, self.times, self.stage = depth, trouble, at, times, stage

    def _maybe(self, stage):
        if stage == self.stage and self.at in (None, self.depth):
            misbehave(self.trouble, self.times)

    def fit(self, X, y):
        self._maybe("refit" if len(X) == len(globals()["X"]) else "fit")
        self.tree_ = ExtraTreeClassifier(max_depth=self.depth).fit(X, y)
        self.classes_ = self.tree_.classes_
        return self

    def predict(self, X):
        self._maybe("predict")
        return self.tree_.predict(X)


class TroubledStep(TransformerMixin, BaseEstimator):
    def __init__(self, trouble=None, times=None, seconds=0):
        self.trouble, self.times, self.seconds = trouble, times, seconds

    def fit(self, X, y=None):
        time.sleep(self.seconds * Path(os.environ["FAULTS"]).exists())
        misbehave(self.trouble, self.times)
        self.shift_ = np.random.normal(size=X.shape[1])
        return self

    def transform(self, X):
        return X + self.shift_


def unfitted(estimator, grid=None, **keywords):
    np.random.seed(0)
    return GridSearchCV(
        estimator, grid or {"depth": range(1, 9)}, **{"cv": FOLDS, "refit": False, **keywords}
    )


def scores(search):
    return np.column_stack([search.cv_results_[f"split{fold}_test_score"] for fold in range(FOLDS)])


def calm_scores(search):
    """The same search in this process, with every trouble switched off."""
    folder = os.environ["FAULTS"]
    os.environ["FAULTS"] = os.path.join(folder, "absent")
    try:
        return scores(unfitted(search.estimator, search.param_grid, n_jobs=1).fit(X, y))
    finally:
        os.environ["FAULTS"] = folder


def assert_undisturbed(search, but=()):
    """Every score is the calm run's, except that the candidates in ``but`` have none."""
    expected = calm_scores(search)
    assert np.isfinite(expected).all()
    expected[list(but)] = np.nan
    assert_array_equal(scores(search), expected)


def assert_partly_undisturbed(search):
    """Some scores are missing, and the others are the calm run's."""
    finished = np.isfinite(scores(search))
    assert 0 < finished.sum() < finished.size
    assert_array_equal(scores(search)[finished], calm_scores(search)[finished])


def errors(search):
    return search.history_.to_frame()["error"].dropna().tolist()
