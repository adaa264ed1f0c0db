"""How a journal keeps candidates with early stopping.

Their results are those of plain fits with the chosen rounds, and are stored as such. A further record says
which rounds were chosen, and which folds were skipped.
"""

from collections.abc import Sequence
from typing import NamedTuple

from parsearch.core.records import Candidate, FoldId, Outcome
from parsearch.journal.fingerprint import fingerprint
from parsearch.journal.store import Journal


class Decision(NamedTuple):
    chosen: dict[str, int]
    #: How many folds were fitted, from the first of the request.
    folds: int


class StoppedResults:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        #: By index: the candidate as it was requested, and the name of its decision in the journal.
        self._requested: dict[int, tuple[Candidate, str]] = {}

    def request(self, candidate: Candidate, folds: Sequence[FoldId], key: str) -> Candidate | None:
        """The plain candidate that this one became before, if any. ``key`` names its job and parameters."""
        name = f"stopped/{fingerprint((key, repr(candidate.stopping), list(folds)))}"
        self._requested[candidate.index] = (candidate, name)
        decision = self.decision(candidate)
        return decision and candidate.with_chosen(decision.chosen)

    def decision(self, candidate: Candidate) -> Decision | None:
        stored = self._journal.draw(self._requested[candidate.index][1])
        return stored and Decision(*stored)

    def decide(self, outcomes: Sequence[Outcome]) -> Candidate | None:
        """Note what one candidate's new outcomes show. Gives the plain candidate, if it was stopped."""
        if outcomes[0].candidate not in self._requested:
            return None
        candidate, name = self._requested[outcomes[0].candidate]
        chosen = dict(outcomes[0].chosen or {})
        self._journal.store_draw(name, Decision(chosen, len(outcomes)))
        return candidate.with_chosen(chosen)
