"""What racing saves in a random search of 60 candidates on 10 folds, and how often it misses the winner.

    python -m benchmarks.racing [PROBLEM ...] [--seeds 100]

Each problem's 90 candidates are cross-validated once, for real, and stored. A run draws 60 of them and an
order of the folds, and races them on the stored scores as it would on two workers. A race reads nothing but
scores, so it makes the same choices as with live fits.
"""

import argparse
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.bayes.problems import LOG, PROBLEMS
from benchmarks.common.harness import ResultLog, describe_environment, markdown_table
from parsearch import RandomizedSearchCV
from parsearch.core.records import Candidate, Outcome, ReturnOptions
from parsearch.strategies.racing.race import FixedRace, RaceConfig

_POOL, _CANDIDATES, _FOLDS, _SLOTS = 90, 60, 10, 2


def _distribution(values: Any) -> Any:
    if isinstance(values, list):
        return values
    low, high, prior = values
    if isinstance(low, int):
        return (np.geomspace if prior == LOG else np.linspace)(low, high, 200).round().astype(int).tolist()
    return stats.loguniform(low, high) if prior == LOG else stats.uniform(low, high - low)


def score_table(name: str) -> np.ndarray:
    log, problem = ResultLog("racing"), PROBLEMS[name]
    if not log.matching(problem=name):
        split = problem.split(0, _FOLDS)
        spaces = [{key: _distribution(values) for key, values in space.items()} for space in problem.spaces]
        search = RandomizedSearchCV(problem.estimator, spaces, n_iter=_POOL, random_state=0, refit=False)
        results = search.set_params(scoring=problem.scoring, cv=split.folds).fit(split.X, split.y).cv_results_
        log.append(
            problem=name, scores=[results[f"split{fold}_test_score"].tolist() for fold in range(_FOLDS)]
        )
    return np.array(log.matching(problem=name)[0]["scores"]).T


def raced(scores: np.ndarray) -> np.ndarray:
    """Which of a table's fits a race asks for."""
    course = RaceConfig(
        range(scores.shape[1]), ReturnOptions(), lambda outcome: outcome.scores["score"], lambda *_: None, int
    )
    race = FixedRace(course, lambda _: [[Candidate(row, {})] for row in range(len(scores))], budgeted=False)
    ran = np.zeros(scores.shape, dtype=bool)
    while requests := race.propose(_SLOTS, 0):
        for request in requests:
            for row, fold in ((each.index, fold) for each in request.candidates for fold in request.folds):
                ran[row, fold] = True
                race.observe(Outcome(row, fold, {"score": scores[row, fold]}))
    return ran


def trial(table: np.ndarray, seed: int) -> tuple[float, bool, bool]:
    """The share of fits run, and whether the winner is within one standard error of the best, or is it."""
    random = np.random.default_rng(seed)
    scores = table[random.permutation(len(table))[:_CANDIDATES]][:, random.permutation(_FOLDS)]
    ran, means = raced(scores), scores.mean(axis=1)
    loss = means.max() - means[ran.all(axis=1)].max()
    return ran.mean(), loss <= stats.sem(scores[means.argmax()]), loss < 1e-12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=100)
    options = parser.parse_args()
    rows = []
    for name in options.problems:
        table = score_table(name)
        trials = np.array([trial(table, seed) for seed in range(options.seeds)])
        rows.append([name, *(f"{share:.0%}" for share in (trials[:, 0].max(), *trials.mean(axis=0)))])
    header = ["problem", "most fits run", "mean fits run", "winner within one SE", "same winner"]
    print(markdown_table(header, rows), describe_environment(), sep="\n")
