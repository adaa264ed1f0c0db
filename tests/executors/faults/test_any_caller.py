"""Searches from any kind of process or thread, which they leave as they found it."""

import os
import signal
import subprocess
import sys
import threading
import warnings
from textwrap import dedent

import pytest

from parsearch.core.ignoring import ignore_warnings
from parsearch.search.run import SearchRun
from tests.executors.faults.doubles import Troubled, X, unfitted, y


def output(tmp_path, code):
    script = tmp_path / "script.py"
    script.write_text(dedent(code))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_the_default_cluster_looks_up_no_route(tmp_path):
    code = """
        import socket
        import distributed.utils

        calls = []

        def refuse(*arguments, **options):
            calls.append(arguments)
            raise OSError("blocked")

        distributed.utils._get_ip = socket.socket.connect = socket.socket.connect_ex = refuse
        from parsearch.executors.dask.local import local_client

        print(local_client().submit(abs, -1).result(), calls)
        try:
            distributed.utils.get_ip("127.0.0.1")
        except OSError:
            print(len(calls))
    """
    assert output(tmp_path, code) == ["1 []", "1"]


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
