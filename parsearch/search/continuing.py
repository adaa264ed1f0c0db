"""Lets a Bayesian search go on from earlier results, in spaces that may have changed."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

from parsearch.core.keys import Describer
from parsearch.core.records import Candidate, Outcome, Request, ReturnOptions, cv_fold
from parsearch.runtime.earlier import EarlierCandidate
from parsearch.runtime.session import Session
from parsearch.spaces.axes import Choice
from parsearch.spaces.parsing import OwnValues
from parsearch.spaces.placing import Place, place
from parsearch.spaces.space import Space
from parsearch.strategies.bayes.proposer import Proposal, Proposer
from parsearch.strategies.bayes.strategy import AGGRESSIVE_RULE, BayesStrategy
from parsearch.strategies.exhaustive import Exhaustive
from parsearch.strategies.racing.fold_scores import FoldScores

Placed = tuple[EarlierCandidate, Place]


class Continuation:
    """Call `gather` and then `hand_over`, once the session has its folds and before the strategy runs.

    ``register`` makes a candidate from parameters and a proposal's number. The strategy must use the
    `register` of this object, so that `candidates` has everything that a later search can go on from.
    """

    def __init__(
        self,
        session: Session,
        spaces: Sequence[Space],
        own_values: OwnValues,
        register: Callable[[Mapping[str, Any], int], Candidate],
    ) -> None:
        #: The earlier candidates, inside the spaces or not, and then the new ones.
        self.candidates: list[EarlierCandidate] = []
        self._session = session
        self._spaces = spaces
        self._own_values = own_values
        self._register = register
        self._name = uuid4().hex[:8]
        self._by_index: dict[int, EarlierCandidate] = {}
        self._in_journal: set[EarlierCandidate] = set()
        self._choices: dict[str, list[object]] = defaultdict(list)
        for space in spaces:
            for name, axis in zip(space.names, space.axes, strict=True):
                if isinstance(axis, Choice):
                    self._choices[name] += axis.values
                    session.possible_values += axis.values
        session.listeners.append(self._keep)

    def register(self, params: Mapping[str, Any], number: int) -> Candidate:
        candidate = self._register(params, number)
        self.candidates.append(EarlierCandidate(params, f"{self._name}/{number}"))
        self._by_index[candidate.index] = self.candidates[-1]
        return candidate

    def _keep(self, outcome: Outcome) -> None:
        if earlier := self._by_index.get(outcome.candidate):
            earlier.outcomes[cv_fold(outcome.fold)] = outcome
            earlier.params = {**earlier.params, **(outcome.chosen or {})}

    def gather(self, last_fit: Sequence[EarlierCandidate], call: object, returns: ReturnOptions) -> None:
        """Collect the results of the last fit and of the journal.

        ``call`` is whatever decides the proposals besides the spaces. A call that the journal has seen
        starts from what it started from then, and so is replayed.
        """
        self.candidates += last_fit
        if resumer := self._session.resumer:
            spaces = [(space.names, space.axes, space.quota) for space in self._spaces]
            stored, describe = resumer.earlier((spaces, call), self._choices, returns), Describer()
            known = {describe(sorted(each.params.items())) for each in last_fit}
            stored = [each for each in stored if describe(sorted(each.params.items())) not in known]
            self._in_journal.update(stored)
            self.candidates += stored

    def hand_over(self, strategy: BayesStrategy, proposer: Proposer, complete: bool) -> bool:
        """Give the strategy the earlier results. With ``complete``, candidates get the folds that they lack.

        Returns False if the time ran out.
        """
        proposals, outside = self._sorted_out()
        if outside:
            scores = FoldScores(len(strategy.config.folds), AGGRESSIVE_RULE)
            # Those inside show how hard each fold is, so that both kinds are estimated alike.
            for earlier, _ in [*outside, *(each for proposal in proposals for each in proposal)]:
                row = scores.enter(1, related=False)[0]
                for fold, outcome in earlier.outcomes.items():
                    scores.add(row, fold, strategy.config.score(outcome))
            all_rows, count = scores.estimates(), len(outside)
            estimates = replace(all_rows, means=all_rows.means[:count], seen=all_rows.seen[:count])
            proposer.learn_from([(where.space, where.point) for _, where in outside], estimates)
        candidates = [
            [self._adopt(*each, number) for each in proposal] for number, proposal in enumerate(proposals)
        ]
        in_time = self._replay([each for together in candidates for each in together], strategy, complete)
        for proposal, together in zip(proposals, candidates, strict=True):
            settings = [(where.point, where.params) for _, where in proposal]
            outcomes = [earlier.outcomes for earlier, _ in proposal]
            strategy.inherit(Proposal(proposal[0][1].space, settings), together, outcomes)
        return in_time

    def _sorted_out(self) -> tuple[list[list[Placed]], list[Placed]]:
        """The candidates inside the spaces, by proposal, and those outside."""
        proposals: dict[object, list[Placed]] = defaultdict(list)
        outside, seen, describe = [], set(), Describer()
        for earlier in self.candidates:
            where = place(earlier.params, self._spaces, self._own_values)
            if where is None or (key := describe(dict(where.params))) in seen:
                continue
            if where.outside:
                outside.append((earlier, where))
                continue
            seen.add(key)
            # A grid asks for many fits at once. One proposal is those candidates that one fit answers.
            space = self._spaces[where.space]
            rest = dict(where.params)
            if space.shared_axis and space.shared_axis.applies(where.params):
                del rest[space.names[space.shared_axis.axis]]
            proposals[earlier.request, where.space, describe(rest)].append((earlier, where))
        return list(proposals.values()), outside

    def _adopt(self, earlier: EarlierCandidate, where: Place, number: int) -> Candidate:
        candidate = self._register(where.params, number)
        self._by_index[candidate.index] = earlier
        if resumer := self._session.resumer:
            resumer.stored_as[candidate.index] = earlier.params
        return candidate

    def _replay(self, candidates: Sequence[Candidate], strategy: BayesStrategy, complete: bool) -> bool:
        """Pass the earlier outcomes through the session. A journal's are requested, so it checks them."""
        wanted: dict[tuple[int, ...], list[Candidate]] = defaultdict(list)
        kept: list[Outcome] = []
        for candidate in candidates:
            earlier = self._by_index[candidate.index]
            folds = strategy.config.folds if complete else sorted(earlier.outcomes)
            if earlier in self._in_journal:
                earlier.outcomes = {}
            kept += [
                replace(each, candidate=candidate.index, resumed=True) for each in earlier.outcomes.values()
            ]
            wanted[tuple(fold for fold in folds if fold not in earlier.outcomes)].append(candidate)
        if kept:
            self._session.deliver(kept)
        requests = [Request(each, folds, strategy.config.returns) for folds, each in wanted.items() if folds]
        return not requests or self._session.run(Exhaustive(*requests))
