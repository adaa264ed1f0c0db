"""LightGBM's scikit-learn models. This module is imported only when one of them turns up."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, cast

from lightgbm import Booster, Dataset, LGBMClassifier, LGBMRegressor, train
from lightgbm.callback import CallbackEnv

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.sharing.rule import Training, stand_in
from parsearch.sharing.rules.boosters import BoosterRounds, bin_once, is_count

# Other spellings of the number of rounds or the kind of boosting, ways to stop early, and a pool of
# histograms whose rounding depends on num_leaves.
_OVERRIDES = ("iter", "round", "num_tree", "early_stop", "boost", "pool")
_MAX_LEAVES = 131_072
#: Parameters that are read only after the rows have been binned.
_AFTER_BINNING = frozenset(
    {
        *("n_estimators", "learning_rate", "num_leaves", "max_depth", "min_child_weight", "min_split_gain"),
        *("subsample", "subsample_freq", "bagging_fraction", "bagging_freq", "scale_pos_weight"),
        *("colsample_bytree", "feature_fraction", "reg_alpha", "reg_lambda", "lambda_l1", "lambda_l2"),
    }
)


class LightGBMStages(BoosterRounds):
    sequential = ("num_leaves", "max_depth")
    outputs_only = True
    fit_parameters = frozenset({"sample_weight", "categorical_feature"})

    def applies(self, estimator: UntypedEstimator) -> bool:
        extra = set(estimator.get_params()) - {"boosting_type", "boost_from_average"}
        # Later rounds of DART reweight the earlier trees.
        return (
            estimator.boosting_type == "gbdt"
            and is_count(estimator.n_estimators, least=1)
            and is_count(estimator.max_depth, least=-1)
            and is_count(estimator.num_leaves, least=2)
            and estimator.num_leaves <= _MAX_LEAVES
            and not any(word in name for name in extra for word in _OVERRIDES)
        )

    def limits(self, spec: UntypedEstimator) -> Mapping[str, float]:
        return {
            "num_leaves": spec.num_leaves,
            "max_depth": spec.max_depth if spec.max_depth > 0 else math.inf,
        }

    def reaches(self, fitted: UntypedEstimator, name: str, limit: float) -> bool:
        size = _count_leaves if name == "num_leaves" else _depth
        return any(
            size(left.split(), right.split()) >= limit
            for rounds in (1, -1)  # The first mostly shows it, and is quick to write out.
            for left, right in re.findall(
                r"^left_child=(.*)\nright_child=(.*)", fitted.booster_.model_to_string(rounds), re.MULTILINE
            )
        )

    def fit_binned(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        fit = partial(training.fit, spec, methods={"fit": partial(_fit_on_shared_bins, training)})
        if training.part() == "check":  # So that the fit that is checked uses the bins of an earlier one.
            fit()
        return fit()

    def derived(
        self, fitted: UntypedEstimator, variant: UntypedEstimator, training: Training
    ) -> UntypedEstimator:
        names = [name for name in ("predict", "predict_proba", "decision_function") if hasattr(fitted, name)]
        kept = fitted._kept_after_round[variant.n_estimators - 1]
        return stand_in(
            fitted, **{name: partial(getattr(fitted, name), num_iteration=kept) for name in names}
        )


def _count_leaves(left: list[str], right: list[str]) -> int:
    return len(left) + 1


def _depth(left: list[str], right: list[str]) -> int:
    """From the children of each split. A split comes after its parent, and leaves are negative."""
    depths = {0: 0}
    for split, children in enumerate(zip(left, right, strict=True)):
        depths.update(dict.fromkeys(map(int, children), depths[split] + 1))
    return max(depths.values())


class _Bins(NamedTuple):
    rows: Dataset
    #: What the model learnt of the rows besides its trees, such as the classes.
    attributes: dict[str, Any]
    #: Columns that cannot be split into leaves of ``min_child_samples`` are left out.
    unused_columns: tuple[int, ...]


def _fit_on_shared_bins(training: Training, model: UntypedEstimator, *data: Array, **params: Array) -> None:
    """The first fit on a fold is LightGBM's own. Later ones take over its binned rows."""
    kept: list[int] = []
    seen: list[Dataset] = []

    def watch(state: CallbackEnv) -> None:
        # A round that finds no split is discarded, so the first n that are kept may be more than n rounds.
        booster = cast(Booster, state.model)
        kept.append(booster.current_iteration())
        seen[:] = [booster.train_set]

    def fit_and_keep_bins() -> _Bins:
        before = dict(vars(model))
        super(type(model), model).fit(*data, callbacks=[watch], **params)
        learnt = {name: value for name, value in vars(model).items() if before.get(name, ...) is not value}
        del learnt["_Booster"]
        (rows,) = seen
        unused = tuple(column for column in range(rows.num_feature()) if not rows.feature_num_bin(column))
        return _Bins(rows, learnt, unused)

    bins = _find_bins(training, model.get_params(), fit_and_keep_bins)
    if not seen:
        model.__dict__.update(bins.attributes)
        # LightGBM refuses a smaller value than it binned with, not knowing that it drops the same columns.
        bins.rows.params = {**(bins.rows.params or {}), "min_child_samples": model.min_child_samples}
        model._Booster = train(model._process_params("fit"), bins.rows, model.n_estimators, callbacks=[watch])
    model._kept_after_round = kept


def _find_bins(training: Training, params: Mapping[str, Any], make: Callable[[], _Bins]) -> _Bins:
    """A ``min_child_samples`` that lies between two that leave out the same columns leaves out those too."""
    settings = {name: value for name, value in sorted(params.items()) if name not in _AFTER_BINNING}
    size = settings.pop("min_child_samples")
    if not is_count(size, least=1):
        return make()
    key = training.describe(settings)
    unused: dict[int, tuple[int, ...]] = training.remember(("unused columns", key), lambda: {1: ()})
    below = unused[max(known for known in unused if known <= size)]
    above = unused.get(min((known for known in unused if known >= size), default=0))
    if below == above:
        return bin_once(training, (key, below), make)
    bins = make()
    unused[int(size)] = bins.unused_columns
    bin_once(training, (key, bins.unused_columns), lambda: bins)
    return bins


RULES = dict.fromkeys((LGBMClassifier, LGBMRegressor), (LightGBMStages(),))
