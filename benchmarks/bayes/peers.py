"""Optuna and scikit-optimize on the problems of `benchmarks.bayes.problems`, with every core in use."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from statistics import fmean
from typing import Any

from sklearn.utils import _safe_indexing
from threadpoolctl import threadpool_limits

from benchmarks.bayes.problems import LOG, PROBLEMS, Split
from benchmarks.common.harness import Record, cores

#: Pruning halves the cost of a trial, so the two Optuna runs take about as long.
TRIALS = {"pruned Optuna": 100, "Optuna": 50, "skopt": 30}


class Trace:
    """Each new best complete candidate, and when it was known."""

    def __init__(self) -> None:
        self.start = time.perf_counter()
        self.leaders: list[tuple[float, float, dict[str, Any]]] = []
        #: When each fit was known to have ended.
        self.fits: list[float] = []

    def add(self, score: float, params: dict[str, Any]) -> None:
        if score > (self.leaders[-1][1] if self.leaders else -float("inf")):
            self.leaders.append((time.perf_counter() - self.start, score, params))

    def stopped(self) -> "Trace":
        self.seconds = time.perf_counter() - self.start
        return self

    def record(self, split: Split, scored_from: float = float("inf")) -> Record:
        """The winner, and leaders whose score is at least ``scored_from``, get a held-out score."""
        seconds, least = time.perf_counter() - self.start, min(scored_from, self.leaders[-1][1])
        with threadpool_limits(1):
            leaders = [
                [round(when, 4), score, split.held_out_score(params) if score >= least else None]
                for when, score, params in self.leaders
            ]
        return {"seconds": round(seconds, 4), "leaders": leaders}


_inherited: list[Split] = []


@contextmanager
def fold_scorer(split: Split) -> Iterator[Callable[[dict[str, Any], int], float]]:
    """Yield a function that scores parameters on a fold, in one of a pool of running processes."""
    fork = multiprocessing.get_context("fork")
    with threadpool_limits(1), ProcessPoolExecutor(cores(), fork, _inherited.append, (split,)) as pool:
        list(pool.map(time.sleep, [0.01] * cores()))
        yield lambda params, fold: pool.submit(_score_fold, params, fold).result()


def _score_fold(params: dict[str, Any], fold: int) -> float:
    (split,) = _inherited
    train, test = ((_safe_indexing(split.X, rows), split.y[rows]) for rows in split.folds[fold])
    return split.score(params, train, test)


def _suggest(trial: Any, spaces: list[dict[str, Any]]) -> dict[str, Any]:
    family = trial.suggest_categorical("family", range(len(spaces))) if len(spaces) > 1 else 0
    params = {}
    for name, values in spaces[family].items():
        label = f"{family}/{name}"
        if isinstance(values, list):
            params[name] = values[trial.suggest_categorical(label, range(len(values)))]
        else:
            draw = trial.suggest_int if isinstance(values[0], int) else trial.suggest_float
            params[name] = draw(label, values[0], values[1], log=values[2] == LOG)
    return params


def run_optuna(problem: str, seed: int, pruned: bool) -> Record:
    split = PROBLEMS[problem].split(seed)
    return optuna_trace(split, seed, TRIALS["pruned Optuna" if pruned else "Optuna"], pruned).record(split)


def optuna_trace(split: Split, seed: int, trials: int, pruned: bool) -> Trace:
    """Trials run in threads and their fits in processes, so neither the GIL nor a database slows them."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def objective(trial: Any) -> float:
        params, scores = _suggest(trial, split.problem.spaces), []
        for fold in range(len(split.folds)):
            if pruned and scores:
                trial.report(fmean(scores), len(scores))
                if trial.should_prune():
                    raise optuna.TrialPruned
            scores.append(score_fold(params, fold))
            trace.fits.append(time.perf_counter() - trace.start)
        trace.add(fmean(scores), params)
        return fmean(scores)

    with fold_scorer(split) as score_fold:
        trace = Trace()
        pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1) if pruned else None
        sampler = optuna.samplers.TPESampler(seed=seed)
        study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        study.optimize(objective, trials, n_jobs=cores())
        return trace.stopped()


def run_skopt(problem: str, seed: int) -> Record:
    split = PROBLEMS[problem].split(seed)
    return skopt_trace(split, seed, TRIALS["skopt"]).record(split)


def skopt_trace(split: Split, seed: int, trials: int) -> Trace:
    from sklearn.model_selection import cross_val_score
    from skopt import BayesSearchCV
    from skopt.space import Categorical

    estimator, spaces = split.problem.estimator, split.problem.spaces
    if any(isinstance(values[0], tuple) for space in spaces for values in space.values()):
        estimator = _with_text_ranges(estimator)

    def dimension(values: Any) -> Any:
        if isinstance(values, tuple):
            return values
        return Categorical([str(value) if isinstance(value, tuple) else value for value in values])

    cross_val_score(estimator, split.X, split.y, cv=split.folds[: cores()], n_jobs=-1)  # Starts the workers.
    times: list[float] = []
    trace = Trace()
    search = BayesSearchCV(
        estimator,
        [{name: dimension(values) for name, values in space.items()} for space in spaces],
        n_iter=trials // len(spaces),
        scoring=split.problem.scoring,
        cv=split.folds,
        n_jobs=-1,
        refit=False,
        random_state=seed,
    )
    search.fit(split.X, split.y, callback=lambda _: times.append(time.perf_counter() - trace.start))
    results = search.cv_results_
    for when, score, params in zip(times, results["mean_test_score"], results["params"], strict=True):
        if not trace.leaders or score > trace.leaders[-1][1]:
            trace.leaders.append((when, float(score), _parsed(params)))
    trace.fits = [when for when in times for _ in split.folds]
    return trace.stopped()


def _parsed(params: dict[str, Any]) -> dict[str, Any]:
    from ast import literal_eval

    return {name: literal_eval(value) if "ngram" in name else value for name, value in params.items()}


def _with_text_ranges(pipeline: Any) -> Any:
    """scikit-optimize cannot search over tuples, so they reach the pipeline as text."""

    class TextRanges(type(pipeline)):
        def set_params(self, **params: Any) -> Any:
            return super().set_params(**_parsed(params))

    return TextRanges(pipeline.steps)
