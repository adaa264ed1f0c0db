"""Several strategies at once, each with candidates and folds of its own, in one queue."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil

from parsearch.core.records import Candidate, Outcome, Request, cv_fold
from parsearch.core.strategy import Strategy


@dataclass(eq=False)
class Part:
    """One of the strategies, and how its ids become those of the whole run."""

    strategy: Strategy
    #: The run's id for each of the strategy's folds.
    folds: Sequence[int]
    #: Gives the run's candidate for one of the strategy's.
    register: Callable[[Candidate], Candidate]
    #: Receives each outcome, with the strategy's own ids.
    deliver: Callable[[Sequence[Outcome]], None]
    #: What the strategy raised when it was asked for requests. That ends this part alone.
    error: Exception | None = None
    waiting: int = 0
    ended: bool = False
    own_candidates: dict[int, int] = field(default_factory=dict)


class Interleaved(Strategy):
    """``width`` turns the slots that there are into the number to plan for.

    A part's share of them does not grow as others end, or its requests would depend on timing.
    ``proposed`` is called after each turn of requests.
    """

    def __init__(
        self, parts: Sequence[Part], width: Callable[[int], int], proposed: Callable[[], None]
    ) -> None:
        self._parts = parts
        self._width = width
        self._proposed = proposed
        self._owners = {fold: (part, own) for part in parts for own, fold in enumerate(part.folds)}

    def propose(self, slots: int, running: int) -> Sequence[Request]:
        share = ceil(self._width(slots) / len(self._parts))
        requests = [each for part in self._parts if not part.ended for each in self._requests(part, share)]
        self._proposed()
        return requests

    def _requests(self, part: Part, slots: int) -> list[Request]:
        try:
            own_requests = () if part.strategy.satisfied() else part.strategy.propose(slots, part.waiting)
        except Exception as error:
            part.error, part.ended = error, True
            return []
        requests = []
        for request in own_requests:
            candidates = [part.register(candidate) for candidate in request.candidates]
            for registered, own in zip(candidates, request.candidates, strict=True):
                part.own_candidates[registered.index] = own.index
            part.waiting += len(candidates) * len(request.folds)
            folds = [part.folds[cv_fold(fold)] for fold in request.folds]
            requests.append(replace(request, candidates=candidates, folds=folds))
        part.ended = not part.waiting or part.strategy.satisfied()
        return requests

    def observe(self, outcome: Outcome) -> None:
        part, fold = self._owners[cv_fold(outcome.fold)]
        part.waiting -= 1
        if not part.ended:
            own = replace(outcome, candidate=part.own_candidates[outcome.candidate], fold=fold)
            part.strategy.observe(own)
            part.deliver([own])
            part.ended = part.strategy.satisfied()

    def has_more(self) -> bool:
        return any(part.strategy.has_more() for part in self._parts if not part.ended)

    def satisfied(self) -> bool:
        return all(part.ended for part in self._parts)
