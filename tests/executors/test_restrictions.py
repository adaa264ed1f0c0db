"""``dask.annotate`` on a cluster whose workers differ."""

from itertools import accumulate
from types import SimpleNamespace

import dask
import pytest
from distributed import Client, Scheduler, SpecCluster, Worker
from sklearn.datasets import make_regression
from sklearn.pipeline import Pipeline

from parsearch import GridSearchCV
from tests.doubles import NotedScaler, NotedSleeper, notes

X, y = make_regression(60, 4, random_state=0)
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
RESOURCES = {"cpu": {}, "gpu": {"GPU": 1}, "spare": {"GPU": 1}}


@pytest.fixture
def mixed():
    workers = {
        name: {"cls": Worker, "options": {**LOOPBACK, "nthreads": 3, "resources": held, "memory_limit": 0}}
        for name, held in RESOURCES.items()
    }
    scheduler = {"cls": Scheduler, "options": {**LOOPBACK, "dashboard": False}}
    with (
        SpecCluster(scheduler=scheduler, workers=workers) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def search_on(client, log, **options):
    pipeline = Pipeline([("scale", NotedScaler(log.with_suffix(".steps"))), ("m", NotedSleeper(log, 0.05))])
    return GridSearchCV(pipeline, {"m__level": range(4)}, cv=3, client=client, **options).fit(X, y)


def workers_of(search, client):
    names = {worker.address: name for name, worker in client.cluster.workers.items()}
    return {names[each.rpartition("/")[0]] for each in search.history_.to_frame()["worker"]}


@pytest.mark.parametrize(
    ("annotations", "allowed", "at_once"),
    [
        ({"resources": {"GPU": 1}}, {"gpu", "spare"}, 2),
        ({"resources": {"GPU": 1}, "workers": "cpu", "allow_other_workers": True}, {"gpu", "spare"}, 2),
        ({"resources": {"GPU": 1}, "workers": ["cpu", "gpu"]}, {"gpu"}, 1),
        ({"workers": "cpu"}, {"cpu"}, 3),
    ],
)
def test_fits_run_only_where_they_may(mixed, tmp_path, annotations, allowed, at_once):
    with dask.annotate(**annotations):
        search = search_on(mixed, tmp_path / "log")
    assert workers_of(search, mixed) == allowed
    assert (
        max(accumulate(1 if line.startswith("start") else -1 for line in notes(tmp_path / "log"))) <= at_once
    )


def test_the_fits_of_a_lost_worker_go_to_another_that_is_allowed(mixed, tmp_path):
    def close(result):
        mixed.sync(mixed.cluster.workers["spare"].close, executor_wait=False)

    names = {worker.address: name for name, worker in mixed.cluster.workers.items()}
    with dask.annotate(resources={"GPU": 1}):
        history = search_on(mixed, tmp_path / "log", on_result=close).history_.to_frame()
    assert len(history) == 12 and history["error"].isna().all()
    assert "cpu" not in {names[each.rpartition("/")[0]] for each in history["worker"]}


def test_without_a_cluster_annotations_are_ignored(monkeypatch, tmp_path):
    monkeypatch.setattr("parsearch.executors.local._SECONDS_BEFORE_DASK", 0)
    with dask.annotate(resources={"GPU": 1}):
        assert len(search_on(None, tmp_path / "log").history_) == 12


def test_whatever_a_client_accepts_serves_as_a_cluster(mixed, tmp_path):
    class Foreign(SimpleNamespace):
        def __await__(self):
            yield from ()

    foreign = Foreign(scheduler_address=mixed.scheduler.address, status="running")
    assert workers_of(search_on(foreign, tmp_path / "log"), mixed) <= set(RESOURCES)
    with pytest.raises(TypeError, match="client must be"):
        search_on(3, tmp_path / "log")
