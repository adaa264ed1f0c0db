"""Measure what a search costs in memory.

``many`` runs 100,000 evaluations of an estimator that does nothing, and reports the caller's memory and the
time per result for each tenth of them. ``large`` searches over a 1 GB array, and reports the peak memory of
all processes together beside scikit-learn's with ``n_jobs=-1``. It needs Linux. Run nothing else meanwhile.
"""

import argparse
import pickle
import sys
import time
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil
from sklearn.base import BaseEstimator
from sklearn.linear_model import SGDRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import harness
from benchmarks.common.harness import Record
from benchmarks.common.resuming import once
from benchmarks.speed.timed_search import LIBRARIES
from benchmarks.speed.workloads import FOLDS, Search

_MEGABYTE = 1e6
_COLUMNS = 100
_ALLOWED_EXCESS = 1.25


class Trivial(BaseEstimator):
    """Costs nothing to fit, and offers nothing to share."""

    def __init__(self, value: int = 0) -> None:
        self.value = value

    def fit(self, X: Any, y: Any) -> Self:
        self.value_ = self.value
        return self

    def score(self, X: Any, y: Any) -> float:
        return float(self.value_)


def measure_many(evaluations: int) -> Record:
    """Note the time and the caller's memory at the first result and after each tenth."""
    import parsearch

    caller, seen = psutil.Process(), 0
    marked = {1, *(evaluations * tenth // 10 for tenth in range(1, 11))}
    marks: list[Record] = []

    def mark() -> Record:
        return {"results": seen, "seconds": time.perf_counter() - start, "rss": caller.memory_info().rss}

    def on_result(_: object) -> None:
        nonlocal seen
        seen += 1
        if seen in marked:
            marks.append(mark())

    values = list(range(evaluations // FOLDS))
    search = Search(Trivial(), {"value": values}).build(parsearch, on_result=on_result)
    start = time.perf_counter()
    before = mark()
    search.fit(np.zeros((50, 2)), np.zeros(50))
    after = mark()
    if seen != evaluations or search.cv_results_["mean_test_score"].tolist() != values:
        raise RuntimeError(f"The scores are wrong, or results are missing: {seen} of {evaluations} arrived.")
    return {"marks": [before, *marks, after], "results_bytes": len(pickle.dumps(search.cv_results_))}


def report_many(evaluations: int) -> str:
    result = harness.run_fresh("benchmarks.footprint.run:measure_many", evaluations=evaluations)
    before, first, *tenths, after = result["marks"]

    def row(name: str, mark: Record, previous: Record | None = None) -> list[str]:
        cells = [name, f"{mark['seconds']:.2f} s", f"{mark['rss'] / _MEGABYTE:.0f} MB"]
        if previous is None:
            return [*cells, "", ""]
        seconds, rss, count = (mark[field] - previous[field] for field in ("seconds", "rss", "results"))
        return [*cells, f"{seconds / count * 1e6:.0f} µs", f"{rss / count:.0f} B"]

    rows = [row("before fit", before), row("first result", first)]
    rows += [row(f"{mark['results']:,} results", mark, last) for last, mark in pairwise([first, *tenths])]
    header = ["moment", "elapsed", "caller's RSS", "time per result", "growth per result"]
    table = harness.markdown_table(header, [*rows, row("after fit", after)])
    return (
        f"{table}\n\ncv_results_ itself pickles to {result['results_bytes'] / evaluations:.0f} B per result."
    )


def measure_large(library: str, scaled: bool, megabytes: int) -> Record:
    """Search over a large array. The model is one pass of SGD, which itself copies nothing."""
    X = np.random.default_rng(0).standard_normal((int(megabytes * _MEGABYTE) // (8 * _COLUMNS), _COLUMNS))
    y = X[:, 0] - X[:, 1]
    model = SGDRegressor(max_iter=1, tol=None, random_state=0)
    estimator = Pipeline([("scale", StandardScaler()), ("model", model)]) if scaled else model
    grid = {"model__alpha" if scaled else "alpha": [1e-4, 1e-2, 1.0]}
    module, keywords = LIBRARIES[library]
    clock = harness.Stopwatch()
    with clock.running():
        search = Search(estimator, grid).build(import_module(module), **keywords).fit(X, y)
    return {"seconds": clock.seconds, "scores": search.cv_results_["mean_test_score"].tolist()}


class PeakMemory:
    """The most memory seen in use by a process and its descendants together.

    That is the sum of their proportional set sizes. Shared memory is taken out of the sum and counted from
    the system's total instead, so that a file in /dev/shm counts once, even while no process maps it.
    """

    def __init__(self) -> None:
        self.bytes = 0
        self._shared_before = psutil.virtual_memory().shared

    def sample(self, pid: int) -> None:
        total = psutil.virtual_memory().shared - self._shared_before
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(pid)
            total += sum(_unshared_bytes(process.pid) for process in [root, *root.children(recursive=True)])
        self.bytes = max(self.bytes, total)


def _unshared_bytes(pid: int) -> int:
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()[1:]
    except (FileNotFoundError, ProcessLookupError):
        return 0
    kibibytes = {name: int(value) for name, value, _ in map(str.split, lines)}
    return 1024 * (kibibytes["Pss:"] - kibibytes["Pss_Shmem:"])


def report_large(megabytes: int) -> str:
    rows = []
    for name, scaled in [("plain estimator", False), ("scaler pipeline", True)]:
        ours, theirs = (once(_run_large, library, scaled, megabytes) for library in ("parsearch", "sklearn"))
        np.testing.assert_allclose(ours["scores"], theirs["scores"], rtol=0, atol=1e-9, equal_nan=False)
        ratio = ours["peak"] / theirs["peak"]
        cells = [f"{run['peak'] / _MEGABYTE:,.0f} MB in {run['seconds']:.1f} s" for run in (ours, theirs)]
        rows.append([name, *cells, f"{ratio:.2f}", "yes" if ratio <= _ALLOWED_EXCESS else "NO"])
    header = [
        f"peak with {megabytes:,} MB of data",
        "parsearch",
        "sklearn",
        "ratio",
        f"within {_ALLOWED_EXCESS}",
    ]
    return harness.markdown_table(header, rows)


def _run_large(library: str, scaled: bool, megabytes: int) -> Record:
    arguments: Record = {"library": library, "scaled": scaled, "megabytes": megabytes}
    peak = PeakMemory()
    result = harness.run_fresh("benchmarks.footprint.run:measure_large", watch=peak.sample, **arguments)
    return result | {"peak": peak.bytes}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.footprint", description=__doc__)
    parser.add_argument("part", nargs="?", choices=["many", "large"], help="default: both")
    parser.add_argument("--evaluations", type=int, default=100_000, help="for many (100000)")
    parser.add_argument("--megabytes", type=int, default=1000, help="for large (1000)")
    options = parser.parse_args()
    if options.evaluations < 100 or options.evaluations % FOLDS:
        parser.error(f"--evaluations must be a multiple of {FOLDS}, and at least 100")
    harness.compile_bytecode()
    try:
        if options.part != "large":
            print(once(report_many, options.evaluations), end="\n\n")
        if options.part != "many":
            print(report_large(options.megabytes), end="\n\n")
    except harness.RunFailed as error:
        sys.exit(f"FAILED: {error}")
    print(harness.describe_environment())
