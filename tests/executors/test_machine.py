"""What the machine's own files say of its cores and memory."""

import pytest

from parsearch.executors import machine


@pytest.mark.parametrize(("running", "wanted", "given"), [(1, 4, 4), (1, 20, 8), (6, 4, 3), (30, 4, 1)])
def test_extra_threads_get_only_free_cores(monkeypatch, tmp_path, running, wanted, given):
    (tmp_path / "loadavg").write_text(f"0.10 0.20 0.30 {running}/300 1234\n")
    monkeypatch.setattr(machine, "_LOAD", tmp_path / "loadavg")
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    assert machine.free_cores(wanted) == given


def test_the_lowest_limit_of_the_container_counts(monkeypatch, tmp_path):
    for name, limit in {"max": "max", "high": 2**20, "low": 0}.items():
        (tmp_path / f"memory.{name}").write_text(f"{limit}\n")
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    assert machine.memory_bytes.__wrapped__() == 2**20
