"""How honest the corrected score is: ``python -m benchmarks.coverage [--seeds 200]``.

Each candidate learns from one column of normal data, so the winner's true accuracy is known exactly.
"""

import argparse
import statistics
from typing import Any

from benchmarks.common.harness import describe_environment, markdown_table
from benchmarks.common.resuming import once

ROWS = 200
SEARCHES = ("grid", "raced", "halving", "bayes")
#: The mean and the spread of the columns' distances from chance, and the correlation of neighbouring columns.
PROBLEMS = {
    "noise": (0.0, 0.0, 0.0),
    "smooth noise": (0.0, 0.0, 0.9),
    "small differences": (0.6, 0.1, 0.0),
    "large differences": (0.6, 0.3, 0.0),
    "smooth differences": (0.6, 0.2, 0.9),
}


def searched_columns(kind: str, problem: str, columns: int, seed: int) -> tuple[Any, float]:
    """A fitted search over the columns, and its winner's accuracy on new data."""
    import numpy as np
    from scipy.stats import norm
    from sklearn.base import BaseEstimator, ClassifierMixin

    import parsearch

    class NearerMean(ClassifierMixin, BaseEstimator):
        """Discriminant analysis of one column, without input checks, so that a fit takes microseconds."""

        def __init__(self, column: int = 0) -> None:
            self.column = column

        def fit(self, X: Any, y: Any) -> Any:
            self.classes_ = np.array([0, 1])
            low, high = X[y == 0, self.column].mean(), X[y == 1, self.column].mean()
            self.middle_, self.sign_ = (low + high) / 2, np.sign(high - low)
            return self

        def predict(self, X: Any) -> Any:
            return ((X[:, self.column] - self.middle_) * self.sign_ > 0).astype(int)

    random, (mean, spread, correlation) = np.random.default_rng(seed), PROBLEMS[problem]
    draws = random.normal(size=(ROWS + 1, columns))
    for column in range(1, columns):
        draws[:, column] = correlation * draws[:, column - 1] + np.sqrt(1 - correlation**2) * draws[:, column]
    shifts, y = mean + spread * draws[0], random.permutation(ROWS) % 2
    X = draws[1:] + np.outer(2 * y - 1, shifts)
    options = {"scoring": "accuracy", "n_jobs": 1}
    grid = {"column": list(range(columns))}
    if kind == "bayes":
        space = {"column": (0, columns - 1)}
        search = parsearch.BayesSearchCV(
            NearerMean(), space, n_iter=columns // 2, random_state=seed, **options
        )
    elif kind == "halving":
        search = parsearch.HalvingGridSearchCV(NearerMean(), grid, random_state=seed, **options)
    else:
        search = parsearch.GridSearchCV(NearerMean(), grid, race=kind == "raced", **options)
    model = search.fit(X, y).best_estimator_
    sides = shifts[model.column] + np.array([-1, 1]) * model.middle_
    return search, float(norm.cdf(model.sign_ * sides).mean())


def coverage(kind: str, problem: str, columns: int, seeds: int) -> list[str]:
    found = []
    for seed in range(seeds):
        search, truth = searched_columns(kind, problem, columns, seed)
        found.append((search.corrected_score(random_state=seed), truth))
    return [
        kind,
        problem,
        f"{statistics.mean(truth for _, truth in found):.3f}",
        f"{statistics.mean(each.best_score for each, _ in found):.3f}",
        f"{statistics.mean(each.estimate for each, _ in found):.3f}",
        f"{statistics.mean(each.low <= truth <= each.high for each, truth in found):.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--columns", type=int, default=60, help="A Bayesian search tries half of them.")
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=SEARCHES)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    options = parser.parse_args()
    rows = [
        once(coverage, kind, problem, options.columns, options.seeds)
        for kind in options.searches
        for problem in options.problems
    ]
    header = ["search", "problem", "true accuracy", "best score", "corrected", "interval covers the truth"]
    print(markdown_table(header, rows), describe_environment(), sep="\n\n")
