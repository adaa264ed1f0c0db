"""Starts the refit of the likely winner on a slot that would otherwise sit out the last fits."""

from collections.abc import Callable, Sequence

import numpy as np

from parsearch.core.records import REFIT, Candidate, Outcome, Request, ReturnOptions
from parsearch.core.strategy import Strategy

# Abandoning a wrong guess costs a new process, so a quicker refit is not worth guessing.
_SHORTEST_SECONDS = 0.1


class EarlyRefit(Strategy):
    """Evaluates one request, whose candidates are numbered from zero. Only ``eligible`` ones are guessed."""

    def __init__(self, request: Request, metric: str, eligible: Callable[[Candidate], bool]) -> None:
        #: The refit of the guess, if it finished. The caller must still check that it is the winner's.
        self.refit: Outcome | None = None
        self._request = request
        self._metric = metric
        self._eligible = eligible
        self._proposed = False
        self._left = len(request.candidates) * len(request.folds)
        self._guess: int | None = None
        self._totals, self._folds, self._seconds = np.zeros((3, len(request.candidates)))

    def propose(self, slots: int, running: int) -> Sequence[Request]:
        if not self._proposed:
            self._proposed = True
            return [self._request]
        if self._guess is not None or not self._left or running >= slots:
            return ()
        leader = self._leader()
        candidate = self._request.candidates[leader]
        if self._seconds[leader] < _SHORTEST_SECONDS or not self._eligible(candidate):
            return ()
        self._guess = leader
        # Asking for scores makes a failure a value, so that a wrong guess cannot end the search.
        return [Request([candidate], [REFIT], ReturnOptions(scores=True, model=True))]

    def observe(self, outcome: Outcome) -> None:
        if outcome.fold == REFIT:
            self.refit = outcome
            return
        self._left -= 1
        self._totals[outcome.candidate] += outcome.scores.get(self._metric, np.nan)
        self._folds[outcome.candidate] += 1
        self._seconds[outcome.candidate] = outcome.fit_time

    def satisfied(self) -> bool:
        return not self._left and self._guess != self._leader()

    def _leader(self) -> int:
        with np.errstate(invalid="ignore"):
            means = np.nan_to_num(self._totals / self._folds, nan=-np.inf)
            # The totals depend on the order of arrival in their last digits, and the first of a tie wins.
            return int(np.isclose(means, means.max(), rtol=1e-12, atol=0).argmax())
