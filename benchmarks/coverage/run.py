"""How honest the corrected score is: ``python -m benchmarks.coverage [--seeds 200]``."""

import argparse
import statistics
from typing import Any

from benchmarks.common.harness import describe_environment, markdown_table
from benchmarks.common.resuming import once

CANDIDATES = 200
ROWS = 200


def noise_search(seed: int, scoring: str, distinct: int = CANDIDATES) -> Any:
    """A fitted search on labels that are pure noise. Each candidate learns from one of `distinct` columns."""
    import numpy as np
    from sklearn.base import BaseEstimator, ClassifierMixin

    from parsearch import GridSearchCV

    class NearerMean(ClassifierMixin, BaseEstimator):
        """Discriminant analysis of one column, without input checks, so that a fit takes microseconds."""

        def __init__(self, column: int = 0) -> None:
            self.column = column

        def fit(self, X: Any, y: Any) -> Any:
            self.classes_ = np.array([0, 1])
            self.means_ = X[y == 0, self.column].mean(), X[y == 1, self.column].mean()
            return self

        def decision_function(self, X: Any) -> Any:
            return (X[:, self.column] - sum(self.means_) / 2) * (self.means_[1] - self.means_[0])

        def predict(self, X: Any) -> Any:
            return (self.decision_function(X) > 0).astype(int)

    random = np.random.default_rng(seed)
    X, y = random.normal(size=(ROWS, distinct)), random.permutation(ROWS) % 2
    grid = {"column": [index % distinct for index in range(CANDIDATES)]}
    return GridSearchCV(NearerMean(), grid, scoring=scoring, n_jobs=1, refit=False).fit(X, y)


def coverage(seeds: int, scoring: str, distinct: int) -> list[str]:
    found = [
        noise_search(seed, scoring, distinct).corrected_score(random_state=seed) for seed in range(seeds)
    ]
    return [
        f"{scoring}, {distinct} distinct",
        f"{statistics.mean(each.best_score for each in found):.3f}",
        f"{statistics.mean(each.best_score > 0.5 for each in found):.1%}",
        f"{statistics.mean(each.estimate for each in found):.3f}",
        f"{statistics.mean(each.low <= 0.5 <= each.high for each in found):.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--scoring", nargs="+", default=["accuracy"])
    parser.add_argument("--distinct", type=int, nargs="+", default=[CANDIDATES, 10])
    options = parser.parse_args()
    rows = [
        once(coverage, options.seeds, scoring, count)
        for scoring in options.scoring
        for count in options.distinct
    ]
    header = ["200 candidates", "best score", "above chance", "corrected", "covers chance"]
    print(markdown_table(header, rows), describe_environment(), sep="\n\n")
