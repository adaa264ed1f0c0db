"""Several strategies at once, each with candidates and folds of its own, in one queue."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil

from parsearch.core.records import Candidate, Outcome, Request, cv_fold
from parsearch.core.strategy import Strategy


@dataclass(eq=False)
class Lane:
    """One strategy, and how its ids become those of the whole run."""

    strategy: Strategy
    #: The run's id for each of the strategy's folds.
    folds: Sequence[int]
    #: Gives the run's candidate for one of the strategy's.
    adopt: Callable[[Candidate], Candidate]
    #: Receives each outcome, with the strategy's own ids.
    deliver: Callable[[Sequence[Outcome]], None]
    waiting: int = 0
    ended: bool = False
    own_candidates: dict[int, int] = field(default_factory=dict)


class Interleaved(Strategy):
    def __init__(self, lanes: Sequence[Lane]) -> None:
        self._lanes = lanes
        self._homes = {fold: (lane, own) for lane in lanes for own, fold in enumerate(lane.folds)}

    def propose(self, slots: int, running: int) -> Sequence[Request]:
        live = [lane for lane in self._lanes if not lane.ended]
        return [request for lane in live for request in self._requests(lane, ceil(slots / len(live)))]

    def _requests(self, lane: Lane, slots: int) -> list[Request]:
        requests = []
        for request in () if lane.strategy.satisfied() else lane.strategy.propose(slots, lane.waiting):
            candidates = [lane.adopt(candidate) for candidate in request.candidates]
            for adopted, own in zip(candidates, request.candidates, strict=True):
                lane.own_candidates[adopted.index] = own.index
            lane.waiting += len(candidates) * len(request.folds)
            requests.append(
                Request(candidates, [lane.folds[cv_fold(fold)] for fold in request.folds], request.ask)
            )
        lane.ended = not lane.waiting or lane.strategy.satisfied()
        return requests

    def observe(self, outcome: Outcome) -> None:
        lane, fold = self._homes[cv_fold(outcome.fold)]
        lane.waiting -= 1
        if not lane.ended:
            own = replace(outcome, candidate=lane.own_candidates[outcome.candidate], fold=fold)
            lane.strategy.observe(own)
            lane.deliver([own])
            lane.ended = lane.strategy.satisfied()

    def has_more(self) -> bool:
        return any(lane.strategy.has_more() for lane in self._lanes if not lane.ended)

    def satisfied(self) -> bool:
        return all(lane.ended for lane in self._lanes)
