"""The real coordinator on many simulated workers."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

from benchmarks.simulated import run as simulated
from parsearch.planning.job import Job


class MadeUpTimes:
    job = Job(DummyClassifier(), np.zeros((10, 1)), np.zeros(10))

    def __init__(self, candidates, mean):
        self.seconds = mean * np.random.default_rng(0).lognormal(-0.125, 0.5, candidates)
        self.settings = [{"random_state": seed} for seed in range(candidates)]

    def unit(self, group, has_prefix):
        return sum(self.seconds[candidate.index] for candidate in group.candidates)


@pytest.fixture(autouse=True)
def only_simulated_time(monkeypatch):
    monkeypatch.setattr(simulated, "process_time", lambda: 0.0)


@pytest.mark.parametrize(("workers", "mean"), [(64, 1), (1000, 30)])
def test_a_wide_cluster_is_kept_busy(workers, mean):
    times = MadeUpTimes(5 * workers, mean)
    cluster = simulated.simulate(times, times.settings, workers, share=False)
    assert cluster.work == pytest.approx(5 * times.seconds.sum())
    assert cluster.work / (workers * cluster.now()) > 0.9


def test_tiny_fits_are_batched_however_wide_the_cluster():
    times = MadeUpTimes(1000, 0.005)
    assert simulated.simulate(times, times.settings, 1000, share=False).tasks < 500
