"""Other libraries' searches as runs that parsearch's comparison can judge, with every core in use."""

import threading
import time
from bisect import bisect_right
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import psutil
from sklearn.model_selection import RandomizedSearchCV
from threadpoolctl import threadpool_limits

from benchmarks.bayes.peers import Trace, fold_scorer, optuna_trace, skopt_trace
from benchmarks.bayes.problems import LOG, Split
from benchmarks.common.harness import cores
from parsearch.compare.searches import Contenders
from parsearch.report.cost import Leader, Run

_SAMPLE_SECONDS = 0.05
_SECONDS_BETWEEN_LOOKS = 0.5


def _clock(*_: Any) -> float:
    """A scorer that tells when a fit ended. This clock is the same in every process."""
    return time.perf_counter()


def _random_trace(make: Callable[..., Any], split: Split, seed: int, trials: int) -> Trace:
    """The candidates of parsearch's random search. Each counts from when its last fit ended in a worker.

    These libraries give no result until they have all, so that is sooner than their user could know it.
    """
    problem = split.problem
    drawn, trials = Contenders(problem.estimator, problem.spaces, trials).distributions()
    options = {"scoring": {"score": problem.scoring, "clock": _clock}, "refit": False, "cv": split.folds}
    options |= {"random_state": seed, "error_score": np.nan}
    make(problem.estimator, drawn, n_iter=1, **options).fit(split.X, split.y)  # Starts the workers.
    trace = Trace()
    results = make(problem.estimator, drawn, n_iter=trials, **options).fit(split.X, split.y).cv_results_
    trace.stopped()
    ended = np.array([results[f"split{fold}_test_clock"] for fold in range(len(split.folds))]) - trace.start
    trace.fits = ended[np.isfinite(ended)].tolist()
    for at in np.argsort(ended.max(axis=0)):
        if (score := results["mean_test_score"][at]) > (trace.leaders[-1][1] if trace.leaders else -np.inf):
            trace.leaders.append((ended[:, at].max(), float(score), results["params"][at]))
    return trace


def _dask_ml_trace(split: Split, seed: int, trials: int) -> Trace:
    from dask_ml.model_selection import RandomizedSearchCV as DaskSearch
    from distributed import Client
    from sklearn.model_selection import PredefinedSplit

    fold_of = np.empty(len(split.y), dtype=int)
    for fold, (_, test) in enumerate(split.folds):
        fold_of[test] = fold

    def make(*arguments: Any, **options: Any) -> Any:
        return DaskSearch(*arguments, **options | {"cv": PredefinedSplit(fold_of), "iid": False})

    with Client(n_workers=cores(), threads_per_worker=1, dashboard_address="127.0.0.1:0") as client:
        client.run(exec, "import dask_ml.model_selection, benchmarks.cost.peers, benchmarks.cost.problems")
        return _random_trace(make, split, seed, trials)


def _flaml_trace(split: Split, seed: int, trials: int) -> Trace:
    """FLAML's cost-frugal search. It is sequential, so each candidate's folds run side by side."""
    from flaml import CFO, tune

    spaces = split.problem.spaces

    def domain(values: Any) -> Any:
        if isinstance(values, list):
            return tune.choice(list(range(len(values))))
        low, high, prior = values
        if isinstance(low, int):
            return (tune.lograndint if prior == LOG else tune.randint)(low, high + 1)
        return (tune.loguniform if prior == LOG else tune.uniform)(low, high)

    def objective(config: dict[str, Any]) -> dict[str, float]:
        chosen = dict(config.get("choice", config))
        space = spaces[chosen.pop("family")]
        params = {
            name: space[name][at] if isinstance(space[name], list) else at for name, at in chosen.items()
        }
        scores = list(threads.map(partial(score_fold, params), range(len(split.folds))))
        trace.fits += [time.perf_counter() - trace.start] * len(scores)
        trace.add(fmean(scores), params)
        return {"score": fmean(scores)}

    families = [
        {"family": family, **{name: domain(values) for name, values in space.items()}}
        for family, space in enumerate(spaces)
    ]
    config = families[0] if len(families) == 1 else {"choice": tune.choice(families)}
    # FLAML asks to be told which values are cheap, and starts from them.
    cheap = {name: values[0] for name, values in spaces[0].items() if name in ("n_estimators", "max_iter")}
    goal = {"metric": "score", "mode": "max"}
    with fold_scorer(split) as score_fold, ThreadPoolExecutor(cores()) as threads:
        trace = Trace()
        searcher = CFO(space=config, low_cost_partial_config=cheap, num_samples=trials, seed=seed, **goal)
        tune.run(objective, search_alg=searcher, num_samples=trials, verbose=0, **goal)
        return trace.stopped()


PEERS: dict[str, Callable[[Split, int, int], Trace]] = {
    "scikit-learn": partial(_random_trace, partial(RandomizedSearchCV, n_jobs=-1)),
    "dask-ml": _dask_ml_trace,
    "skopt": skopt_trace,
    "Optuna": partial(optuna_trace, pruned=False),
    "pruned Optuna": partial(optuna_trace, pruned=True),
    "FLAML": _flaml_trace,
}


class _CpuLog(threading.Thread):
    """Samples the CPU time of this process and those below it, less what the sampling takes."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.ended = threading.Event()
        self._samples: list[tuple[float, float]] = []

    def run(self) -> None:
        used: dict[int, float] = {}
        children, look_again = [], 0.0
        while True:
            last = self.ended.is_set()
            if time.perf_counter() >= look_again:
                children = psutil.Process().children(recursive=True)
                look_again = time.perf_counter() + (_SECONDS_BETWEEN_LOOKS if children else 0)
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    used[child.pid] = sum(child.cpu_times()[:2])
            own = time.process_time() - time.thread_time()
            self._samples.append((time.perf_counter(), own + sum(used.values())))
            if last:
                return
            self.ended.wait(_SAMPLE_SECONDS)

    def between(self, start: float, seconds: float) -> float:
        before, after = np.interp([start, start + seconds], *zip(*self._samples, strict=True))
        return float(after - before)


def run_peer(name: str, split: Split, seed: int, trials: int) -> Run:
    log = _CpuLog()
    log.start()
    try:
        with threadpool_limits(1):
            trace = PEERS[name](split, seed, trials)
    finally:
        log.ended.set()
        log.join()
    fits = sorted(trace.fits)

    def costs(seconds: float) -> tuple[float, float, int]:
        return float(seconds), log.between(trace.start, seconds), bisect_right(fits, seconds)

    leaders = [Leader(*costs(when), params, score) for when, score, params in trace.leaders]
    return Run(name, seed, *costs(trace.seconds), leaders)
