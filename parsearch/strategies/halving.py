"""Successive halving: each round gives more resources to the best candidates of the round before."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from parsearch.core.records import Array, Outcome, Request
from parsearch.core.strategy import Strategy

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Round:
    number: int
    n_candidates: int
    n_resources: int


@dataclass(frozen=True)
class Schedule:
    """The size of every round, which no score changes. The figures are the same as scikit-learn's."""

    rounds: Sequence[Round]
    min_resources: int
    #: The rounds that it takes to get below ``factor`` candidates.
    required: int
    #: The rounds that fit between the least and the most resources.
    possible: int
    #: The candidates that would go on after the last round.
    remaining: int

    @classmethod
    def of(
        cls, n_candidates: int, factor: float, least: int, most: int, *, exhaust: bool, aggressive: bool
    ) -> Self:
        """``exhaust`` raises ``least`` so that the last round nears ``most``.

        ``aggressive`` repeats the first round's resources until few enough candidates are left.
        """

        def steps(ratio: float) -> int:
            return math.floor(math.log(ratio, factor)) + 1

        required = steps(n_candidates)
        if exhaust:
            least = max(least, most // factor ** (required - 1))  # type: ignore[assignment]
        possible = steps(most // least)
        count = required if aggressive else min(required, possible)
        delay = required - possible if aggressive else 0
        rounds = []
        for number in range(count):
            resources = int(factor ** max(number - delay, 0) * least)
            rounds.append(Round(number, n_candidates, min(resources, most)))
            n_candidates = math.ceil(n_candidates / factor)
        return cls(rounds, least, required, possible, n_candidates)


class Halving(Strategy):
    """``start`` makes a round's request. Once it is done, ``means`` gives its candidates' scores.

    The first round starts at once, so that the session sees its candidates before it chooses where to run.
    """

    def __init__(
        self,
        rounds: Sequence[Round],
        candidates: Sequence[Params],
        start: Callable[[Round, Sequence[Params]], Request],
        means: Callable[[Request], Array],
    ) -> None:
        self._later_rounds = list(rounds[1:])
        self._start = start
        self._means = means
        self._request = start(rounds[0], candidates)
        #: The results that the present round still lacks. None until it has been proposed.
        self._awaited: int | None = None

    def propose(self, slots: int, running: int) -> Sequence[Request]:
        if self._awaited == 0 and self._later_rounds:
            following = self._later_rounds.pop(0)
            self._request, self._awaited = self._start(following, self._best(following.n_candidates)), None
        if self._awaited is not None:
            return ()
        self._awaited = len(self._request.candidates) * len(self._request.folds)
        return [self._request]

    def observe(self, outcome: Outcome) -> None:
        assert self._awaited is not None
        self._awaited -= 1

    def _best(self, count: int) -> list[Params]:
        """From worse to better, with failures first. Ties fall as they do in scikit-learn's sort."""
        means = self._means(self._request)
        order = np.argsort(means)
        failed = np.isnan(means[order])
        return [self._request.candidates[at].params for at in [*order[failed], *order[~failed]][-count:]]
