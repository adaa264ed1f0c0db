"""The default surrogate: a Gaussian process, and the improvement that it expects for the cost."""

import numpy as np
from scipy.special import erfcx

from parsearch.core.records import Array
from parsearch.strategies.bayes.cost import log_cost
from parsearch.strategies.bayes.process import GaussianProcess
from parsearch.strategies.bayes.space import Space
from parsearch.strategies.bayes.surrogate import Evidence

# The process takes cubic time, so it sees the best points and an even sample of the rest.
_MOST_POINTS = 120
_RETUNE_AFTER = 1.25
_RETUNE_AT_LEAST_EVERY = 50
_COST_POWER = 0.25
_ANYWHERE, _NEARBY, _REFINED = 64, 128, 64
_PARENTS = 6


class ExpectedImprovement:
    def __init__(self, space: Space, random: np.random.Generator) -> None:
        self._space = space
        self._random = random
        self._ordered = np.array([axis.ordered for axis in space.axes], dtype=bool)
        self._process = GaussianProcess(self._ordered)
        self._retune_at = 0.0

    def suggest(self, evidence: Evidence) -> tuple[Array, float]:
        ranked = np.argsort(-evidence.values, kind="stable")
        if len(ranked) > _MOST_POINTS:
            top = _MOST_POINTS // 2
            rest = np.linspace(top, len(ranked) - 1, _MOST_POINTS - top).astype(int)
            ranked = np.concatenate([ranked[:top], ranked[rest]])
        points, values, tilts = evidence.points[ranked], evidence.values[ranked], evidence.tilts[ranked]
        if (count := len(evidence.values)) >= self._retune_at:
            self._process.tune(points, values, tilts)
            self._retune_at = min(count * _RETUNE_AFTER, count + _RETUNE_AT_LEAST_EVERY)
        predict = self._process.posterior(points, values, tilts, evidence.pending[-_MOST_POINTS:])
        cost = log_cost(self._space, evidence.proposed, evidence.seconds)

        # Counting on noise keeps proposals near the best point. That suits a rough score and stalls on a
        # smooth one, so every other proposal does.
        luck = self._process.noise * (len(evidence.proposed) % 2)

        def promise(queries: Array) -> Array:
            mean, variance = predict(queries)
            spread = np.sqrt(variance + luck)
            return np.log(spread) + _log_gain((mean - evidence.best) / spread) - _COST_POWER * cost(queries)

        anywhere = self._random.random((_ANYWHERE, len(self._ordered)))
        pool = self._space.snap(np.vstack([anywhere, self._around(points[:_PARENTS], _NEARBY, 0.4)]))
        promises = promise(pool)
        refined = self._space.snap(self._around(pool[np.argsort(-promises)[:_PARENTS]], _REFINED, 0.15))
        pool, promises = np.vstack([pool, refined]), np.concatenate([promises, promise(refined)])
        return pool[np.argsort(-promises, kind="stable")], float(promises.max())

    def _around(self, parents: Array, count: int, reach: float) -> Array:
        """Neighbours that keep about half of a parent's values, and so often its cached stem."""
        random, shape = self._random, (count, len(self._ordered))
        points = parents[random.integers(len(parents), size=count)]
        steps = random.normal(size=shape) * reach * random.uniform(0.1, 1, size=(count, 1))
        moved = np.where(self._ordered, points + steps, random.random(shape))
        return np.where(random.random(shape) < np.where(self._ordered, 0.6, 0.3), moved, points)


def _log_gain(lead: Array) -> Array:
    """The logarithm of E[max(lead + Z, 0)] for a standard normal Z, accurate far into the tail."""
    lead = np.clip(lead, -1e3, 20)
    ratio = np.sqrt(np.pi / 2) * erfcx(-lead / np.sqrt(2))
    return np.log1p(lead * ratio) - (lead**2 + np.log(2 * np.pi)) / 2
