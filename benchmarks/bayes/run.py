"""How soon BayesSearchCV reaches the cross-validation score on which Optuna or scikit-optimize ends.

    python -m benchmarks.bayes [PROBLEM ...]    # Measure what is missing, then print the tables.
    python -m benchmarks.bayes --suggestions    # The processor time of one suggestion.

Every contender is timed with its libraries imported and its workers started, and without a refit.
"""

import argparse
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.bayes.peers import TRIALS, Trace, run_optuna, run_skopt
from benchmarks.bayes.problems import HELD_BACK, PROBLEMS
from benchmarks.common.harness import (
    Record,
    ResultLog,
    describe_environment,
    markdown_table,
    parsearch_revision,
    run_fresh,
)

#: A time budget lets the search use results as they come. With only a seed, it is repeatable.
OURS = ("parsearch", "parsearch, repeatable")
_TIE = 1e-9
_POLICIES = 2
_RESAMPLES = 2000


class _Enough(Exception):
    """Every peer's score has been reached, or the time is up."""


def run_ours(problem: str, seed: int, repeatable: bool, peers: Sequence[Record]) -> Record:
    """Search for up to twice as long as pruned Optuna, the first of `peers`, did."""
    from parsearch import BayesSearchCV

    split, limit = PROBLEMS[problem].split(seed), _POLICIES * peers[0]["seconds"]
    targets = [peer["leaders"][-1][1] - _TIE for peer in peers]

    def watch(result: Any) -> None:
        if result.standing.folds == len(split.folds):
            trace.add(result.standing.mean, result.params)
        reached = trace.leaders and trace.leaders[-1][1] >= max(targets)
        if reached or (trace.leaders and time.perf_counter() - trace.start > limit):
            raise _Enough

    options = {"scoring": split.problem.scoring, "cv": split.folds, "refit": False, "progress": False}
    search = BayesSearchCV(split.problem.estimator, split.problem.spaces, n_iter=1, **options)
    search.fit(split.X, split.y)  # Starts the workers. Nothing that they cache outlives the call.
    search.set_params(
        n_iter=2000, random_state=seed, on_result=watch, time_budget=None if repeatable else 600
    )
    trace = Trace()
    with suppress(_Enough):
        search.fit(split.X, split.y)
    fits = search.history_.to_frame()
    busy = fits["cpu_seconds"].sum() / (fits["finished"].max() - fits["started"].min())
    return {**trace.record(split, scored_from=min(targets)), "busy_cores": busy}


def _key(contender: str, problem: str) -> Record:
    revision = {"revision": parsearch_revision()} if contender in OURS else {}
    return {"contender": contender, "problem": problem, **revision}


def measure(contender: str, problem: str, seeds: Sequence[int]) -> Record:
    warnings.simplefilter("ignore")
    log, key = ResultLog("bayes"), _key(contender, problem)
    for seed in seeds:
        if contender in OURS:
            peers = [
                run for peer in TRIALS for run in log.matching(contender=peer, problem=problem, seed=seed)
            ]
            run = run_ours(problem, seed, contender == OURS[1], peers)
        elif contender == "skopt":
            run = run_skopt(problem, seed)
        else:
            run = run_optuna(problem, seed, pruned=contender == "pruned Optuna")
        log.append(**key, seed=seed, **run)
    return {}


def compare(ours: Record, peer: Record) -> tuple[float, float, float]:
    """How many times sooner we had the peer's final score than it ended, and than it first had that score.

    Both are zero if we never had it. The third figure is our held-out score then, less the peer's.
    """
    found, target, held_out = peer["leaders"][-1]
    when, score, own = next((row for row in ours["leaders"] if row[1] >= target - _TIE), ours["leaders"][-1])
    reached = score >= target - _TIE
    return reached * peer["seconds"] / when, reached * found / when, (own - held_out) / abs(held_out)


def _summary(samples: Sequence[np.ndarray]) -> list[str]:
    """Figures over one or several problems, with 90% intervals from resampling the seeds."""
    random = np.random.default_rng(0)

    def figures(parts: Sequence[np.ndarray]) -> list[float]:
        medians = np.prod([np.median(part[:, :2], axis=0) for part in parts], axis=0) ** (1 / len(parts))
        return [*medians, 100 * np.mean([part[:, 2].mean() for part in parts])]

    resampled = [figures([random.choice(part, len(part)) for part in samples]) for _ in range(_RESAMPLES)]
    rows = zip(figures(samples), *np.quantile(resampled, [0.05, 0.95], axis=0), strict=True)
    cells = [f"{value:.1f} ({low:.1f} to {high:.1f})" for value, low, high in rows]
    runs = np.vstack(samples)
    return [f"{np.count_nonzero(runs[:, 0])} of {len(runs)}", *cells]


def report() -> None:
    log = ResultLog("bayes")
    header = ["reached", "sooner than its end", "sooner than its first sight", "held-out score, %"]
    for contender, peer in product(OURS, TRIALS):
        samples = {}
        for problem in PROBLEMS:
            pairs = [
                compare(ours, theirs)
                for ours in log.matching(**_key(contender, problem))
                for theirs in log.matching(contender=peer, problem=problem, seed=ours["seed"])
            ]
            if pairs:
                samples[problem + " (held back)" * (problem in HELD_BACK)] = np.array(pairs)
        if samples:
            rows = [[problem, *_summary([sample])] for problem, sample in samples.items()]
            rows.append(["all", *_summary(list(samples.values()))])
            print(markdown_table([f"{contender} against {peer}", *header], rows), end="\n\n")
    for contender in OURS:
        if runs := log.matching(contender=contender, revision=parsearch_revision()):
            print(f"{contender}: {np.median([run['busy_cores'] for run in runs]):.2f} cores busy with fits.")


def suggestion_costs() -> None:
    """Both learn Hartmann's function of six variables. Our figure is a mean, with the periodic retuning."""
    from skopt import Optimizer
    from skopt.benchmarks import hart6

    from parsearch.spaces.parsing import read_spaces
    from parsearch.strategies.bayes.improvement import ExpectedImprovement
    from parsearch.strategies.bayes.proposer import Proposer
    from parsearch.strategies.bayes.strategy import AGGRESSIVE_RULE
    from parsearch.strategies.racing.fold_scores import FoldScores

    rows = []
    for observations in (100, 2000):
        spaces = read_spaces({f"x{axis}": (0.0, 1.0) for axis in range(6)})
        proposer, fold_scores = (
            Proposer(spaces, 9999, observations, ExpectedImprovement, 0),
            FoldScores(1, AGGRESSIVE_RULE),
        )
        times = []
        for _ in range(observations + 56):
            start = time.process_time()
            point = proposer.propose(fold_scores.estimates()).settings[0][0]
            times.append(time.process_time() - start)
            fold_scores.add(fold_scores.enter(1, related=True)[0], 0, -hart6(point))
        times = times[observations:]
        rows.append([f"parsearch at {observations}", f"{np.mean(times):.4f}", f"{max(times):.4f}"])
    points = np.random.default_rng(0).random((100, 6))
    optimizer = Optimizer([(0.0, 1.0)] * 6, "GP", random_state=0)
    optimizer.tell(points.tolist(), [hart6(point) for point in points])
    start = time.process_time()
    optimizer.ask(n_points=8)
    rows.append(["skopt's GP at 100, in a batch of eight", f"{(time.process_time() - start) / 8:.4f}", ""])
    print(markdown_table(["processor seconds for one suggestion", "mean", "most"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS), help=", ".join(PROBLEMS))
    parser.add_argument("--contenders", nargs="*", choices=[*TRIALS, *OURS], default=[*TRIALS, *OURS])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--suggestions", action="store_true")
    options = parser.parse_args()
    if options.suggestions:
        with threadpool_limits(1):
            suggestion_costs()
    else:
        # Problem by problem, so that the machine has little time to drift between contenders.
        for problem, contender in product(options.problems, options.contenders):
            done = {run["seed"] for run in ResultLog("bayes").matching(**_key(contender, problem))}
            if seeds := sorted(set(range(options.seeds)) - done):
                run_fresh("benchmarks.bayes.run:measure", contender=contender, problem=problem, seeds=seeds)
        report()
    print(describe_environment())
