import json
import socket

import pytest
from click.testing import CliRunner
from distributed import LocalCluster

from parsearch.cli.doctor import doctor
from parsearch.executors.dask.doctor import examine


def findings(*arguments):
    result = CliRunner().invoke(doctor, ["--json", *arguments], catch_exceptions=False)
    return result.exit_code, {
        each["check"]: (each["status"], each["detail"]) for each in json.loads(result.stdout)
    }


def test_a_healthy_cluster(client):
    code, found = findings(client.scheduler.address)
    assert code == 0
    assert found["scheduler"][0] == "warning" and "no TLS" in found["scheduler"][1]
    assert found["workers"] == ("ok", "2, with 2 slots in all")
    assert [found[check][0] for check in ("memory", "versions", "fit")] == ["ok"] * 3


def test_this_machine():
    result = CliRunner().invoke(doctor, [])
    assert result.exit_code == 0
    assert "searches run on this machine" in result.output and "scikit-learn's scores" in result.output


@pytest.mark.parametrize("scheme", ["tcp", "tls", "nonsense"])
def test_an_unreachable_scheduler(scheme):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        code, found = findings(f"{scheme}://127.0.0.1:{reserved.getsockname()[1]}", "--timeout=0.3")
    assert code == 1
    assert list(found) == ["scheduler"] and "cannot reach" in found["scheduler"][1]


def test_a_cluster_without_workers():
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        code, found = findings(cluster.scheduler_address, "--timeout=0.5")
    assert code == 1
    assert found["workers"] == ("failed", "none joined within 0.5 s")


def test_another_scikit_learn_on_the_workers(client, monkeypatch):
    monkeypatch.setattr("parsearch.executors.dask.doctor.versions", lambda: {"sklearn": "0.1"})
    code, found = findings(client.scheduler.address)
    assert code == 1
    assert (
        "sklearn is 0.1 here, but 1." in found["versions"][1]
        and "on 2 of the workers" in found["versions"][1]
    )


def test_a_fit_that_fails(client):
    *_, last = examine(client.scheduler.address, 5, lambda client: 1 / 0)
    assert (last.check, last.status) == ("fit", "failed")
    assert "ZeroDivisionError" in last.detail
