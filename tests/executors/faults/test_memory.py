"""What the memory guard counts, and what a large model takes on its way to the caller."""

import os
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager, suppress

import numpy as np
import psutil
from numpy.testing import assert_array_equal
from sklearn import model_selection
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.common.processes import wait_for
from parsearch import GridSearchCV
from parsearch.executors.isolation import returns
from parsearch.executors.isolation.memory_guard import MemoryGuard

MIB = 2**20
FAMILY = """
import os, sys
held = b"x" * 50 * 2**20
for _ in range(5):
    if not os.fork():
        held = held if sys.argv[1] == "shared" else b"y" * len(held)
        break
os.write(1, b"!")
sys.stdin.read()
"""


@contextmanager
def family(pages):
    """A process with five subprocesses, which each see 50 MiB."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", FAMILY, pages], **options) as leader:
        assert leader.stdout.read(6) == b"!" * 6
        yield leader.pid


def test_the_guard_counts_subprocesses_and_shared_pages_once():
    for pages, stopped in (("shared", False), ("own", True)):
        with family(pages) as child:
            limit = int((psutil.Process().memory_full_info().pss + 200 * MIB) / 0.9)
            assert bool(MemoryGuard().excess(child, {child}, limit, cores=100)) == stopped


def deep_forest(trees):
    random = np.random.RandomState(0)
    return ExtraTreesClassifier(trees, random_state=0), random.randn(4000, 3), random.randint(50, size=4000)


def test_a_forest_is_loaded_one_tree_at_a_time(monkeypatch):
    monkeypatch.setattr(returns, "_MAX_BYTES_IN_MEMORY", MIB)
    forest, X, y = deep_forest(10)
    parts = returns.dump_returned(forest.fit(X, y))
    size = os.fstat(parts[1].fileno()).st_size
    tracemalloc.start()  # It sees the pickled arrays, and not the trees' own copies.
    loaded = returns.load_returned(parts)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < size / 3
    assert_array_equal(loaded.predict_proba(X[:50] + 0.1), forest.predict_proba(X[:50] + 0.1))


def test_no_child_keeps_the_refitted_model():
    def held():
        with suppress(psutil.Error):
            return sum(each.memory_full_info().uss for each in psutil.Process().children(recursive=True))
        return held()

    forest, X, y = deep_forest(60)
    search = GridSearchCV(forest, {"n_estimators": [1]}, cv=[(np.arange(100), np.arange(100, 200))])
    search.fit(X, y)
    before = held()
    model = search.set_params(param_grid={"n_estimators": [60]}).fit(X, y).best_estimator_
    size = sum(tree.tree_.value.nbytes for tree in model)
    assert size > 100 * MIB
    wait_for(lambda: held() < before + size / 2, 20)


def test_shared_neighbours_need_no_memory_for_each_output_of_each_neighbour():
    random = np.random.RandomState(0)
    X, y = random.randint(30, size=(2000, 2)), random.randint(2, size=(2000, 100))
    options = {"cv": 2, "scoring": "f1_micro", "refit": False, "n_jobs": 1}
    arguments = KNeighborsClassifier(), {"n_neighbors": [5, 100]}
    expected = model_selection.GridSearchCV(*arguments, **options).fit(X, y)
    tracemalloc.start()
    search = GridSearchCV(*arguments, **options).fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert search.work_.shared and peak < 1000 * 100 * 100 * y.itemsize / 2
    assert_array_equal(search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
