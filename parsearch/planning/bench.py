"""The state of one run in one worker process."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from parsearch.core.keys import Describer
from parsearch.core.records import REFIT, Ask, Estimator, Fold, Outcome
from parsearch.planning.cache import Cache
from parsearch.planning.job import Job
from parsearch.planning.metrics import Target
from parsearch.planning.rows import Rows
from parsearch.planning.scoring import Scoring

_MOST_CACHED_BYTES = 512 * 2**20


class Bench:
    """Holds the job, its folds and a cache. ``memory`` is this process's fair share, in bytes."""

    def __init__(self, job: Job, memory: int, heartbeat: Callable[[], None]) -> None:
        self.job = job
        self.folds: dict[int, Fold | None] = {REFIT: None}
        self.cache = Cache(min(memory // 4, _MOST_CACHED_BYTES))
        self.scoring = Scoring(job)
        self.describe = Describer()
        self.outputs_only = job.outputs_only
        #: Restarts the clock of ``fit_timeout``.
        self.heartbeat = heartbeat
        self.cores = 1
        self.steps_run = 0

    def seed(self, fold: int, key: int) -> None:
        """Seed the global generators by what is being fitted, so that batching and workers do not matter."""
        seed = hash((self.job.seed, fold, key)) % 2**32
        np.random.seed(seed)
        random.seed(seed)

    def assess(self, outcome: Outcome, ask: Ask, model: Estimator, test: Rows | None, quick: bool) -> None:
        """Fill in what was asked of a fitted model on the test rows."""
        if test is None:
            return
        if ask.scores:
            scores = self.scoring.score(model, test, self._target(outcome.fold, "test", test, quick))
            outcome.scores, outcome.named, outcome.score_errors = (
                scores.values,
                scores.named,
                scores.errors or None,
            )
        if ask.responses:
            outcome.responses = {method: getattr(model, method)(test.X) for method in ask.responses}
            outcome.classes = getattr(model, "classes_", None)

    def assess_training(self, outcome: Outcome, model: Estimator, train: Rows, quick: bool) -> None:
        target = self._target(outcome.fold, "train", train, quick)
        outcome.train_scores = self.scoring.score(model, train, target).values

    def _target(self, fold: int, part: str, rows: Rows, quick: bool) -> Any:
        if not (quick and self.outputs_only) or rows.y is None:
            return None
        entry = self.cache.get((fold, part))
        if entry is None:
            try:
                target = Target(rows.y)
            except ValueError:  # Ragged targets, which only the metric itself can read.
                return None
            entry = (target, target.y)
            self.cache.put((fold, part), entry)
        return entry[0]
