import subprocess
import sys
from importlib.util import find_spec

import pytest
import threadpoolctl
from hypothesis import HealthCheck, settings

from parsearch.sharing.compiled import cache

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _single_threaded():
    """Tests run side by side, where the spinning threads of OpenMP and BLAS slow each other greatly."""
    with threadpoolctl.threadpool_limits(1):
        yield


@pytest.fixture(scope="session", autouse=True)
def _compiled_tree_builder():
    """Otherwise some test would start the compiler, and the others' builder would depend on timing."""
    if find_spec("numba") and not cache.installed():
        subprocess.run([sys.executable, "-m", "parsearch.sharing.compiled"], check=True)
    cache.KERNEL.get(seconds=60)


@pytest.fixture(scope="session")
def client():
    """A user's own cluster, with two worker processes."""
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["inline", "default", "client"])
def where(request):
    """The keywords for each place that a search can run."""
    if request.param == "client":
        return {"client": request.getfixturevalue("client")}
    return {"n_jobs": 1} if request.param == "inline" else {}
