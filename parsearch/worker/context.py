"""The state of one run in one worker process."""

import random
from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np

from parsearch._compat.scorers import PassthroughScorer
from parsearch._compat.sklearn import count_rows
from parsearch.core.keys import Describer
from parsearch.core.protocols import Estimator
from parsearch.core.records import REFIT, Array, Fold, FoldId, Outcome, RepeatedFold, ReturnOptions, fold_seed
from parsearch.core.specs import configure, last_step, never_mutates_input
from parsearch.metrics.default_metric import default_metric
from parsearch.metrics.fast import Target
from parsearch.metrics.labels import encode, labels_of
from parsearch.planning.job import Job
from parsearch.planning.plan import Member, TaskReport
from parsearch.sharing.verdicts import Verdicts
from parsearch.tracking.predictions import KeepPredictions
from parsearch.worker.cache import Cache
from parsearch.worker.capture_predictions import MAX_LABELS, PredictionRecorder, implied_labels, keep
from parsearch.worker.rows import Rows, is_read_only, protect_from_writes
from parsearch.worker.scoring import Scoring

_MAX_CACHED_BYTES = 512 * 2**20
# Few, since each may hold its own copy of a large parameter.
_MAX_SPECS = 16


class WorkerContext:
    """Holds the job, its folds and a cache. ``memory`` is this process's fair share, in bytes."""

    def __init__(self, job: Job, memory: int, heartbeat: Callable[[], None]) -> None:
        self.job = job
        self.folds: dict[int, Fold] = {}
        self.cache = Cache(min(memory // 4, _MAX_CACHED_BYTES))
        self.scoring = Scoring(job)
        self.describe = Describer()
        self.outputs_only = job.outputs_only
        #: Restarts the clock of ``fit_timeout``.
        self.heartbeat = heartbeat
        self.cores = 1
        self.verdicts = Verdicts()
        #: That of the present task, for its counts.
        self.report = TaskReport()
        #: Spent on checks, which say nothing of what a candidate costs.
        self.check_seconds = self.check_cpu_seconds = 0.0
        self._specs: OrderedDict[tuple[int, int], Estimator] = OrderedDict()

    def spec(self, member: Member) -> Estimator:
        """The latest are kept for the next fold, since another library's estimator is slow to configure."""
        key = (member.candidate.index, member.stages[-1].key)
        spec = (
            self._specs.pop(key)
            if key in self._specs
            else configure(self.job.estimator, member.candidate.params)
        )
        self._specs[key] = spec
        if len(self._specs) > _MAX_SPECS:
            self._specs.popitem(last=False)
        return spec

    def fold(self, fold: FoldId) -> Fold | None:
        """None for a refit, which uses every row."""
        if fold is REFIT:
            return None
        return self.folds[fold.fold if isinstance(fold, RepeatedFold) else fold]

    def learn(self, verdicts: Verdicts) -> None:
        """Nothing that a dropped rule made is used again."""
        if self.verdicts.update(verdicts):
            self.cache.clear()

    def drop_rule(self, name: str, reason: str) -> None:
        self.learn(Verdicts(dropped={name: reason}))

    def seed(self, fold: FoldId, key: int) -> None:
        """Seed the global generators by what is being fitted, so that batching and workers do not matter."""
        seed = hash((self.job.seed, fold_seed(fold), key)) % 2**32
        np.random.seed(seed)
        random.seed(seed)

    def assess(
        self, outcome: Outcome, returns: ReturnOptions, model: Estimator, test: Rows | None, quick: bool
    ) -> None:
        """Fill in what was asked of a fitted model on the test rows. Without any, its methods get None."""
        if isinstance(returns, KeepPredictions) and test is not None:
            self._score_and_keep(outcome, returns, model, test, quick)
            return
        if returns.responses:
            X = None if test is None else _spare(test.X, model) if returns.scores else test.X
            outcome.responses = {method: getattr(model, method)(X) for method in returns.responses}
            outcome.classes = getattr(model, "classes_", None)
        if returns.scores and test is not None:
            self._fill_scores(outcome, model, test, quick)

    def _fill_scores(
        self,
        outcome: Outcome,
        model: Estimator,
        test: Rows,
        quick: bool,
        recorder: PredictionRecorder | None = None,
    ) -> None:
        scores = self.scoring.score(model, test, self._target(outcome.fold, "test", test, quick), recorder)
        outcome.scores, outcome.named, outcome.score_errors = (
            scores.values,
            scores.named,
            scores.errors or None,
        )

    def _score_and_keep(
        self, outcome: Outcome, returns: KeepPredictions, model: Estimator, test: Rows, quick: bool
    ) -> None:
        last = last_step(model)
        classifies = hasattr(last, "classes_") and not hasattr(last, "labels_")
        X = _spare(test.X, model) if classifies or self._uses_own_score(last) else test.X
        recorder, began = PredictionRecorder(model), perf_counter()
        if returns.scores:
            # A custom scorer needs the model itself, and might call it on any rows.
            self._fill_scores(outcome, model, test, quick, recorder if self.outputs_only else None)
        outputs = recorder.outputs
        # A ranking metric would read kept probabilities in place of decision_function, which it prefers.
        free = "predict_proba" in outputs and not hasattr(last, "decision_function")
        seconds = 0.0 if free else perf_counter() - began

        def respond(method: str) -> Any:
            if method in outputs:
                return outputs[method]
            implied = implied_labels(last, outputs) if method == "predict" else None
            return (
                getattr(model, method)(X if X is test.X else protect_from_writes(X, False))
                if implied is None
                else implied
            )

        try:
            if classifies and self._labels is not None:
                truth = (self._labels, self._codes(outcome.fold, test))
                keep(outcome, returns, last, respond, truth, count_rows(test.X), seconds)
            elif not classifies and (
                "predict" in outputs or not returns.scores or self._uses_own_score(last)
            ):
                keep(outcome, returns, last, respond, None, count_rows(test.X), seconds)
        except Exception:
            if not returns.scores:  # Otherwise these are extras, which must not cost a search its scores.
                raise

    def _uses_own_score(self, model: Estimator) -> bool:
        """Whether a supervised model predicts inside a ``score`` of its own, where no recorder sees it."""
        passed_through = any(type(scorer) is PassthroughScorer for scorer in self.job.scorers.values())
        return passed_through and default_metric(model) is None and not hasattr(model, "labels_")

    @cached_property
    def _labels(self) -> Array | None:
        labels = labels_of(self.job.y)
        return labels if labels is not None and len(labels) <= MAX_LABELS else None

    def _codes(self, fold: FoldId, test: Rows) -> Array:
        codes = self.cache.get((fold, "codes"))
        if codes is None and self._labels is not None:
            codes = encode(test.y, self._labels)
            self.cache.put((fold, "codes"), codes)
        return codes

    def assess_training(self, outcome: Outcome, model: Estimator, train: Rows, quick: bool) -> None:
        target = self._target(outcome.fold, "train", train, quick)
        outcome.train_scores = self.scoring.score(model, train, target).values

    def _target(self, fold: FoldId, part: str, rows: Rows, quick: bool) -> Any:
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


def _spare(X: Any, model: Estimator) -> Any:
    """Rows for a second prediction. A model such as a scaler with ``copy=False`` writes to the first's."""
    return X if is_read_only(X) or never_mutates_input(model) else protect_from_writes(X, read_only=False)
