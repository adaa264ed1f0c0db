"""The default surrogate: a Gaussian process, and the improvement that it expects for the cost."""

from typing import get_args

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import erfcx

from parsearch.core.records import Array
from parsearch.spaces.space import Space
from parsearch.strategies.bayes.cost import log_cost
from parsearch.strategies.bayes.gaussian_process import GaussianProcess
from parsearch.strategies.bayes.surrogate import Aim, Evidence

# The process takes cubic time, so it sees the best points and an even sample of the rest.
_MAX_POINTS = 120
_COST_POWER = 0.4
# Points scored for one proposal: uniform ones, ones near the best results, and ones near the best of those.
_ANYWHERE, _NEARBY, _REFINED = 64, 128, 64
_PARENTS = 6
# The least distance from known points. Without it, an overconfident process would stay at one point.
_MIN_DISTANCE: dict[Aim, float] = {"fine": 1e-9, "broad": 0.04, "rival": 0.08}


class ExpectedImprovement:
    def __init__(self, space: Space, random: np.random.Generator) -> None:
        self._space = space
        self._random = random
        self._ordered = np.array([axis.ordered for axis in space.axes], dtype=bool)
        self._processes = {aim: GaussianProcess(self._ordered, aim == "broad") for aim in get_args(Aim)}
        self._categories = [at for at in space.varying if not self._ordered[at]]

    def suggest(self, evidence: Evidence) -> tuple[Array, float]:
        ranked = np.argsort(-evidence.values, kind="stable")
        values, best, pinned = evidence.values, evidence.best, {}
        if evidence.aim == "rival" and self._categories:
            axis, level = self._other_category(evidence.points[ranked[0]])
            pinned = {axis: level}
            # Compare only within that category, which a poor first try may have left far behind.
            if len(same_category := ranked[evidence.points[ranked, axis] == level]):
                values = (values - values[same_category].mean()) / (values[same_category].std() or 1.0)
                ranked, best = same_category, values[same_category[0]]
        if len(ranked) > _MAX_POINTS:
            top = _MAX_POINTS // 2
            rest = np.linspace(top, len(ranked) - 1, _MAX_POINTS - top).astype(int)
            ranked = np.concatenate([ranked[:top], ranked[rest]])
        points, values, fold_weights = evidence.points[ranked], values[ranked], evidence.fold_weights[ranked]
        process = self._processes["rival" if pinned else "broad" if evidence.aim == "broad" else "fine"]
        low, high = self._region(points, evidence)
        parents, effective = points[:_PARENTS], self._space.effective
        points, pending = effective(points), effective(evidence.pending[-_MAX_POINTS:])
        process.tune(points, values, fold_weights, len(evidence.values))
        predict, known = (
            process.posterior(points, values, fold_weights, pending),
            np.vstack([points, pending]),
        )
        cost = log_cost(self._space, effective(evidence.proposed), evidence.seconds)
        # Counting on noise favours points that are good on average, and would stall on a smooth score.
        noise = process.noise * (evidence.aim == "broad")

        least_distance = _MIN_DISTANCE[evidence.aim] * (high - low).min(initial=1)

        def snapped(pool: Array) -> Array:
            pool = np.clip(pool, low, high)
            pool[:, list(pinned)] = list(pinned.values())
            return self._space.snap(pool)

        def acquisition(queries: Array) -> Array:
            queries = effective(queries)
            mean, variance = predict(queries)
            spread = np.sqrt(variance + noise)
            gain = np.log(spread) + _log_gain((mean - best) / spread) - _COST_POWER * cost(queries)
            too_close = cdist(queries, known, "chebyshev").min(axis=1) < least_distance
            return gain - 1e7 * too_close

        anywhere = low + (high - low) * self._random.random((_ANYWHERE, len(self._ordered)))
        pool = snapped(np.vstack([anywhere, self._around(parents, _NEARBY, 0.4 * (high - low))]))
        gains = acquisition(pool)
        refined = snapped(self._around(pool[np.argsort(-gains)[:_PARENTS]], _REFINED, 0.15 * (high - low)))
        pool, gains = np.vstack([pool, refined]), np.concatenate([gains, acquisition(refined)])
        return pool[np.argsort(-gains, kind="stable")], float(gains.max())

    def _region(self, ranked: Array, evidence: Evidence) -> tuple[Array, Array]:
        """The corners of the box to propose in, from the known points, best first."""
        return np.zeros(len(self._ordered)), np.ones(len(self._ordered))

    def _other_category(self, leader: Array) -> tuple[int, float]:
        at = int(self._random.choice(self._categories))
        axis = self._space.axes[at]
        levels = np.array([axis.level(number) for number in range(axis.size or 0)])
        return at, float(self._random.choice(levels[levels != leader[at]]))

    def _around(self, parents: Array, count: int, step_size: Array) -> Array:
        """Neighbours that keep about half of a parent's values, and so often its cached pipeline prefix."""
        random, shape = self._random, (count, len(self._ordered))
        points = parents[random.integers(len(parents), size=count)]
        steps = random.normal(size=shape) * step_size * random.uniform(0.1, 1, size=(count, 1))
        moved = np.where(self._ordered, points + steps, random.random(shape))
        return np.where(random.random(shape) < np.where(self._ordered, 0.6, 0.3), moved, points)


def _log_gain(lead: Array) -> Array:
    """The logarithm of E[max(lead + Z, 0)] for a standard normal Z, accurate far into the tail."""
    lead = np.clip(lead, -1e3, 20)
    ratio = np.sqrt(np.pi / 2) * erfcx(-lead / np.sqrt(2))
    return np.log1p(lead * ratio) - (lead**2 + np.log(2 * np.pi)) / 2
