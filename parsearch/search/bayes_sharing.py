"""Finds what the sharing rules make cheap in a space, so that proposals can use it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.planning.planner import SIZE_PARAMETERS
from parsearch.sharing.registry import find_rule
from parsearch.spaces.space import SharedAxis, Space

_COUNTS = (*SIZE_PARAMETERS, "n_neighbors")


def with_savings(space: Space, estimator: Estimator, share: bool | str) -> Space:
    if not share:
        return space

    def last_step(params: Mapping[str, Any]) -> tuple[str, Any]:
        """The prefix of the last step's parameter names, and its rule."""
        try:
            path, step = specs.stages(specs.configure(estimator, params))[-1]
            prefix = "".join(f"{label}__" for label in path.split("/")[1:])
            return prefix, find_rule(step, share == "approximate")
        except Exception:  # Whatever is wrong with this candidate, its own fit will say it best.
            return "", None

    def is_free(name: str, params: Mapping[str, Any]) -> bool:
        prefix, rule = last_step(params)
        return rule is not None and name in [prefix + own for own in rule.parameters]

    start = space.starts[-1][1]
    prefix, _ = last_step(start)
    names = {at: space.names[at] for at in space.varying}
    before = [at for at, name in names.items() if not f"{name}__".startswith(prefix)]
    free = {
        name.removeprefix(prefix): at
        for at, name in names.items()
        if space.axes[at].ordered and is_free(name, start)
    }
    shared_axis = None
    if free:
        own = min(free, key=lambda name: name not in _COUNTS)
        shared_axis = SharedAxis(
            free[own], own in _COUNTS, own in SIZE_PARAMETERS, lambda params: is_free(prefix + own, params)
        )
    return replace(space, shared_axis=shared_axis, prefix_axes=before)
