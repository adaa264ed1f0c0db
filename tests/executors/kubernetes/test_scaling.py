"""Growing and shrinking, on real Dask clusters in this process."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import dask
import httpx
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

from parsearch.executors.dask.autoscaling import MARKER, AutoscalerDemand, wanted_slots
from tests.executors.kubernetes.searches import (
    X,
    assert_local_scores,
    slow_search,
    wait_until,
    workers_used,
    y,
)

ROUTES = {"distributed.scheduler.http.routes": ["parsearch.executors.kubernetes.routes"]}


@contextmanager
def running(workers, threads):
    options = {"n_workers": workers, "threads_per_worker": threads, "dashboard_address": "127.0.0.1:0"}
    options |= {"processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    with (
        dask.config.set(ROUTES),
        LocalCluster(**options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield cluster, client


def operator_asks(cluster, route, **options):
    url = f"http://127.0.0.1:{cluster.scheduler.http_server.port}/api/v1/{route}"
    return httpx.request("POST" if options else "GET", url, trust_env=False, **options)


@given(tasks=st.integers(0, 10**6), seconds=st.floats(0, 1e9), slots=st.integers(0, 2000))
def test_slots_are_only_wanted_for_work_that_waits(tasks, seconds, slots):
    wanted = wanted_slots(tasks, seconds, slots)
    assert wanted == 0 or slots < wanted <= slots + tasks
    if seconds <= 10 * slots:
        assert wanted == 0
    elif tasks and seconds >= 10 * (slots + 1):
        assert wanted > slots


def test_the_operator_is_told_the_backlog_in_workers(monkeypatch):
    monkeypatch.setattr("parsearch.executors.dask.autoscaling._UPDATE_SECONDS", 0)
    with running(workers=1, threads=2) as (cluster, client):

        def target_becomes(workers):
            wait_until(lambda: operator_asks(cluster, "adaptive_target").json() == {"workers": workers}, 10)

        demand = AutoscalerDemand(client, max_slots=None)
        demand.show(tasks=500, seconds=200, slots=2)
        target_becomes(10)
        demand.show(tasks=300, seconds=120, slots=2)
        target_becomes(6)
        demand.clear()
        target_becomes(0)
        capped = AutoscalerDemand(client, max_slots=6)
        capped.show(tasks=500, seconds=200, slots=2)
        target_becomes(3)


def test_the_operator_is_told_to_remove_the_idle_worker_but_nothing_changes():
    with running(workers=2, threads=1) as (cluster, client):
        busy, idle = cluster.workers.values()
        done = threading.Event()
        busy.data["done"] = done
        future = client.submit(
            lambda: __import__("distributed").get_worker().data["done"].wait(30), workers=busy.address
        )
        wait_until(lambda: busy.state.executing, 10)
        assert [
            each["name"] for each in operator_asks(cluster, "retire_workers", json={"n": 1}).json().values()
        ] == [idle.name]
        assert operator_asks(cluster, "retire_workers", json={"n": 3}).status_code == 409
        assert operator_asks(cluster, "retire_workers", json={"workers": [busy.address]}).status_code == 400
        done.set()
        assert future.result()
        assert len(client.nthreads()) == 2


@pytest.mark.parametrize("first", [0, 1])
def test_an_adaptive_cluster_grows_under_a_search_of_short_fits(first, monkeypatch):
    monkeypatch.setattr("parsearch.executors.dask.autoscaling._WORTHWHILE_SECONDS", 0.5)
    with running(workers=first, threads=1) as (cluster, client):
        cluster.adapt(minimum=first, maximum=3, interval="100ms", wait_count=20)
        search = slow_search(0.1, 14, client=client).fit(X, y)
        assert len(workers_used(search)) == 3
        wait_until(lambda: not any(MARKER in str(key) for key in list(cluster.scheduler.tasks)), 10)
    assert_local_scores(search)


def test_a_late_worker_fills_all_its_threads():
    arrived = threading.Event()
    with running(workers=1, threads=1) as (cluster, client), ThreadPoolExecutor() as pool:
        fitting = pool.submit(slow_search(0.4, 6, client=client, on_result=lambda _: arrived.set()).fit, X, y)
        assert arrived.wait(60)
        cluster.new_spec["options"]["nthreads"] = 4
        cluster.scale(2)
        history = fitting.result().history_.to_frame()
        late = history[history["worker"].str.startswith(cluster.workers[1].address + "/")]
    at_once = [
        ((late["started"] <= moment) & (moment < late["finished"])).sum() for moment in late["started"]
    ]
    assert max(at_once) == 4
