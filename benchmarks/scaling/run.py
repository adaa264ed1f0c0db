"""How busy a search keeps a wide Dask cluster: ``python -m benchmarks.scaling``.

The cluster is real, with 64 slots in eight processes by default. The fits sleep, so that a small machine can
stand in for a large one. Each library gets a new cluster, and a short search first to load its code.
"""

import argparse
import statistics
import time
from contextlib import nullcontext

import numpy as np
from sklearn.base import BaseEstimator

from benchmarks.common.harness import Record, alternate, describe_environment, markdown_table, run_fresh
from benchmarks.common.resuming import once

LIBRARIES = {
    "parsearch": "parsearch",
    "dask-ml": "dask_ml.model_selection",
    "scikit-learn on joblib's Dask backend": "sklearn.model_selection",
}
WORKERS, FOLDS = 8, 5


class Sleeper(BaseEstimator):
    """Sleeps for a time that its parameters do not give away, and scores how long that was."""

    def __init__(self, seed: int = 0, mean_seconds: float = 1.0) -> None:
        self.seed = seed
        self.mean_seconds = mean_seconds

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Sleeper":
        # Log-normal: among 300 candidates the slowest takes about 80 times as long as the fastest.
        spread = 0.75
        candidate = np.random.default_rng(self.seed).lognormal(-(spread**2) / 2, spread)
        fold = np.random.default_rng([self.seed, int(X.sum())]).uniform(0.8, 1.2)
        self.seconds_ = self.mean_seconds * candidate * fold
        time.sleep(self.seconds_)
        return self

    def score(self, X: np.ndarray, y: np.ndarray) -> float:
        return self.seconds_


def measure(library: str, candidates: int, mean_seconds: float, threads: int) -> Record:
    """Time one search. Its scores add up to the seconds for which slots were busy."""
    import importlib

    import joblib
    from distributed import Client, LocalCluster

    module = importlib.import_module(LIBRARIES[library])
    X, y = np.arange(100.0).reshape(-1, 1), np.zeros(100)

    def search(count: int, seconds: float) -> float:
        estimator, grid = Sleeper(mean_seconds=seconds), {"seed": list(range(count))}
        with joblib.parallel_config(backend="dask") if "joblib" in library else nullcontext():
            fitted = module.GridSearchCV(estimator, grid, cv=FOLDS, refit=False, n_jobs=-1).fit(X, y)
        return float(sum(np.sum(fitted.cv_results_[f"split{fold}_test_score"]) for fold in range(FOLDS)))

    options = {"n_workers": WORKERS, "threads_per_worker": threads, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster):
        search(WORKERS * threads // 2, 0.2)
        began, cpu_began = time.perf_counter(), time.process_time()
        work = search(candidates, mean_seconds)
        return {"seconds": time.perf_counter() - began, "cpu": time.process_time() - cpu_began, "work": work}


def _run(arguments: Record) -> Record:
    return run_fresh("benchmarks.scaling.run:measure", **arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=320)
    parser.add_argument("--mean-seconds", type=float, default=1.0)
    parser.add_argument("--threads", type=int, default=8, help="slots in each of the eight processes")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=LIBRARIES)
    options = parser.parse_args()
    libraries = [options.only] if options.only else list(LIBRARIES)
    size = {
        "candidates": options.candidates,
        "mean_seconds": options.mean_seconds,
        "threads": options.threads,
    }

    results: dict[str, list[Record]] = {library: [] for library in libraries}
    for repeat, library in alternate(libraries, options.repeats):
        results[library].append(once(_run, {"library": library, **size}, repeat=repeat))

    rows = []
    for library, runs in results.items():
        seconds, cpu, work = (
            statistics.median(run[key] for run in runs) for key in ("seconds", "cpu", "work")
        )
        busy, milliseconds = (
            work / (WORKERS * options.threads * seconds),
            1000 * cpu / (options.candidates * FOLDS),
        )
        rows.append([library, f"{seconds:.1f}", f"{busy:.1%}", f"{milliseconds:.1f}"])
    print(markdown_table(["library", "seconds", "slots busy", "ms of caller and scheduler CPU a fit"], rows))
    print(f"\n{options.candidates * FOLDS:,} fits. Median of {options.repeats}. {describe_environment()}")
