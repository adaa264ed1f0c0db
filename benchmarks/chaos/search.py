"""The search that `benchmarks.chaos.run` keeps killing. Its candidates, folds and trees are all unseeded."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.stats import uniform
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold
from sklearn.tree import ExtraTreeClassifier

from parsearch import RandomizedSearchCV

FOLDS = 5
FIT_SECONDS = 0.15


def note(file: Path, **fields: Any) -> None:
    with file.open("a") as stream:
        stream.write(json.dumps({**fields, "time": time.time()}) + "\n")


class Witness(ClassifierMixin, BaseEstimator):
    """Writes down each fit as it starts, and is slow for as long as the file ``slow`` exists."""

    def __init__(self, folder: str, leaf: float = 0.01) -> None:
        self.folder = folder
        self.leaf = leaf

    def fit(self, X: Any, y: Any) -> Self:
        self.name_ = float(X.sum() + self.leaf)  # Differs for each candidate and fold.
        note(Path(self.folder, "started.jsonl"), fit=self.name_, process=os.getpid())
        time.sleep(FIT_SECONDS * Path(self.folder, "slow").exists())
        self.tree_ = ExtraTreeClassifier(min_samples_leaf=self.leaf).fit(X, y)
        return self


def scores(model: Witness, X: Any, y: Any) -> dict[str, float]:
    return {"accuracy": model.tree_.score(X, y), "fit": model.name_}


def search(folder: str, candidates: int, seed: int | None, **keywords: Any) -> dict[str, list[float]]:
    """Each fold's scores. Only the first caller is given the seed: the others rely on the journal."""
    np.random.seed(seed)
    fitted = RandomizedSearchCV(
        Witness(folder),
        {"leaf": uniform(0.001, 0.1)},
        n_iter=candidates,
        cv=KFold(FOLDS, shuffle=True),
        scoring=scores,
        refit=False,
        on_result=lambda result: note(Path(folder, "announced.jsonl"), fit=result.scores.get("fit")),
        **keywords,
    ).fit(*load_wine(return_X_y=True))
    return {name: list(column) for name, column in fitted.cv_results_.items() if name.startswith("split")}


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    Path(arguments["folder"], "final.json").write_text(json.dumps(search(**arguments)))
