"""A model family with its space of parameters, and the ways to turn families into candidates."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from parsearch.automl.preparation import Preparation
from parsearch.core.protocols import Estimator
from parsearch.spaces.axes import Range
from parsearch.spaces.sampling import Dimensions, Grid, rounded_grid, rounded_sequence

_GRID_POINTS = 3
_REPEATS_BEFORE_GIVING_UP = 200


@dataclass(frozen=True)
class Family:
    """An estimator and the parameters to try for it.

    ``starts`` are tried first. One fit answers all the values of ``shared_axis``, so each
    draw is tried at all of them. ``draws`` is the family's share of a search, and ``grid`` stands in for
    ``space`` in a grid search.
    """

    name: str
    estimator: Estimator
    preparation: Preparation
    space: Dimensions
    starts: Sequence[Mapping[str, Any]] = ({},)
    shared_axis: str | None = None
    draws: int = 10
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def grid_space(self) -> Grid:
        return dict(self.grid) or rounded_grid(self.space, _GRID_POINTS)

    def bayes_space(self) -> Dimensions:
        """A Bayesian search chooses its own values along the shared axis, so that list becomes a range."""
        values = self.space.get(self.shared_axis or "", ())
        if self.shared_axis is None or isinstance(values, Range) or len(values) < 2:
            return self.space
        return {**self.space, self.shared_axis: Range(min(values), max(values), log=True)}


FamilyCandidate = tuple[Family, dict[str, Any]]


def draw_candidates(families: Sequence[Family], n_iter: int | None, seed: int) -> list[FamilyCandidate]:
    """Draw distinct candidates: ``n_iter`` of them, or as many as the families' ``draws`` come to.

    Every family's first start comes first, so that a short search compares the families. After that they
    take turns in proportion to their ``draws``.
    """

    def turns(position: int, family: Family) -> Iterator[tuple[float, int, FamilyCandidate]]:
        batches = islice(_batches(family, seed), None if n_iter else family.draws)
        for number, batch in enumerate(batches):
            for step, params in enumerate(batch):
                yield (number + (step > 0 and number == 0) / 2) / family.draws, position, (family, params)

    merged = heapq.merge(*(turns(*entry) for entry in enumerate(families)), key=lambda turn: turn[:2])
    return [candidate for *_, candidate in islice(merged, n_iter)]


def with_earlier(
    candidates: Sequence[FamilyCandidate], families: Sequence[Family], drawn: Mapping[str, int], seed: int
) -> list[FamilyCandidate]:
    """Add what an earlier search drew, by each family's name, so that a further family displaces nothing."""
    result = list(candidates)
    for family in families:
        have = sum(own is family for own, _ in candidates)
        if (wanted := drawn.get(family.name, 0)) > have:
            result += draw_candidates([family], wanted, seed)[have:]
    return result


def _batches(family: Family, seed: int) -> Iterator[list[dict[str, Any]]]:
    """Yield candidates that one fit answers, until the space has no new ones."""
    shared_values = family.space[family.shared_axis] if family.shared_axis else ()
    assert not isinstance(shared_values, Range)
    seen: set[str] = set()
    repeats = 0
    for point in _points(family, seed):
        # The untuned estimator stands alone, so that the search always holds it exactly.
        batch = [
            point,
            *(
                {**point, family.shared_axis: value}
                for value in shared_values
                if point and family.shared_axis
            ),
        ]
        keyed = {repr(sorted(params.items())): params for params in batch}
        fresh = [params for key, params in keyed.items() if key not in seen]
        seen.update(keyed)
        repeats = 0 if fresh else repeats + 1
        if repeats > _REPEATS_BEFORE_GIVING_UP:
            return
        if fresh:
            yield fresh


def _points(family: Family, seed: int) -> Iterator[dict[str, Any]]:
    yield from map(dict, family.starts)
    if family.space:
        yield from rounded_sequence(family.space, seed)
