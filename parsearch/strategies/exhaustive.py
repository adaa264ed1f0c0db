"""The strategy of grid search, random search and cross-validation: ask for everything at once."""

from collections.abc import Sequence

from parsearch.core.records import Outcome, Request
from parsearch.core.strategy import Strategy


class Exhaustive(Strategy):
    """Evaluates fixed requests. With ``keep``, it holds the outcomes, ordered by candidate and fold."""

    def __init__(self, *requests: Request, keep: bool = False) -> None:
        self._requests = requests
        self._keep = keep
        self._outcomes: list[Outcome] = []

    def propose(self, slots: int, running: int) -> Sequence[Request]:
        requests, self._requests = self._requests, ()
        return requests

    def observe(self, outcome: Outcome) -> None:
        if self._keep:
            self._outcomes.append(outcome)

    @property
    def outcomes(self) -> list[Outcome]:
        return sorted(self._outcomes, key=lambda outcome: (outcome.candidate, outcome.fold))
