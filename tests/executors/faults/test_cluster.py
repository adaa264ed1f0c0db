"""Faults on a user's cluster, whose workers are processes with no nanny."""

import logging
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import Client
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from benchmarks.common.processes import Processes, is_alive, wait_for
from parsearch import GridSearchCV
from tests.executors.faults.doubles import (
    FOLDS,
    Troubled,
    TroubledStep,
    X,
    assert_partly_undisturbed,
    assert_undisturbed,
    errors,
    scores,
    troubled,
    unfitted,
    y,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")


class Cluster:
    def __init__(self, processes):
        self.processes, self.workers = processes, []
        self.scheduler = processes.scheduler()
        self.client = Client(processes.address, set_as_default=False)

    def fill(self, size=2):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        self.workers += [
            self.processes.worker("--memory-limit=700MB") for _ in range(size - len(self.workers))
        ]

    def kill_workers(self):
        for worker in self.workers:
            self.processes.kill(worker)


@pytest.fixture(scope="module")
def standing(switch, tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("cluster")) as processes:
        cluster = Cluster(processes)
        with cluster.client:
            yield cluster


@pytest.fixture
def cluster(standing):
    standing.fill()
    wait_for(lambda: len(standing.client.nthreads()) == 2)
    return standing


def after(count, action):
    """An ``on_result`` that acts once."""
    seen = []
    return lambda result: (seen.append(result), len(seen) == count and action())


@pytest.mark.parametrize(
    ("trouble", "reason"), [("segfault", "signal 11"), ("hang", "fit_timeout"), ("hog", "memory")]
)
def test_a_dying_fit_spares_the_workers(cluster, trouble, reason):
    workers = cluster.client.nthreads()
    timeout = 0.7 if trouble == "hang" else None
    search = unfitted(Troubled(trouble=trouble, at=5), client=cluster.client, fit_timeout=timeout)
    assert_undisturbed(search.fit(X, y), but=[4])
    assert [reason in error for error in errors(search)] == [True] * FOLDS
    assert cluster.client.nthreads() == workers


def test_ctrl_c_stops_the_fits_and_leaves_nothing_on_the_cluster(cluster, faults):
    def interrupt(result):
        if troubled(faults):
            raise KeyboardInterrupt

    search = unfitted(Troubled(trouble="hang", at=2), {"depth": range(1, 200)}, client=cluster.client)
    with pytest.raises(KeyboardInterrupt):
        search.set_params(on_result=interrupt).fit(X, y)
    assert_partly_undisturbed(search)
    wait_for(lambda: not any(map(psutil.pid_exists, troubled(faults))), 10)
    wait_for(
        lambda: not cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)), 10
    )


def test_two_searches_never_mix(cluster):
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": range(1, 9)}, cv=FOLDS)
    targets = [y, y[::-1]]
    with ThreadPoolExecutor() as threads:
        found = threads.map(
            lambda y: clone(search).set_params(client=cluster.processes.address).fit(X, y), targets
        )
    for each, target in zip(found, targets, strict=True):
        assert_array_equal(scores(each), scores(search.set_params(n_jobs=1).fit(X, target)))


def test_a_missing_module_is_named_and_kills_nothing(cluster, monkeypatch):
    module = types.ModuleType("only_on_the_caller")
    module.Model = type("Model", (Troubled,), {"__module__": module.__name__})
    monkeypatch.setitem(sys.modules, module.__name__, module)
    workers = cluster.client.nthreads()
    with pytest.raises(ModuleNotFoundError, match="cannot import 'only_on_the_caller'"):
        unfitted(module.Model(), client=cluster.client).fit(X, y)
    assert cluster.client.nthreads() == workers


@pytest.mark.parametrize(
    ("preload", "message"),
    [
        ("import sklearn; sklearn.__version__ = '0.24'", r"has sklearn 0\.24 where the caller has"),
        ("import sys; sys.modules['parsearch'] = None", "cannot import parsearch"),
    ],
)
def test_an_unfit_late_joiner_is_named(cluster, preload, message):
    late = []
    join = after(1, lambda: late.append(cluster.processes.worker("--preload", preload)))
    search = unfitted(
        Troubled(trouble="slow"), {"depth": range(1, 400)}, client=cluster.client, on_result=join
    )
    try:
        with pytest.raises(RuntimeError, match=message):
            search.fit(X, y)
    finally:
        cluster.processes.kill(*late)
    assert len(search.history_) > 0


def test_all_workers_die_with_the_data_and_a_shared_step(cluster, caplog):
    class Refill(logging.Handler):
        def emit(self, record):
            cluster.fill()

    def massacre():
        children.extend(child for worker in cluster.workers for child in worker.children(recursive=True))
        cluster.kill_workers()

    children, logger, handler = [], logging.getLogger("parsearch"), Refill()
    pipeline = Pipeline([("step", TroubledStep(seconds=0.3)), ("model", Troubled(trouble="slow"))])
    search = unfitted(
        pipeline, {"model__depth": range(1, 9)}, client=cluster.client, on_result=after(3, massacre)
    )
    logger.addHandler(handler)
    try:
        assert_undisturbed(search.fit(X, y))
    finally:
        logger.removeHandler(handler)
    assert "Waiting for workers" in caplog.text
    assert children
    assert not any(map(is_alive, children))


def test_a_fit_that_takes_its_worker_down_costs_one_result(cluster, faults):
    def refill():
        while not done.wait(0.05):
            cluster.fill()

    def scorer(model, X_test, y_test):
        if model.depth == 5 and (X_test[0] == first_row).all():
            from tests.executors.faults.doubles import misbehave

            misbehave("kill worker")
        return model.score(X_test, y_test)

    done, first_row = threading.Event(), X[0]
    search = unfitted(Troubled(), client=cluster.client, scoring=scorer)
    with ThreadPoolExecutor() as threads:
        threads.submit(refill)
        try:
            search.fit(X, y)
        finally:
            done.set()
    assert errors(search) == ["Each worker that was given this fit died."]
    assert_partly_undisturbed(search)


def test_a_dead_scheduler_is_named_and_the_journal_resumes(cluster, tmp_path):
    """Last, since it ends the module's cluster."""
    estimator, journal = Troubled(trouble="slow"), tmp_path / "journal"
    kill = after(4, cluster.scheduler.kill)
    search = unfitted(estimator, client=cluster.processes.address, journal=journal, on_result=kill)
    with pytest.raises(ConnectionError, match="Lost the connection to the Dask scheduler"):
        search.fit(X, y)
    assert_partly_undisturbed(search)
    resumed = unfitted(estimator, journal=journal).fit(X, y)
    assert resumed.work_.resumed == len(search.history_)
    assert_undisturbed(resumed)
