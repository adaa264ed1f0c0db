"""What every benchmark needs: fresh processes, a clock, stored results and tables.

A measurement is a module-level function that takes and returns JSON values. `run_fresh` calls it in a new
interpreter. Nothing heavy is imported here, because that interpreter imports this module too.
"""

import compileall
import hashlib
import json
import os
import pkgutil
import platform
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

PROJECT = Path(__file__).parents[2]
RESULTS = PROJECT / "benchmarks" / "results"

Record = dict[str, Any]
T = TypeVar("T")

_PACKAGES = ("scikit-learn", "numpy", "scipy", "pandas", "joblib", "dask", "distributed", "dask-ml")
_WATCH_INTERVAL = 0.02
_SECONDS_TO_EXIT = 3


class RunFailed(Exception):
    """A measurement raised or died. The message ends with its output."""


class OutOfTime(Exception):
    """A measurement reached the limit of its `Stopwatch`."""


class Stopwatch:
    """Adds up the time spent in `running`, and ends the process when that reaches `limit` seconds."""

    def __init__(self, limit: float | None = None) -> None:
        self.limit = limit
        self.seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        if self.limit is not None:
            # With no handler the kernel ends the process, even while a fit holds the GIL.
            signal.setitimer(signal.ITIMER_REAL, max(self.limit - self.seconds, 1e-6))
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds += time.perf_counter() - start
            signal.setitimer(signal.ITIMER_REAL, 0)


def run_fresh(function: str, *, watch: Callable[[int], None] | None = None, **arguments: Any) -> Record:
    """Call `function`, named as ``"module:name"``, in a new interpreter, and return its result.

    `watch` is called with the process id many times a second until the process ends.
    """
    with tempfile.TemporaryDirectory() as folder:
        result, output = Path(folder, "result.json"), Path(folder, "output.txt")
        command = [
            sys.executable,
            "-m",
            "benchmarks.common.harness",
            function,
            json.dumps(arguments),
            str(result),
        ]
        with output.open("w") as stream:
            process = subprocess.Popen(
                command, cwd=PROJECT, stdout=stream, stderr=stream, start_new_session=True
            )
        try:
            while watch and process.poll() is None:
                watch(process.pid)
                time.sleep(_WATCH_INTERVAL)
            process.wait()
        finally:
            _end_group(process)
        if process.returncode == -signal.SIGALRM:
            raise OutOfTime(function)
        if process.returncode:
            ending = output.read_text(errors="replace")[-4000:]
            raise RunFailed(f"{function}({arguments}) ended with status {process.returncode}:\n{ending}")
        return json.loads(result.read_text())


def _end_group(process: subprocess.Popen[bytes]) -> None:
    """End the workers that a run left behind, which would slow the next one."""
    with suppress(ProcessLookupError):
        # Resource trackers outlive this signal for long enough to remove their shared memory.
        os.killpg(process.pid, signal.SIGTERM)
        deadline = time.monotonic() + _SECONDS_TO_EXIT
        while time.monotonic() < deadline:
            process.poll()
            os.killpg(process.pid, 0)
            time.sleep(_WATCH_INTERVAL)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@cache
def compile_bytecode() -> None:
    """Compile the environment and the project. Without bytecode, imports take three times as long."""
    for folder in (sysconfig.get_path("purelib"), PROJECT / "parsearch", PROJECT / "benchmarks"):
        compileall.compile_dir(folder, quiet=2)


def cores() -> int:
    """The cores that this process may use."""
    from joblib import cpu_count

    return cpu_count()


@cache
def environment() -> Record:
    """The hardware and the versions that a result depends on."""
    import psutil

    processor = platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if line.startswith("model name")).partition(": ")[2]
    versions = {"Python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    memory = round(psutil.virtual_memory().total / 2**30)
    return {"hardware": f"{cores()} cores of {processor}, {memory} GiB, {platform.system()}", **versions}


def describe_environment() -> str:
    """The environment as a sentence to put under a table."""
    versions = ", ".join(f"{name} {value}" for name, value in environment().items() if name != "hardware")
    return f"{environment()['hardware']}. {versions}."


def digest(*texts: str) -> str:
    """A short name for the content of `texts`."""
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:12]


def parsearch_revision() -> str:
    """A name that changes whenever parsearch's source does, committed or not."""
    return digest(*(path.read_text() for path in sorted((PROJECT / "parsearch").rglob("*.py"))))


class ResultLog:
    """One benchmark's results, a JSON line each, so that an interrupted run can resume."""

    def __init__(self, name: str, folder: Path = RESULTS) -> None:
        self.path = folder / f"{name}.jsonl"
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        self._records: list[Record] = [json.loads(line) for line in lines]

    def append(self, **fields: Any) -> None:
        record = {"environment": environment(), "time": time.time(), **fields}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            file.write(json.dumps(record) + "\n")
        self._records.append(record)

    def matching(self, **fields: Any) -> list[Record]:
        """The records from this environment that have these fields, oldest first."""
        wanted = {"environment": environment(), **fields}
        return [row for row in self._records if all(row.get(name) == wanted[name] for name in wanted)]


def alternate(contenders: Sequence[T], repeats: int) -> Iterator[tuple[int, T]]:
    """Yield each round's number with each contender, in an order that turns, so that drift favours none."""
    for repeat in range(repeats):
        for position in range(len(contenders)):
            yield repeat, contenders[(position + repeat) % len(contenders)]


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose first column is aligned left and whose others are aligned right."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


if __name__ == "__main__":
    _, function_name, keywords, destination = sys.argv
    Path(destination).write_text(json.dumps(pkgutil.resolve_name(function_name)(**json.loads(keywords))))
