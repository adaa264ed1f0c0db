"""Large data on a LocalCluster, whose workers map the caller's copy."""

import os
import signal
import sys

import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn import model_selection
from sklearn.linear_model import SGDRegressor

from parsearch import GridSearchCV
from parsearch.executors.dask.shared_memory import SharedArray, to_scatter
from parsearch.executors.isolation import blobs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Other systems send the data.")


def test_workers_hold_no_copy_and_their_successors_find_the_data():
    X = np.random.default_rng(0).random((20_000, 100))
    y = X[:, 0] - X[:, 1]
    arguments = (SGDRegressor(max_iter=3, tol=None, random_state=0), {"alpha": np.logspace(-5, 0, 8)})
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    held = []
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):

        def kill_the_workers_once(result):
            if not held:
                held.append(sum(client.nbytes().values()))
                for pid in client.run(os.getpid).values():
                    os.kill(pid, signal.SIGKILL)

        search = GridSearchCV(*arguments, client=client, on_result=kill_the_workers_once).fit(X, y)
    expected = model_selection.GridSearchCV(*arguments).fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected, rtol=1e-9)
    assert 0 < held[0] < X.nbytes / 10


def test_a_cluster_that_may_be_elsewhere_is_sent_the_data(client):
    array = blobs.as_array(blobs.write(np.zeros(2**21)))
    assert isinstance(to_scatter(client, array), SharedArray)
    with Client(client.scheduler.address, set_as_default=False) as by_address:
        assert to_scatter(by_address, array) is array


def test_another_file_under_the_same_number_is_not_taken_for_the_data(client):
    array, other = (blobs.as_array(blobs.write(np.full(2**21, value))) for value in (0, 1))
    nearby = to_scatter(client, array)
    os.dup2(blobs.descriptor_of(other), blobs.descriptor_of(array))
    with pytest.raises(FileNotFoundError, match="no longer holds"):
        _ = nearby.array
