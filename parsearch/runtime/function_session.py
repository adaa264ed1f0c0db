"""A session that calls a plain function, with the isolation, retries, journal and progress of a search."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from parsearch.core.records import Fold, Request, ReturnOptions
from parsearch.planning.job import RETURN_VALUE
from parsearch.runtime.session import Session
from parsearch.strategies.exhaustive import Exhaustive

# A journal recognises a call by its parameters, so they must not depend on the size of the cluster.
_JOURNAL_SLOTS = 32


class FunctionSession(Session):
    """Runs a `parsearch.planning.job.FunctionJob`. Each candidate is one call.

    `map` gives the return values. To search for the parameters with the best value, `run` a strategy whose
    requests are for `fold_ids` and ask for scores.
    """

    #: A call uses no split. Results are stored by candidate and fold, so all calls count as one fold.
    fold_ids = range(1)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.push(super().__enter__())
            self._register_folds([Fold(0, None, np.arange(0))])
            stack.pop_all()
        return self

    def map(self, calls: Callable[[int], Iterable[Mapping[str, Any]]]) -> list[Any]:
        """The function's return values, in order. No time budget applies.

        ``calls(slots)`` gives the parameters of each call, once it is known how many can run at a time.
        """

        def request(slots: int) -> Request:
            slots = slots if self.settings.journal is None else _JOURNAL_SLOTS
            candidates = [self.add_candidate(params) for params in calls(slots)]
            self.work.asked += len(candidates)
            return Request(candidates, self.fold_ids, ReturnOptions(scores=False, responses=(RETURN_VALUE,)))

        strategy = _OneRequest(request)
        self.run(strategy, budgeted=False)
        return [
            outcome.responses[RETURN_VALUE] if outcome.responses else self.job.error_score
            for outcome in strategy.outcomes
        ]


class _OneRequest(Exhaustive):
    """Makes its request from the number of slots."""

    def __init__(self, request: Callable[[int], Request]) -> None:
        super().__init__(keep=True)
        self._request: Callable[[int], Request] | None = request

    def propose(self, slots: int, running: int) -> Sequence[Request]:
        request, self._request = self._request, None
        return [request(slots)] if request else []
