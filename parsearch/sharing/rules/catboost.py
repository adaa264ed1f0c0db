"""CatBoost's scikit-learn models. This module is imported only when one of them turns up."""

from functools import partial
from typing import Any, ClassVar

from catboost import CatBoostClassifier, CatBoostRegressor, Pool

from parsearch._compat.sklearn import count_rows
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import configure
from parsearch.sharing.rule import Training
from parsearch.sharing.rules.boosters import BoosterRounds, bin_once, is_count

_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_DEFAULT_ROUNDS = 1000
# From this many rounds, CatBoost chooses other defaults for estimating leaves and combining categories.
_MANY_ROUNDS = 200
# With more, the borders come from a random sample of the rows.
_MAX_ROWS_TO_BIN = 200_000
_BINNING = ("border_count", "max_bin", "feature_border_type", "nan_mode")
#: The rules step aside for any other parameter. Some stop early, and some rescale the earlier trees.
_KNOWN = frozenset(
    {
        *_ROUNDS,
        *_BINNING,
        *("learning_rate", "eta", "depth", "max_depth", "l2_leaf_reg", "reg_lambda", "random_strength"),
        *("bagging_temperature", "bootstrap_type", "subsample", "rsm", "colsample_bylevel", "grow_policy"),
        *("min_data_in_leaf", "min_child_samples", "max_leaves", "num_leaves", "leaf_estimation_iterations"),
        *("loss_function", "objective", "eval_metric", "random_seed", "random_state", "thread_count"),
        *("cat_features", "one_hot_max_size", "class_weights", "auto_class_weights", "scale_pos_weight"),
        *("verbose", "silent", "logging_level", "allow_writing_files"),
    }
)


class CatBoostBins(BoosterRounds):
    """Without a learning rate, CatBoost chooses one by the number of rounds. So only bins are shared."""

    parameters: ClassVar[tuple[str, ...]] = ()
    outputs_only = True
    fit_parameters = frozenset({"sample_weight", "cat_features", "verbose", "silent"})

    def applies(self, estimator: UntypedEstimator) -> bool:
        params = estimator.get_params()
        given = [params[name] for name in _ROUNDS if name in params]
        return params.keys() <= _KNOWN and len(given) <= 1 and all(is_count(each, least=1) for each in given)

    def rounds(self, spec: UntypedEstimator) -> int:
        return spec.get_params().get(_name_of_rounds(spec), _DEFAULT_ROUNDS)

    def with_rounds(self, spec: UntypedEstimator, rounds: int) -> UntypedEstimator:
        return configure(spec, {_name_of_rounds(spec): rounds})

    def is_start_of(self, variant: UntypedEstimator, spec: UntypedEstimator) -> bool:
        return False

    def fit_binned(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        if count_rows(training.X) > _MAX_ROWS_TO_BIN:
            return training.fit(spec)
        return training.fit(spec, methods={"fit": partial(_fit_on_shared_bins, training)})


class CatBoostStages(CatBoostBins):
    parameters = _ROUNDS

    def applies(self, estimator: UntypedEstimator) -> bool:
        params = estimator.get_params()
        has_rate = params.get("learning_rate", params.get("eta")) is not None
        symmetric = params.get("grow_policy") in (None, "SymmetricTree")  # Only those can be cut short.
        return super().applies(estimator) and has_rate and symmetric

    def is_start_of(self, variant: UntypedEstimator, spec: UntypedEstimator) -> bool:
        fewer, more = self.rounds(variant), self.rounds(spec)
        return fewer <= more and (fewer < _MANY_ROUNDS) == (more < _MANY_ROUNDS)

    def derived(
        self, fitted: UntypedEstimator, variant: UntypedEstimator, training: Training
    ) -> UntypedEstimator:
        model = fitted.copy()
        model.shrink(min(int(self.rounds(variant)), fitted.tree_count_))
        return model


def _name_of_rounds(spec: UntypedEstimator) -> str:
    return next((name for name in spec.get_params() if name in _ROUNDS), _ROUNDS[0])


def _fit_on_shared_bins(
    training: Training,
    model: UntypedEstimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    cat_features: Any = None,
    **verbosity: Any,
) -> None:
    params = model.get_params()
    settings = {name: params[name] for name in _BINNING if name in params}

    if cat_features is None:
        cat_features = params.get("cat_features")

    def bin_rows() -> Pool:
        pool = Pool(X, y, cat_features=cat_features, weight=sample_weight)
        pool.quantize(**settings)
        return pool

    key = training.describe([settings, cat_features])
    super(type(model), model).fit(bin_once(training, key, bin_rows), **verbosity)


RULES = dict.fromkeys((CatBoostClassifier, CatBoostRegressor), (CatBoostStages(), CatBoostBins()))
