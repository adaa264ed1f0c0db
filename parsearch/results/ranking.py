"""The one order of merit among candidates."""

import numpy as np

from parsearch.core.records import Array


def best_first(means: Array, rounds: Array) -> Array:
    """The positions of the candidates that can be compared with each other, best first.

    Those are the ones with a finite mean, in the last round of halving that has any. An earlier round had
    fewer resources, so its scores cannot be set against those of the last.
    """
    usable = np.isfinite(means)
    usable &= rounds == rounds[usable].max(initial=0)
    return np.flatnonzero(usable)[np.argsort(-means[usable], kind="stable")]


def require_any(ranked: Array, metric: str) -> Array:
    if not len(ranked):
        raise ValueError(f"No candidate has a {metric!r} score on every fold.")
    return ranked
