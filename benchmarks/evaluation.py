"""How honest the corrected score is, and how fast nested cross-validation runs.

python -m benchmarks.evaluation coverage [--seeds 200]
python -m benchmarks.evaluation nested [--repeats 1]
"""

import argparse
import statistics
import warnings
from importlib import import_module
from typing import Any

from benchmarks.harness import (
    Record,
    ResultLog,
    Stopwatch,
    alternate,
    compile_bytecode,
    describe_environment,
    markdown_table,
    run_fresh,
)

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


def time_nested(library: str, outer_folds: int) -> Record:
    """The forest workload as the inner search, timed from the library's import."""
    from benchmarks import datasets
    from benchmarks.workloads import WORKLOADS

    warnings.simplefilter("ignore")
    X, y = datasets.cells()
    watch = Stopwatch()
    with watch.running():
        module = import_module(library)
        # scikit-learn keeps two cores busiest when the inner search is the parallel one.
        search = WORKLOADS["forest"].define().build(module, n_jobs=-1)
        scores = module.cross_val_score(search, X, y, cv=outer_folds)
    return {"seconds": watch.seconds, "scores": scores.tolist()}


def nested(repeats: int, outer_folds: int) -> str:
    compile_bytecode()
    log, libraries = ResultLog("nested"), ["parsearch", "sklearn.model_selection"]
    runs: dict[str, list[Record]] = {library: [] for library in libraries}
    for _, library in alternate(libraries, repeats):
        runs[library].append(
            run_fresh("benchmarks.evaluation:time_nested", library=library, outer_folds=outer_folds)
        )
        log.append(library=library, outer_folds=outer_folds, **runs[library][-1])
    if len({tuple(run["scores"]) for each in runs.values() for run in each}) > 1:
        raise SystemExit(f"The scores differ: {runs}")
    ours, theirs = (statistics.median(run["seconds"] for run in runs[library]) for library in libraries)
    row = [f"forest, {outer_folds} outer folds", f"{theirs:.1f} s", f"{ours:.1f} s", f"{theirs / ours:.1f}x"]
    return markdown_table(["nested", "scikit-learn", "parsearch", "ratio"], [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["coverage", "nested"])
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--scoring", nargs="+", default=["accuracy"])
    parser.add_argument("--distinct", type=int, nargs="+", default=[CANDIDATES, 10])
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--outer-folds", type=int, default=3)
    options = parser.parse_args()
    if options.benchmark == "nested":
        print(nested(options.repeats, options.outer_folds), describe_environment(), sep="\n\n")
        return
    rows = [
        coverage(options.seeds, scoring, count) for scoring in options.scoring for count in options.distinct
    ]
    print(
        markdown_table(["200 candidates", "best score", "above chance", "corrected", "covers chance"], rows)
    )


if __name__ == "__main__":
    main()
