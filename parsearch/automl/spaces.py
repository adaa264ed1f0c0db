"""A model family with its space of parameters, and the ways to turn families into candidates."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

import numpy as np
from scipy import stats

from parsearch.automl.preparation import Preparation

_GRID_POINTS = 3
_REPEATS_BEFORE_GIVING_UP = 200


@dataclass(frozen=True)
class Range:
    """Numbers from ``low`` to ``high``. They are whole if both ends are; ``log`` spreads them by ratio."""

    low: float
    high: float
    log: bool = False

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def at(self, share: float) -> float:
        """Return the value that has this share of the range below it."""
        low, high = (self.low - 0.499, self.high + 0.499) if self.whole else (self.low, self.high)
        value = float(low * (high / low) ** share if self.log else low + (high - low) * share)
        # Three digits are easier to read and to type, and no model can tell the difference.
        rounded = round(value) if self.whole else float(f"{value:.3g}")
        return rounded if self.low <= rounded <= self.high else min(max(value, self.low), self.high)


Space = Mapping[str, Range | Sequence[Any]]


@dataclass(frozen=True)
class Family:
    """An estimator and the parameters to try for it.

    ``starts`` are tried first. One fit answers all the values of ``shared_axis``, so each
    draw is tried at all of them. ``draws`` is the family's share of a search, and ``grid`` stands in for
    ``space`` in a grid search.
    """

    name: str
    estimator: Any
    preparation: Preparation
    space: Space
    starts: Sequence[Mapping[str, Any]] = ({},)
    shared_axis: str | None = None
    draws: int = 10
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def grid_space(self) -> dict[str, Sequence[Any]]:
        shares = np.linspace(0, 1, _GRID_POINTS)
        return dict(self.grid) or {
            name: list(dict.fromkeys(map(values.at, shares))) if isinstance(values, Range) else values
            for name, values in self.space.items()
        }


Proposal = tuple[Family, dict[str, Any]]


def draw_proposals(families: Sequence[Family], n_iter: int | None, seed: int) -> list[Proposal]:
    """Draw distinct candidates: ``n_iter`` of them, or as many as the families' ``draws`` come to.

    Every family's first start comes first, so that a short search compares the families. After that they
    take turns in proportion to their ``draws``.
    """

    def turns(position: int, family: Family) -> Iterator[tuple[float, int, Proposal]]:
        batches = islice(_batches(family, seed), None if n_iter else family.draws)
        for number, batch in enumerate(batches):
            for step, params in enumerate(batch):
                yield (number + (step > 0 and number == 0) / 2) / family.draws, position, (family, params)

    merged = heapq.merge(*(turns(*entry) for entry in enumerate(families)), key=lambda turn: turn[:2])
    return [proposal for *_, proposal in islice(merged, n_iter)]


def _batches(family: Family, seed: int) -> Iterator[list[dict[str, Any]]]:
    """Yield candidates that one fit answers, until the space has no new ones."""
    rungs = family.space[family.shared_axis] if family.shared_axis else ()
    assert not isinstance(rungs, Range)
    seen: set[str] = set()
    repeats = 0
    for point in _points(family, seed):
        # The untuned estimator stands alone, so that the search always holds it exactly.
        batch = [
            point,
            *({**point, family.shared_axis: rung} for rung in rungs if point and family.shared_axis),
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
    if not family.space:
        return
    # A low-discrepancy sequence covers a space more evenly than independent draws, most of all a few of them.
    sequence = stats.qmc.Halton(len(family.space), seed=seed)
    for _ in count():
        yield {
            name: values.at(share) if isinstance(values, Range) else values[int(share * len(values))]
            for (name, values), share in zip(family.space.items(), sequence.random()[0], strict=True)
        }
