"""One timed search with one library. `benchmarks.speed.run` calls this in a fresh process."""

import pickle
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.common.harness import Record, Stopwatch, cores
from benchmarks.real.searches import SEARCHES
from benchmarks.speed.workloads import WORKLOADS, Workload

ALL_WORKLOADS = WORKLOADS | SEARCHES

# The module that holds each library's searches, and the keywords that it is given.
LIBRARIES: dict[str, tuple[str, dict[str, Any]]] = {
    "sklearn": ("sklearn.model_selection", {"n_jobs": -1}),
    "parsearch": ("parsearch", {}),
    "dask-ml-threads": ("dask_ml.model_selection", {"iid": False, "scheduler": "threads"}),
    "dask-ml-cluster": ("dask_ml.model_selection", {"iid": False}),
    "sklearn-serial": ("sklearn.model_selection", {}),
}


def measure(workload: str, library: str, data: str, limit: float | None, warm: bool) -> Record:
    """Time a search from importing `library` to the end of refit and, if `warm`, then time it again."""
    X, y = pickle.loads(Path(data).read_bytes())
    module, keywords = LIBRARIES[library]

    def fit(clock: Stopwatch) -> Any:
        with clock.running():
            searches = import_module(module)
            return ALL_WORKLOADS[workload].define().build(searches, **keywords).fit(X, y)

    cold, second = Stopwatch(limit), Stopwatch()
    with ExitStack() as cleanup:
        if library.startswith("dask-ml"):
            _spare_dask_ml_its_import(ALL_WORKLOADS[workload], cold, cleanup, library == "dask-ml-cluster")
        search = fit(cold)
        if warm:
            fit(second)
    return {
        "seconds": cold.seconds,
        "warm_seconds": second.seconds if warm else None,
        "cpu_seconds": search.work_.cpu_seconds if library == "parsearch" else None,
        "answer": _answer(search, X, y),
    }


def _spare_dask_ml_its_import(
    workload: Workload, clock: Stopwatch, cleanup: ExitStack, cluster: bool
) -> None:
    """Import scikit-learn on the clock, as every library must, and then dask-ml and Dask off it."""
    with clock.running():
        _import_scikit_learn(workload)
    _import_dask_ml()
    if cluster:
        from distributed import Client

        with clock.running():
            client = Client(n_workers=cores(), threads_per_worker=1, dashboard_address="127.0.0.1:0")
            cleanup.enter_context(client)
            client.run(_import_scikit_learn, workload)
        client.run(_import_dask_ml)


def _import_scikit_learn(workload: Workload) -> None:
    import_module("sklearn.model_selection")
    workload.define()


def _import_dask_ml() -> None:
    import_module("dask_ml.model_selection")


def _answer(search: Any, X: Any, y: Any) -> Record:
    """What the benchmark compares: scores by metric, fold and candidate; the winner; its refit."""
    results = search.cv_results_
    metrics = search.scoring if search.multimetric_ else ["score"]
    return {
        "scores": {
            metric: [results[f"split{fold}_test_{metric}"].tolist() for fold in range(search.n_splits_)]
            for metric in metrics
        },
        "deciding_metric": search.refit if search.multimetric_ else "score",
        "best_index": int(search.best_index_),
        "refit_score": float(search.best_estimator_.score(X, y)),
    }
