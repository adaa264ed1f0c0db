"""Signals to the caller, which is a script with no ``__main__`` guard."""

import os
import pickle
import signal
from pathlib import Path

import psutil
import pytest

from benchmarks.chaos import run as chaos
from benchmarks.common.processes import is_alive, wait_for
from parsearch import read_journal
from tests.executors.faults.doubles import (
    Troubled,
    X,
    assert_partly_undisturbed,
    assert_undisturbed,
    troubled,
    unfitted,
    y,
)

SCRIPT = """
import pickle, sys, threading
from tests.executors.faults.doubles import Troubled, X, unfitted, y

folder, trouble, journal, threaded = sys.argv[1:]
if threaded:  # Children are then started afresh, and not forked from this process.
    threading.Thread(target=threading.Event().wait, daemon=True).start()
search = unfitted(Troubled(trouble=trouble, at=5), journal=journal or None, n_jobs=2)
try:
    search.set_params(on_result=lambda result: open(f"{folder}/result", "w").close()).fit(X, y)
except KeyboardInterrupt:
    with open(f"{folder}/search", "wb") as file:
        pickle.dump(search, file)
    raise
"""


def start(processes, faults, trouble, journal="", threaded=""):
    script, temporary = processes.folder / "script.py", processes.folder / "temporary"
    script.write_text(SCRIPT)
    temporary.mkdir()
    caller = processes.python(script, processes.folder, trouble, journal, threaded, TMPDIR=str(temporary))
    wait_for(lambda: troubled(faults) and (processes.folder / "result").exists())
    return caller


def test_ctrl_c_raises_and_keeps_the_finished_results(processes, faults):
    caller = start(processes, faults, "hang")
    family = caller.children(recursive=True)
    os.killpg(caller.pid, signal.SIGINT)  # As a terminal does.
    assert caller.wait(30) == -signal.SIGINT
    assert processes.output.read_text().endswith("\nKeyboardInterrupt\n")
    assert_partly_undisturbed(pickle.loads((processes.folder / "search").read_bytes()))
    assert not any(map(is_alive, family))


@pytest.mark.parametrize("threaded", ["", "threaded"])
def test_nothing_outlives_a_killed_caller_and_the_journal_resumes(processes, faults, threaded):
    journal = processes.folder / "journal"
    caller = start(processes, faults, "linger", journal, threaded)
    wait_for(psutil.Process(troubled(faults)[0]).children)
    family = [caller, *caller.children(recursive=True)]
    maps = "".join(Path(f"/proc/{process.pid}/maps").read_text() for process in family)
    assert not [line for line in maps.splitlines() if "/dev/shm/" in line and "(deleted)" not in line]
    # Nobody else can reach a cluster that has no port and no socket file.
    sockets = [each for process in family for each in process.net_connections("all")]
    assert not [each for each in sockets if each.laddr]
    with pytest.raises(RuntimeError, match=rf"Another process \({caller.pid} on"):
        unfitted(Troubled(), journal=journal).fit(X, y)
    stored = len(read_journal(journal))

    processes.kill(caller)
    wait_for(lambda: not any(map(is_alive, family)), 10)
    assert not list((processes.folder / "temporary").iterdir())
    faults.rename(processes.folder / "off")
    search = unfitted(Troubled(trouble="linger", at=5), journal=journal).fit(X, y)
    assert search.work_.resumed >= stored > 0
    assert_undisturbed(search)


def test_a_short_chaos_run():
    tally = chaos.run(0, ["child", "worker", "caller", "child"])
    assert tally.kills.total() == 4
    assert tally.passed, tally
