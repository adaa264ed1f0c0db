"""Which parameter counts a booster's rounds, and whether its first rounds are those of a shorter fit."""

from collections.abc import Mapping, Sequence
from math import ceil, floor
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.spaces.axes import Axis, Choice, Numbers, Range, is_number
from parsearch.spaces.defaults import LIBRARIES, family_of, final_step, spelling

#: For each family: the parameter that counts its rounds, and the defaults for that and for the learning rate.
_BOOSTERS = {
    "lightgbm": ("n_estimators", 100, 0.1),
    "xgboost": ("n_estimators", 100, 0.3),
    "catboost": ("iterations", 1000, 0.03),
    "histogram boosting": ("max_iter", 100, 0.1),
    "gradient boosting": ("n_estimators", 100, 0.1),
}
# With any of these, CatBoost's default rate is a constant.
_FIXES_RATE = ("l2_leaf_reg", "reg_lambda", "leaf_estimation_iterations", "leaf_estimation_method")
_SHRINKS_EARLIER_TREES = ("model_shrink_rate", "langevin", "posterior_sampling", "monotone_constraints")


class Booster(NamedTuple):
    """The booster at the end of an estimator. Its parameters have the names that a search knows them by."""

    rounds_name: str
    rounds: Any
    rate_name: str
    rate: Any
    #: Why it cannot be stopped early, and what to set. None if it can.
    obstacle: str | None


def booster_of(estimator: Estimator) -> Booster | None:
    prefix, model = final_step(estimator)
    family = family_of(model)
    if family not in _BOOSTERS:
        return None
    own, (name, rounds, rate) = specs.parameters(model), _BOOSTERS[family]
    name, rate_name = spelling(family, name, own), spelling(family, "learning_rate", own)
    obstacle = _obstacle(family, own, prefix)
    if type(model).__module__.partition(".")[0] not in LIBRARIES:
        obstacle = (
            f"{type(model).__name__} is a subclass, which may fit in another way. Use the library's class"
        )
    elif specs.stages(estimator)[-1][1] is not model:
        obstacle = "its pipeline cannot be run step by step. Use scikit-learn's Pipeline, with verbose=False"
    rounds, rate = rounds if own.get(name) is None else own[name], own.get(rate_name) or rate
    return Booster(prefix + name, rounds, prefix + rate_name, rate, obstacle)


def _obstacle(family: str, own: Mapping[str, Any], prefix: str) -> str | None:
    if family == "lightgbm":
        for name in ("boosting", "boost", "boosting_type"):
            if own.get(name) not in (None, "gbdt", "gbrt", "goss"):
                return f"with {own[name]!r}, later rounds reweight the first. Set {prefix}{name}='gbdt'"
    if family == "xgboost":
        if own["booster"] not in (None, "gbtree"):
            return f"with {own['booster']!r}, later rounds change the first. Set {prefix}booster='gbtree'"
        for name in ("rate_drop", "one_drop"):
            if own.get(name):
                return f"with dropout, later rounds reweight the first. Set {prefix}{name}=0"
    if family == "catboost":
        if all(own.get(name) is None for name in ("learning_rate", "eta", *_FIXES_RATE)):
            return f"CatBoost chooses its rate from the number of rounds. Set {prefix}learning_rate"
        for name in _SHRINKS_EARLIER_TREES:
            if own.get(name) is not None and own[name] is not False and str(own[name]) not in ("0", "0.0"):
                return f"later rounds shrink the first. Leave {prefix}{name} unset"
    return None


def whole_values(axis: Axis) -> Sequence[int]:
    """An axis's values in ascending order, or none unless they are all numbers of rounds."""
    if isinstance(axis, Numbers):
        between = range(max(ceil(axis.low), 1), floor(axis.high) + 1) if axis.whole else range(0)
        if type(axis) is Range or not between:
            return between
        numbers = np.array(between)  # There may be gaps, as with a step.
        kept = numbers[axis.numbers(axis.positions(numbers)) == numbers].tolist()
        return between if len(kept) == len(between) else tuple(kept)
    assert isinstance(axis, Choice)
    return tuple(sorted(map(int, axis.values))) if all(map(is_count, axis.values)) else ()


def is_count(value: Any) -> bool:
    return is_number(value) and isinstance(value, Integral) and int(value) > 0
