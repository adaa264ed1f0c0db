"""Real processes to kill: a Dask cluster with no nannies, and callers. Each ends with its `Processes`."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

from benchmarks.common.harness import PROJECT

T = TypeVar("T")


def wait_for(condition: Callable[[], T], seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s in vain.")
        time.sleep(0.01)
    return found


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Processes:
    """Their output goes to ``output.txt`` in ``folder``."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.output = folder / "output.txt"
        self.address = ""
        self._started: list[psutil.Popen] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for process in self._started:
            self.kill(process)

    def python(self, *arguments: Any, **environment: str) -> psutil.Popen:
        with self.output.open("a") as output:
            process = psutil.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=PROJECT,
                env={**os.environ, "PYTHONPATH": str(PROJECT), **environment},
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self._started.append(process)
        return process

    def scheduler(self) -> psutil.Popen:
        """Later workers join this one."""
        file = self.folder / f"scheduler-{len(self._started)}.json"
        options = ["--host=127.0.0.1", "--port=0", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        process = self.python("-m", "distributed.cli.dask_scheduler", *options, "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("\n}"))
        self.address = json.loads(file.read_text())["address"]
        return process

    def worker(self, *extra: str) -> psutil.Popen:
        options = ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--dashboard-address=127.0.0.1:0"]
        options += ["--no-dashboard", f"--local-directory={self.folder}", *extra]
        return self.python("-m", "distributed.cli.dask_worker", self.address, *options)

    @staticmethod
    def kill(process: psutil.Popen) -> None:
        if process.poll() is None:
            process.kill()
        process.wait()
