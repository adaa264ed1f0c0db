"""One candidate on all its folds, with the number of rounds at which its mean score is best."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from time import perf_counter
from traceback import format_exc

import numpy as np

from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array, Candidate, FoldId, Outcome, ReturnOptions, Stopping
from parsearch.planning.plan import StoppedCandidate
from parsearch.spaces.defaults import family_of
from parsearch.worker.context import WorkerContext
from parsearch.worker.fit_single import fit_single
from parsearch.worker.rows import Rows, protect_from_writes, split
from parsearch.worker.stopping.growth import GROWTHS
from parsearch.worker.stopping.round_scorer import RoundScorer


def best_rounds(
    curve: Callable[[int], Array], stopping: Stopping, deadline: float = np.inf
) -> tuple[int, float]:
    """The best allowed number of rounds, and its score. ``curve(n)`` gives the first n rounds' scores.

    If no round has a score, nothing speaks for fewer than the most.
    """
    allowed, length, wanted = stopping.allowed, 0, stopping.patience + 1
    while length < min(wanted, allowed[-1]):
        length = min(wanted, allowed[-1])
        scores = np.nan_to_num(curve(length), nan=-np.inf, neginf=-np.inf)
        # At a low rate, accuracy and its kin stay level for many rounds before they first move.
        level = (scores == scores[0]).all() and np.isfinite(scores[0])
        best = length if level else int(scores.argmax()) + 1
        wanted = max(best + stopping.patience, allowed[bisect_left(allowed, best)])
        wanted = wanted if perf_counter() < deadline else allowed[0]
    reached = np.array(allowed[: bisect_left(allowed, length + 1)])
    chosen = int(reached[scores[reached - 1].argmax()])
    score = float(scores[chosen - 1])
    return chosen if score > -np.inf else allowed[-1], score


class _FoldFit:
    """A candidate's fit on one fold, and its score after each round."""

    def __init__(self, context: WorkerContext, candidate: Candidate, fold: FoldId) -> None:
        assert candidate.stopping is not None
        context.heartbeat()
        context.seed(fold, candidate.index)
        self._context, self._fold = context, fold
        self._metric = candidate.stopping.metric
        ceiling = {candidate.stopping.parameter: candidate.stopping.allowed[-1]}
        self._whole = specs.instantiate(context.job.estimator, {**candidate.params, **ceiling})
        began = perf_counter()
        rows = split(context.job, context.fold(fold), self._whole)
        assert rows.test is not None
        self._train, self._test = rows.train, rows.test
        *self._steps, booster = (step for _, step in specs.stages(self._whole))
        *step_params, params = specs.route(self._whole, rows.fit_params)
        X = rows.train.X
        for step, own in zip(self._steps, step_params, strict=True):
            X = specs.fit_transform(step, X, rows.train.y, own)
        self._curve_rows = self._seen_by_scorer(self._test)
        parameter = candidate.stopping.parameter.rpartition("__")[2]
        test = self._curve_rows.X if context.outputs_only else self._transformed(rows.test.X)
        self._growth = GROWTHS[family_of(booster)](booster, parameter, X, rows.train.y, params, test)
        self._scorer: RoundScorer | None = None
        self._scores: list[float] = []
        self._step_seconds, self._boosting_seconds = perf_counter() - began, 0.0

    def _transformed(self, X: object) -> object:
        X = protect_from_writes(X, read_only=False) if self._steps else X
        for step in self._steps:
            X = step.transform(X)
        return X

    def _seen_by_scorer(self, rows: Rows) -> Rows:
        return rows._replace(X=self._transformed(rows.X)) if self._context.outputs_only else rows

    def _for_scorer(self, booster: Estimator) -> Estimator:
        if self._context.outputs_only:
            return booster
        return specs.assemble(self._whole, iter((*self._steps, booster)))

    def curve(self, length: int) -> list[float]:
        """It is level from where the model's own early stopping ended the fit."""
        began = perf_counter()
        self._growth.grow(length, self._score_round)
        self._boosting_seconds += perf_counter() - began
        return self._scores[:length] + self._scores[-1:] * (length - len(self._scores))

    def _score_round(self) -> None:
        began = perf_counter()
        if self._scorer is None:
            model = self._for_scorer(self._growth.latest())
            self._scorer = RoundScorer(self._context, model, self._curve_rows, self._metric)
        self._scores.append(self._scorer())
        self._boosting_seconds -= perf_counter() - began

    def outcome(self, plain: Candidate, rounds: int, returns: ReturnOptions) -> Outcome:
        """``plain`` is the candidate with its chosen ``rounds``."""
        context, growth = self._context, self._growth
        if not (growth.exact and context.outputs_only and rounds <= growth.rounds) or plain.hooks:
            return fit_single(context, plain, self._fold, returns)
        seconds = self._step_seconds + self._boosting_seconds * rounds / growth.rounds
        outcome, model = Outcome(plain.index, self._fold, fit_time=seconds), growth.model(rounds)
        began = perf_counter()
        context.assess(outcome, returns, model, self._curve_rows, quick=True)
        outcome.score_time = perf_counter() - began
        if returns.train_scores:
            context.assess_training(outcome, model, self._seen_by_scorer(self._train), quick=True)
        return outcome

    def close(self) -> None:
        self._growth.close()


def fit_stopped(context: WorkerContext, group: StoppedCandidate) -> Iterator[Outcome]:
    """An outcome for each fold. Folds that a candidate is too far behind to get are ``skipped``."""
    candidate, stopping = group.candidate, group.candidate.stopping
    assert stopping is not None
    context.cache.trim()
    began = perf_counter()
    fits: list[_FoldFit] = []
    bars: Sequence[float] = [*stopping.bars, *[-np.inf] * (len(group.folds) - 1 - len(stopping.bars)), np.inf]

    def mean_curve(length: int) -> Array:
        return np.mean([fit.curve(length) for fit in fits], axis=0)

    with ExitStack() as stack:
        try:
            for fold, bar in zip(group.folds, bars, strict=True):
                fits.append(stack.enter_context(closing(_FoldFit(context, candidate, fold))))
                if bar > -np.inf:
                    deadline = began + stopping.seconds * len(fits) / len(group.folds)
                    rounds, score = best_rounds(mean_curve, stopping, deadline)
                    if score < bar:
                        break
        except Exception:
            if context.job.raises:
                raise
            error = format_exc()
            yield from (Outcome(candidate.index, fold, fit_error=error) for fold in group.folds)
            return
        chosen = {stopping.parameter: rounds}
        for fit in fits:
            yield replace(fit.outcome(candidate.with_chosen(chosen), rounds, group.returns), chosen=chosen)
    yield from (Outcome(candidate.index, fold, skipped=True) for fold in group.folds[len(fits) :])
