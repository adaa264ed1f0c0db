"""``minimize`` beside Optuna's default sampler, for equal trials: ``python -m benchmarks.minimize``."""

import argparse

import numpy as np

import parsearch
from benchmarks.common.harness import describe_environment, markdown_table
from benchmarks.common.resuming import once
from benchmarks.minimize.functions import PROBLEMS


def ours(name: str, trials: int, seeds: int, jobs: int) -> list[float]:
    problem = PROBLEMS[name]
    return [
        parsearch.minimize(problem, problem.space, trials, seed, n_jobs=jobs).best_value
        for seed in range(seeds)
    ]


def optunas(name: str, trials: int, seeds: int) -> list[float]:
    """Always one trial at a time, which is the most that a sampler can know."""
    import optuna

    def objective(trial: optuna.Trial) -> float:
        return problem(**{name: trial.suggest_float(name, *bounds) for name, bounds in problem.space.items()})

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    problem, values = PROBLEMS[name], []
    for seed in range(seeds):
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(objective, n_trials=trials)
        values.append(study.best_value)
    return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--trials", type=int, nargs="+", default=[50, 100])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    rows = []
    for trials in options.trials:
        for name in options.functions:
            values = [
                once(ours, name, trials, options.seeds, options.jobs),
                once(optunas, name, trials, options.seeds),
            ]
            figures = [f"{summary(each):.3g}" for summary in (np.median, np.mean) for each in values]
            rows.append([name, str(len(PROBLEMS[name].bounds)), str(trials), *figures])
    print(f"How far the best value lies above the function's least, over {options.seeds} seeds.\n")
    columns = ["function", "variables", "trials", "median", "Optuna's median", "mean", "Optuna's mean"]
    print(markdown_table(columns, rows))
    print(f"\n{describe_environment()}")
