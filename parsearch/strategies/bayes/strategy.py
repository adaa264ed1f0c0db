"""A race whose candidates are proposed one at a time, from what the earlier ones have shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from parsearch.core.records import Array, Candidate, Outcome
from parsearch.strategies.bayes.proposer import Proposal, Proposer
from parsearch.strategies.racing.fold_scores import EliminationRule, Estimates
from parsearch.strategies.racing.race import CandidateBatch, Race, RaceConfig

#: Dropping a good point by bad luck costs little, since its neighbours will be proposed.
AGGRESSIVE_RULE = EliminationRule(first_folds=1, deviations=0.8, indifference=0.0, pooled_share=0.0)
# The share of a search's fits that a proposal may know nothing of.
_UNREAD_SHARE = 1 / 16


@dataclass(frozen=True)
class Trial:
    """One proposal: its space, and the rows and points of the candidates that its fits answer."""

    space: int
    rows: range
    points: Sequence[Array] = field(repr=False)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


class BayesStrategy(Race):
    """Races each proposal as one batch.

    ``register`` makes a candidate from parameters and a proposal's number. ``should_stop`` is asked after
    each proposal has ended.
    """

    def __init__(
        self,
        config: RaceConfig,
        proposer: Proposer,
        register: Callable[[Mapping[str, Any], int], Candidate],
        race: bool,
        should_stop: Callable[["BayesStrategy", Trial], bool] | None = None,
    ) -> None:
        rule = AGGRESSIVE_RULE if race else replace(AGGRESSIVE_RULE, first_folds=len(config.folds))
        super().__init__(config, rule, depth_first=True)
        self.trials: list[Trial] = []
        #: The numbers of the proposals that have ended, in that order.
        self.ended: dict[int, None] = {}
        self._proposer = proposer
        self._register = register
        self._should_stop = should_stop
        self._untold: list[Trial] = []
        self._stopped = False

    def inherit(
        self, proposal: Proposal, candidates: Sequence[Candidate], outcomes: Sequence[Mapping[int, Outcome]]
    ) -> None:
        """Take over an earlier proposal, with each candidate's outcomes by the position of their fold."""
        number, rows = len(self.trials), self.enter(candidates, related=True)
        self._proposer.inherit(proposal)
        self.trials.append(Trial(proposal.space, rows, [point for point, _ in proposal.settings]))
        self.ended[number] = None
        lacking: dict[tuple[int, ...], list[int]] = {}
        for row, by_fold in zip(rows, outcomes, strict=True):
            for fold, outcome in by_fold.items():
                self.fold_scores.add(row, fold, self.config.score(outcome))
            folds = tuple(fold for fold in range(self.fold_scores.n_folds) if fold not in by_fold)
            lacking.setdefault(folds, []).append(row)
        self._ready.extend(CandidateBatch(number, each, folds) for folds, each in lacking.items() if folds)

    def evidence(self) -> Estimates:
        """What the proposals go by."""
        return self.fold_scores.estimates()

    def next_proposal(self) -> Proposal | None:
        # More threads would only take cores from the fits, and could change the last digits.
        with _thread_pools().limit(limits=1, user_api="blas"):
            return self._proposer.propose(self.evidence())

    def new_batch(self, slots: int) -> CandidateBatch | None:
        if self._stopped:
            return None
        fold_scores, number = self.fold_scores, len(self.trials)
        means, counts = fold_scores.estimates().means, fold_scores.counts
        if (proposal := self.next_proposal()) is None:
            return None
        rows = self.enter([self._register(params, number) for _, params in proposal.settings], related=True)
        self.trials.append(Trial(proposal.space, rows, [point for point, _ in proposal.settings]))
        # Once every fold's difficulty is known, each takes its turn as the first, so that the search does
        # not settle on what suits one of them.
        known = ((counts == fold_scores.n_folds) & ~np.isnan(means)).any()
        return CandidateBatch(number, rows, self.fold_order(number if known else 0))

    def lag(self, slots: int) -> int:
        # On many cores, a whole search could otherwise be proposed before its first result was read.
        fits = self._proposer.total * self.fold_scores.n_folds
        return min(super().lag(slots), max(slots, int(_UNREAD_SHARE * fits)))

    def next_fold_count(self, batch: CandidateBatch, done: int) -> int:
        means = self.fold_scores.estimates().means
        complete = means[(self.fold_scores.counts == self.fold_scores.n_folds) & ~np.isnan(means)]
        leading = means[list(batch.rows)].max() >= (complete.max() if len(complete) else np.nanmax(means))
        return 2 * done if leading else super().next_fold_count(batch, done)

    def on_scores(self, batch: CandidateBatch, outcomes: Sequence[Outcome]) -> None:
        whole = len(batch.rows) == len(self.trials[batch.number].rows)
        if self.config.planned_slots is None and whole and not any(outcome.error for outcome in outcomes):
            seconds = sum(outcome.cpu_seconds for outcome in outcomes)
            self._proposer.timed(batch.number, seconds * len(batch.rows) / len(outcomes))

    def on_batch_end(self, batch: CandidateBatch) -> None:
        if batch.number not in self.ended:
            self.ended[batch.number] = None
            self._untold.append(self.trials[batch.number])
        if self._should_stop is None:
            return
        # A callback may read the search's best_score_, so it waits for the first complete candidate.
        scored = ~np.isnan(self.fold_scores.estimates().means)
        if not scored.any() or (self.fold_scores.counts[scored] == self.fold_scores.n_folds).any():
            while self._untold and not self._stopped:
                self._stopped = self._should_stop(self, self._untold.pop(0))

    def findings(self, space: int) -> tuple[Array, Array]:
        """The best point of each ended proposal in a space, and its score.

        A failure gets the worst score. No partial estimate is put above the best complete mean.
        """
        means = self.fold_scores.estimates().means
        scored = ~np.isnan(means)
        complete = scored & (self.fold_scores.counts == self.fold_scores.n_folds)
        ceiling = np.nextafter(means[complete].max(), -np.inf) if complete.any() else np.inf
        scores = np.where(complete, means, np.minimum(means, ceiling))
        scores[~scored] = means[scored].min() if scored.any() else 0.0
        trials = [trial for number in self.ended if (trial := self.trials[number]).space == space]
        best = [(trial, int(scores[trial.rows].argmax())) for trial in trials]
        points = np.array([trial.points[at] for trial, at in best])
        return points, scores[[trial.rows[at] for trial, at in best]]
