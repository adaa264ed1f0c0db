"""Time in which a fit cannot run does not count towards ``fit_timeout``."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from time import monotonic, sleep

import numpy as np
import psutil
import pytest
from sklearn.dummy import DummyRegressor

from benchmarks.common.processes import wait_for
from parsearch import cross_val_score
from parsearch.executors.isolation.stopwatch import Stopwatch


def test_a_fit_that_is_paused_for_longer_than_its_timeout_is_scored(tmp_path):
    def scorer(model, X, y):
        (tmp_path / str(os.getpid())).touch()
        os.kill(os.getpid(), signal.SIGSTOP)
        return 1.0

    def resume():
        wait_for(lambda: list(tmp_path.iterdir()))
        fit = psutil.Process(int(next(tmp_path.iterdir()).name))
        wait_for(lambda: fit.status() == psutil.STATUS_STOPPED)
        sleep(1.5)
        fit.resume()

    data, split = (np.zeros((4, 1)), np.zeros(4)), [([0, 1], [2, 3])]
    with ThreadPoolExecutor() as threads:
        threads.submit(resume)
        assert cross_val_score(DummyRegressor(), *data, cv=split, scoring=scorer, fit_timeout=1) == [1.0]


def test_an_hour_of_sleep_is_not_counted_and_running_time_is():
    watch, began = Stopwatch(), monotonic()
    woken = watch.read(began, began + 3600, paused=False)
    assert woken < 0.5
    for step in range(1, 101):
        seconds = watch.read(began, began + 3600 + step / 20, paused=False)
    assert seconds == pytest.approx(woken + 5)
    assert watch.read(began + 3605.01, began + 3605.05, paused=False) == pytest.approx(0.04)
