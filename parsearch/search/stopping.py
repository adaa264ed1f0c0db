"""Decides which of a search's candidates are stopped early, and how."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from parsearch._compat.sklearn import Interval
from parsearch.core import specs
from parsearch.core.keys import Describer
from parsearch.core.protocols import Estimator
from parsearch.core.records import Stopping
from parsearch.metrics.deciding_metric import named_metric
from parsearch.spaces.axes import Choice, is_number
from parsearch.spaces.defaults import final_step
from parsearch.spaces.parsing import read_spaces
from parsearch.spaces.rounds import Booster, booster_of, is_count, whole_values

Params = Mapping[str, Any]

STOPPING_CONSTRAINTS = {"early_stopping": ["boolean", Interval(Integral, 1, None, closed="left"), None]}


def stopping_for(booster: Booster, setting: int | None, allowed: Sequence[int], refit: object) -> Stopping:
    """``setting`` is a search's ``early_stopping``. Without a number, a lower rate gets more patience."""
    rate = booster.rate if is_number(booster.rate) and booster.rate > 0 else 0.1
    patience = setting if is_count(setting) else round(min(max(3 / rate, 20), 300))
    return Stopping(booster.rounds_name, allowed, int(patience or 0), named_metric(refit))


def refuse_obstacle(booster: Booster) -> None:
    if booster.obstacle is not None:
        raise ValueError(f"early_stopping cannot choose this model's rounds: {booster.obstacle}.")


def no_booster(estimator: Estimator) -> ValueError:
    return ValueError(
        "early_stopping needs a LightGBM, XGBoost or CatBoost classifier or regressor, or scikit-learn's "
        f"GradientBoosting or HistGradientBoosting, alone or at the end of a pipeline. "
        f"{type(final_step(estimator)[1]).__name__} is none of those."
    )


def up_to_own_rounds(booster: Booster) -> range:
    if not is_count(booster.rounds):
        raise ValueError(f"{booster.rounds_name} must be a positive integer, not {booster.rounds!r}.")
    return range(1, int(booster.rounds) + 1)


class ListedStopping:
    """For a grid or random search. ``spaces`` is its dict, or its list of them."""

    def __init__(
        self, estimator: Estimator, spaces: Params | Sequence[Params], setting: int, refit: object
    ) -> None:
        self._estimator = estimator
        self._spaces = [spaces] if isinstance(spaces, Mapping) else spaces
        self._setting = setting
        self._refit = refit

    def at_ceiling(self, candidates: Iterable[Params]) -> list[Params]:
        """Each booster with its most rounds. Those that differed only in rounds become one."""
        describe, kept, boosters = Describer(), dict[object, Params](), 0
        for position, params in enumerate(candidates):
            booster = booster_of(specs.configure(self._estimator, params))
            if booster is None:
                kept[position] = params
                continue
            refuse_obstacle(booster)
            name, boosters = booster.rounds_name, boosters + 1
            if name in params:
                params = {**params, name: self._ceiling(name) or params[name]}
            kept.setdefault(describe(sorted(params.items())), params)
        if kept and not boosters:
            raise no_booster(specs.configure(self._estimator, params))
        return list(kept.values())

    def _ceiling(self, name: str) -> int:
        listed = [space[name] for space in self._spaces if name in space]
        axes = [
            read_spaces({name: values})[0].axes[0] if hasattr(values, "rvs") else Choice(list(values))
            for values in listed
        ]
        return max((values[-1] for values in map(whole_values, axes) if values), default=0)

    def of(self, params: Params) -> Stopping | None:
        booster = booster_of(specs.configure(self._estimator, params))
        return booster and stopping_for(booster, self._setting, up_to_own_rounds(booster), self._refit)
