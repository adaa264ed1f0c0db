import shutil

import pytest

from benchmarks.common.processes import Processes


@pytest.fixture(scope="module")
def switch(tmp_path_factory):
    """Workers learn of it once, as they start, so it is one folder for a whole module."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("faults") / "on"
        patch.setenv("FAULTS", str(folder))
        yield folder


@pytest.fixture(autouse=True)
def faults(switch):
    """Troubles happen while this folder exists."""
    switch.mkdir()
    yield switch
    shutil.rmtree(switch, ignore_errors=True)


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as started:
        yield started
