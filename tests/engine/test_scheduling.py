"""What real clusters are seen to do."""

import subprocess
import sys
import time
from collections import Counter
from itertools import accumulate

import pytest
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_regression
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import Pipeline

from parsearch import GridSearchCV
from tests.doubles import NotedScaler, NotedSleeper, notes

X, y = make_regression(60, 4, random_state=0)


@pytest.mark.parametrize("seconds", [0.0, 0.03])
def test_each_prefix_is_fitted_once_on_each_fold(where, tmp_path, seconds):
    log = tmp_path / "log"
    steps = [("a", NotedScaler(log, "a")), ("b", NotedScaler(log, "b")), ("m", NotedSleeper(seconds=seconds))]
    grid = {"b__factor": [1, 2], "m__level": [0, 1, 2, 3]}
    search = GridSearchCV(Pipeline(steps), grid, cv=3, refit=False, **where).fit(X, y)
    assert Counter(notes(log)) == {"a 1.0": 3, "b 1": 3, "b 2": 3}
    assert search.work_.steps_run == search.explain(X, y).steps_planned == 9


def test_one_fit_serves_a_steps_variants_although_each_has_its_own_task(where):
    pipeline = Pipeline([("select", SelectKBest(f_regression)), ("m", NotedSleeper(seconds=0.06))])
    search = GridSearchCV(pipeline, {"select__k": [1, 2, 3]}, cv=3, refit=False, **where).fit(X, y)
    assert search.work_.steps_run == 3


def test_each_branch_is_fitted_once_on_each_fold(where, tmp_path):
    log = tmp_path / "log"
    columns = ColumnTransformer([("a", NotedScaler(log, "a"), [0, 1]), ("b", NotedScaler(log, "b"), [2])])
    grid = {"c__a__factor": [1, 2], "c__b__factor": [1, 2, 3], "m__level": [0, 1]}
    pipeline = Pipeline([("c", columns), ("m", NotedSleeper())])
    checks = GridSearchCV(pipeline, grid, cv=3, refit=False, **where).fit(X, y).work_.checks
    assert Counter(notes(log)) == {"a 1": 3 + checks, "b 1": 3 + checks, "a 2": 3, "b 2": 3, "b 3": 3}


def test_without_sharing_every_fit_is_whole(tmp_path):
    log = tmp_path / "log"
    pipeline = Pipeline([("a", NotedScaler(log)), ("m", NotedSleeper())])
    search = GridSearchCV(pipeline, {"m__level": [0, 0, 1]}, cv=3, share=False).fit(X, y)
    assert len(notes(log)) == 9 + 1
    assert (search.work_.run, search.work_.shared) == (9, 0)
    assert "nothing is shared" in str(search.explain(X, y))


def test_work_spreads_over_the_workers_and_is_freed(client):
    search = GridSearchCV(NotedSleeper(seconds=0.1), {"level": range(6)}, cv=3, client=client).fit(X, y)
    shares = search.history_.to_frame()["worker"].value_counts()
    assert len(shares) == 2 and shares.min() >= 3
    for _ in range(300):
        if not any(client.has_what().values()):
            break
        time.sleep(0.1)
    assert not any(client.has_what().values())
    assert client.status == "running"


@pytest.mark.parametrize("kind", ["cluster", "address"])
def test_a_cluster_or_an_address_serves_as_the_client(client, kind):
    target = client.cluster if kind == "cluster" else client.scheduler.address
    search = GridSearchCV(NotedSleeper(), {"level": [0, 9]}, cv=2, client=target).fit(X, y)
    assert all(worker.startswith("tcp://") for worker in search.history_.to_frame()["worker"])
    assert len(client.nthreads()) == 2


def test_the_active_client_is_used(client):
    with client.as_current():
        search = GridSearchCV(NotedSleeper(), {"level": [0, 9]}, cv=2).fit(X, y)
    assert all(worker.startswith("tcp://") for worker in search.history_.to_frame()["worker"])


def test_n_jobs_bounds_the_fits_at_once(tmp_path):
    from distributed import Client

    log = tmp_path / "log"
    options = {"n_workers": 1, "threads_per_worker": 5, "dashboard_address": "127.0.0.1:0"}
    with Client(host="127.0.0.1", **options, set_as_default=False) as wide:
        GridSearchCV(NotedSleeper(log, 0.1), {"level": range(5)}, cv=3, n_jobs=2, client=wide).fit(X, y)
    assert max(accumulate(1 if line.startswith("start") else -1 for line in notes(log))) == 2


SCRIPT = """
import os
import numpy as np
from sklearn.base import BaseEstimator
from parsearch import GridSearchCV

class Local(BaseEstimator):
    def __init__(self, shift=None):
        self.shift = shift
    def fit(self, X, y):
        self.process_ = os.getpid()
        return self

print("once")
{prelude}
before = dict(os.environ)
grid = {{"shift": [lambda value: value + 1, lambda value: value + 2]}}
search = GridSearchCV(Local(), grid, scoring=lambda model, X, y: model.shift(0))
search.fit(np.eye(10), np.arange(10))
assert search.best_score_ == 2 and type(search.best_estimator_) is Local
assert search.best_estimator_.process_ != os.getpid() and dict(os.environ) == before
"""
OPENMP = """
from sklearn.ensemble import HistGradientBoostingRegressor as Boosting
rows = np.random.rand(500, 3)
Boosting(max_iter=2).fit(rows, rows[:, 0])
GridSearchCV(Boosting(max_iter=2), {"max_depth": [1, 2]}, fit_timeout=60).fit(rows, rows[:, 0])
"""
THREAD = "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()"


@pytest.mark.parametrize("prelude", ["", OPENMP, THREAD], ids=["plain", "after OpenMP", "with a thread"])
def test_a_script_needs_no_guard_and_prints_nothing(tmp_path, prelude):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT.format(prelude=prelude))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "once\n", "")
