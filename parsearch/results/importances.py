"""How much each parameter moves the score, and whether the winner lies at the edge of what was tried.

A forest learns the score from the parameters. A parameter's importance is the mean squared change in the
forest's prediction when that parameter alone takes another candidate's value: Sobol's total effect.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Literal

import numpy as np

from parsearch.core.records import Array
from parsearch.metrics.deciding_metric import direction
from parsearch.results.search_result import SearchResult

if TYPE_CHECKING:
    import pandas as pd

_MAX_CANDIDATES = 1000
_MIN_ROWS = 1000
_TREES = 24
# A few hopeless candidates would otherwise decide alone.
_CLIPPED_SHARE = 0.05
# A value counts as the edge within this share of the span that was tried.
_EDGE_WIDTH = 0.02


def importances(
    result: SearchResult, metric: str | None = None, among: Sequence[int] | None = None
) -> "pd.Series":
    """Shares that sum to 1, largest first, for the parameters that took several values with an effect.

    ``among`` limits the candidates. In halving only the first round counts, which is the one that has all.
    """
    import pandas as pd

    metric = metric or result.metric
    scores, random = direction(metric) * result.estimates(metric), np.random.default_rng(0)
    chosen = np.arange(len(scores)) if among is None else np.asarray(among, dtype=int)
    chosen = chosen[np.isfinite(scores[chosen]) & (result.rounds[chosen] == 0)]
    if len(chosen) > _MAX_CANDIDATES:
        chosen = random.choice(chosen, _MAX_CANDIDATES, replace=False)
    settings = [effective_params(result, candidate) for candidate in chosen.tolist()]
    names = dict.fromkeys(name for params in settings for name in params)
    columns = {name: column for name in names if (column := _Column.of(settings, name)).varies}
    effects = np.zeros(0)
    if columns:
        # Candidates from different spaces may differ in nothing but the parameters that they have.
        spaces = _Column.of([{"": " ".join(sorted(result.params[each]))} for each in chosen.tolist()], "")
        held = [] if _told_apart(spaces, list(columns.values())) else [spaces]
        effects = _total_effects(list(columns.values()), held, scores[chosen], random)
        effects = effects / effects.sum() if effects.any() else np.full(len(effects), 1 / len(effects))
    shares = pd.Series(effects, index=pd.Index(list(columns), name="parameter"), name="importance")
    return shares.sort_values(ascending=False, kind="stable")


def effective_params(result: SearchResult, candidate: int) -> Mapping[str, object]:
    """A scored candidate's parameters, without those that have no effect and those that its own fit chose."""
    params = result.params[candidate]
    if result.details is None:
        return params
    from parsearch.sharing.inert import inert_in_candidate

    inert = inert_in_candidate(result.details.estimator, params) | result.details.predictions.chosen
    return {name: value for name, value in params.items() if name not in inert}


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


@dataclass(frozen=True)
class _Column:
    """One parameter as features: the rank of a number, so that no scale is assumed, and a flag for others."""

    #: Each candidate's value, as a row of `features`. It is -1 where the parameter is absent.
    codes: Array
    features: Array

    @classmethod
    def of(cls, settings: Sequence[Mapping[str, object]], name: str) -> "_Column":
        from parsearch.core.keys import Describer

        describe = Describer()
        keys = {
            row: (0, params[name]) if _is_number(params[name]) else (1, str(describe(params[name])))
            for row, params in enumerate(settings)
            if name in params
        }
        levels = {key: code for code, key in enumerate(sorted(set(keys.values())))}
        codes = np.full(len(settings), -1)
        codes[list(keys)] = [levels[key] for key in keys.values()]
        numbers, ranks = sum(kind == 0 for kind, _ in levels), np.arange(len(levels))
        flags = ranks[:, np.newaxis] == ranks[numbers:]
        return cls(codes, np.column_stack([np.minimum(ranks, numbers), flags]))

    @property
    def varies(self) -> bool:
        return len(self.features) > 1

    def drawn(self, count: int, random: np.random.Generator) -> Array:
        return random.choice(self.codes[self.codes >= 0], count)


def _told_apart(spaces: _Column, columns: Sequence[_Column]) -> bool:
    """Whether some parameter, such as the model, already says which space each candidate is from."""
    return any(
        column.codes.min() >= 0
        and len(set(zip(column.codes, spaces.codes, strict=True))) == len(column.features)
        for column in columns
    )


def _total_effects(
    columns: Sequence[_Column], held: Sequence[_Column], scores: Array, random: np.random.Generator
) -> Array:
    from sklearn.ensemble import ExtraTreesRegressor

    scores = np.maximum(scores, np.quantile(scores, _CLIPPED_SHARE, method="lower"))
    if not np.ptp(scores):
        return np.zeros(len(columns))
    rows = np.tile(np.arange(len(scores)), -(-_MIN_ROWS // len(scores)))
    present = [column.codes[rows] >= 0 for column in columns]
    # Where a parameter has no effect, each copy of the candidate gets a random value for it. The forest
    # then learns just that, and cannot take a missing gamma for the kernel.
    blocks = [
        column.features[np.where(known, column.codes[rows], column.drawn(len(rows), random))]
        for column, known in zip(columns, present, strict=True)
    ]
    blocks += [column.features[column.codes[rows]] for column in held]
    forest = ExtraTreesRegressor(_TREES, random_state=0, n_jobs=1)
    forest.fit(np.hstack(blocks), (scores[rows] - scores.mean()) / scores.std())
    before, effects = forest.predict(np.hstack(blocks)), []
    for at, column in enumerate(columns):
        other = column.features[column.drawn(len(rows), random)]
        after = forest.predict(np.hstack([*blocks[:at], other, *blocks[at + 1 :]]))
        effects.append(np.mean((after - before) ** 2 * present[at]))
    return np.array(effects)


def edges(result: SearchResult, among: Sequence[int] | None = None) -> dict[str, Literal["low", "high"]]:
    """The leader's parameters that lie at an end of the values tried, where a wider range may do better."""
    leader = result.leader
    if leader is None:
        return {}
    scores = direction(result.metric) * result.estimates(result.metric)
    chosen = range(len(result.params)) if among is None else among
    tried = [each for each in chosen if result.ran[each].any()]
    found: dict[str, Literal["low", "high"]] = {}
    for name, best in effective_params(result, leader).items():
        values = {each: result.params[each][name] for each in tried if name in result.params[each]}
        numbers = {each: float(value) for each, value in values.items() if _is_number(value)}
        first_round = {value for each, value in numbers.items() if not result.rounds[each]}
        if leader not in numbers or len(first_round) < 3:
            continue
        low, high = min(first_round), max(first_round)
        scale = np.log if low > 0 and high / low >= 12 else np.asarray
        places = (scale(list(numbers.values())) - scale(low)) / (scale(high) - scale(low))
        place, rivals = places[list(numbers).index(leader)], np.array(list(numbers))
        # A value further in that does as well shows a plateau, which a wider range would only extend.
        as_good = (scores[rivals] >= scores[leader]) & (result.rounds[rivals] == result.rounds[leader])
        if (as_good & (np.abs(places - place) > _EDGE_WIDTH)).any():
            continue
        # Counts seldom go below 1, weights below 0, or shares above 1, and None is no limit at all.
        lowest = low == 0 or (low == 1 and isinstance(best, int | np.integer))
        highest = (high == 1 and scale is not np.log) or any(value is None for value in values.values())
        if place <= _EDGE_WIDTH and not lowest:
            found[name] = "low"
        elif place >= 1 - _EDGE_WIDTH and not highest:
            found[name] = "high"
    return found
