"""Searches from any kind of process or thread, which they leave as they found it."""

import os
import signal
import subprocess
import sys
import threading
import warnings
from textwrap import dedent

import pytest
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

from parsearch import cross_val_score
from parsearch.core.ignoring import ignore_warnings
from parsearch.search.run import SearchRun
from tests.executors.faults.doubles import Troubled, X, unfitted, y


def output(tmp_path, code):
    script = tmp_path / "script.py"
    script.write_text(dedent(code))
    done = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", script],
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_the_default_cluster_looks_up_no_route_and_keeps_no_port(tmp_path):
    code = """
        import socket
        import distributed.utils, psutil

        calls = []

        def refuse(*arguments, **options):
            calls.append(arguments)
            raise OSError("blocked")

        distributed.utils._get_ip = socket.socket.connect = socket.socket.connect_ex = refuse
        from parsearch.executors.dask.local_cluster import local_client

        print(local_client().submit(abs, -1).result(), calls)
        print([each for each in psutil.Process().net_connections("all") if each.laddr])
        try:
            distributed.utils.get_ip("127.0.0.1")
        except OSError:
            print(len(calls))
    """
    assert output(tmp_path, code) == ["1 []", "[]", "1"]


@pytest.mark.filterwarnings("error")
def test_ignoring_warnings_affects_no_other_thread_and_nothing_afterwards():
    entered, leave = threading.Event(), threading.Event()

    def ignore():
        with ignore_warnings():
            warnings.warn("ignored", stacklevel=1)
            entered.set()
            leave.wait()

    thread = threading.Thread(target=ignore, daemon=True)
    before = list(warnings.filters)
    thread.start()
    assert entered.wait(60)
    with warnings.catch_warnings():  # As scikit-learn does. It restores the filters of this moment.
        with pytest.raises(UserWarning):
            warnings.warn("meanwhile", stacklevel=1)
        leave.set()
        thread.join()
    assert warnings.filters == before


def test_a_second_ctrl_c_leaves_the_results(monkeypatch):
    def interrupt(result=None):
        os.kill(os.getpid(), signal.SIGINT)

    stop, seen = SearchRun.stop, []
    monkeypatch.setattr(SearchRun, "stop", lambda run: interrupt() or stop(run))
    search = unfitted(
        Troubled(), n_jobs=1, on_result=lambda _: seen.append(1) or len(seen) < 17 or interrupt()
    )
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            search.fit(X, y)
    finally:
        assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert len(search.history_) >= 17 and "params" in search.cv_results_


SEARCH = """
        import asyncio, multiprocessing, sys, threading
        from sklearn.datasets import load_iris
        from sklearn.naive_bayes import GaussianNB
        import parsearch, parsearch.executors.local

        parsearch.executors.local._SECONDS_BEFORE_DASK = 0

        def search(_=None, **options):
            X, y = load_iris(return_X_y=True)
            return parsearch.cross_val_score(GaussianNB(), X, y, **options).mean().round(3)
"""


def test_a_search_runs_in_asyncio_in_pools_and_after_the_main_thread(tmp_path):
    code = """
        async def in_a_loop():
            return search()

        def outlive():
            ending.set()
            print(search(on_result=lambda result: threading.main_thread().join()), search())

        if __name__ == "__main__":
            print(asyncio.run(in_a_loop()), "distributed" in sys.modules, flush=True)
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.map(search, [0]), flush=True)
            ending = threading.Event()
            threading.Thread(target=outlive).start()
            ending.wait()
    """
    assert output(tmp_path, SEARCH + code) == ["0.953 True", "0.953", "0.953", "0.953 0.953"]


def test_a_forked_process_uses_the_cluster_of_its_parents_client(tmp_path, client):
    code = f"""
        from distributed import Client

        with Client({client.scheduler.address!r}), multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map(search, [0]))
    """
    assert output(tmp_path, SEARCH + code) == ["0.953"]


def test_a_search_changes_nothing_global_and_a_short_one_does_not_wait_for_dask(tmp_path):
    code = """
        import gc, logging, os, random, signal, warnings

        def state():
            return {
                "filters": list(warnings.filters),
                "environment": dict(os.environ),
                "path": list(sys.path),
                "logging": (logging.root.level, list(logging.root.handlers), logging.root.manager.disable),
                "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), list(gc.callbacks)),
                "signals": [signal.getsignal(number) for number in signal.Signals],
                "recursion": sys.getrecursionlimit(),
                "hooks": (sys.excepthook, threading.excepthook),
                "random": random.getstate(),
                "start method": multiprocessing.get_start_method(allow_none=True),
            }

        parsearch.cross_val_score
        before = state()
        for seconds in (2, 0):
            parsearch.executors.local._SECONDS_BEFORE_DASK = seconds
            search()
            changed = [name for name, now in state().items() if now != before[name]]
            print("distributed" in sys.modules, changed)
    """
    assert output(tmp_path, SEARCH + code) == ["False []", "True []"]


def test_a_timeout_works_inside_a_dask_task(client):
    data = load_iris(return_X_y=True)

    def search():
        return cross_val_score(GaussianNB(), *data, fit_timeout=60)

    expected = model_selection.cross_val_score(GaussianNB(), *data)
    assert list(client.submit(search).result()) == list(expected)


def test_a_library_that_loads_with_the_estimator_gets_the_thread_limit(tmp_path):
    pytest.importorskip("lightgbm")
    code = """
        import os, threadpoolctl
        from lightgbm import LGBMClassifier

        def threads(model, X, y):
            return max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())

        os.environ.pop("OMP_NUM_THREADS", None)
        threading.Thread(target=threading.Event().wait, daemon=True).start()  # As in a notebook.
        model = LGBMClassifier(n_estimators=1, verbose=-1)
        print(parsearch.cross_val_score(model, *load_iris(return_X_y=True), scoring=threads).max())
    """
    assert output(tmp_path, SEARCH + code) == ["1"]
