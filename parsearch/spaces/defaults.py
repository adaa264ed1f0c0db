"""The built-in space of each family of estimators, and the points in it that are tried first."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from sklearn.pipeline import Pipeline

from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.spaces.axes import Range

BuiltInSpace = dict[str, Range | list[Any]]


def _log(low: float, high: float) -> Range:
    return Range(low, high, log=True)


SPACES: Mapping[str, BuiltInSpace] = {
    "lightgbm": {
        "n_estimators": _log(10, 2000),
        "learning_rate": _log(0.01, 0.2),
        "num_leaves": _log(4, 256),
        "min_child_samples": _log(2, 100),
        "colsample_bytree": Range(0.3, 1.0),
        "subsample": Range(0.5, 1.0),
        "subsample_freq": [1],
        "reg_lambda": _log(0.01, 30.0),
    },
    "xgboost": {
        "n_estimators": _log(10, 2000),
        "learning_rate": _log(0.01, 0.2),
        "max_depth": Range(2, 10),
        "min_child_weight": _log(0.1, 30.0),
        "colsample_bytree": Range(0.3, 1.0),
        "subsample": Range(0.5, 1.0),
        "reg_lambda": _log(0.01, 30.0),
    },
    "catboost": {
        "iterations": _log(10, 2000),
        "learning_rate": _log(0.02, 0.2),
        "depth": Range(3, 8),
        "l2_leaf_reg": _log(0.5, 30.0),
        "random_strength": _log(0.1, 10.0),
    },
    "histogram boosting": {
        "learning_rate": _log(0.025, 0.2),
        "max_leaf_nodes": _log(4, 128),
        "min_samples_leaf": _log(2, 60),
        "max_features": Range(0.25, 1.0),
        "l2_regularization": _log(0.001, 10.0),
        "max_iter": _log(10, 1000),
    },
    "gradient boosting": {
        "n_estimators": _log(10, 1000),
        "learning_rate": _log(0.025, 0.2),
        "max_depth": Range(2, 8),
        "min_samples_leaf": _log(1, 60),
        "max_features": Range(0.1, 1.0),
        "subsample": Range(0.5, 1.0),
    },
    "forest": {"max_features": Range(0.05, 1.0), "min_samples_leaf": _log(1, 10)},
    "extra trees": {"max_features": Range(0.05, 1.0), "min_samples_leaf": _log(1, 10)},
    "tree": {"max_depth": _log(2, 30), "min_samples_leaf": _log(1, 60)},
    "svm": {"C": _log(0.1, 1000.0), "gamma": _log(1e-5, 1.0)},
    "nu svm": {"nu": Range(0.05, 0.7), "gamma": _log(1e-5, 1.0)},
    "linear svm": {"C": _log(0.001, 100.0)},
    "logistic": {"C": _log(0.01, 100.0)},
    "ridge": {"alpha": _log(0.01, 1000.0)},
    "lasso": {"alpha": _log(1e-5, 10.0)},
    "elastic net": {"alpha": _log(1e-5, 10.0), "l1_ratio": Range(0.05, 1.0)},
    "sgd": {"alpha": _log(1e-6, 0.1)},
    "neighbours": {"n_neighbors": _log(1, 40), "weights": ["distance", "uniform"]},
    "mlp": {
        "hidden_layer_sizes": [(32,), (100,), (256,), (64, 64), (128, 128)],
        "alpha": _log(1e-5, 10.0),
        "learning_rate_init": _log(3e-4, 0.03),
    },
}

#: By the name of a class, without "Classifier" or "Regressor".
_FAMILIES = {
    "LGBM": "lightgbm",
    "XGBRF": None,
    "XGB": "xgboost",
    "CatBoost": "catboost",
    "HistGradientBoosting": "histogram boosting",
    "GradientBoosting": "gradient boosting",
    "RandomForest": "forest",
    "ExtraTrees": "extra trees",
    "DecisionTree": "tree",
    **dict.fromkeys(("SVC", "SVR"), "svm"),
    **dict.fromkeys(("NuSVC", "NuSVR"), "nu svm"),
    **dict.fromkeys(("LinearSVC", "LinearSVR"), "linear svm"),
    "LogisticRegressionCV": None,
    "LogisticRegression": "logistic",
    "Ridge": "ridge",
    **dict.fromkeys(("Lasso", "MultiTaskLasso", "Poisson", "Gamma", "Tweedie", "Huber", "Quantile"), "lasso"),
    **dict.fromkeys(("ElasticNet", "MultiTaskElasticNet"), "elastic net"),
    "SGD": "sgd",
    "KNeighbors": "neighbours",
    "MLP": "mlp",
}
LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")

#: Other names of a parameter. If the estimator sets one, the usual name would be refused or ignored.
_SYNONYMS: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "lightgbm": {
        "n_estimators": (
            *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
            *("num_rounds", "nrounds", "num_boost_round", "max_iter"),
        ),
        "min_child_samples": ("min_data_in_leaf",),
        "colsample_bytree": ("feature_fraction",),
        "subsample": ("bagging_fraction",),
        "subsample_freq": ("bagging_freq",),
        "reg_lambda": ("lambda_l2",),
    },
    "xgboost": {"learning_rate": ("eta",)},
    "catboost": {
        "iterations": ("n_estimators", "num_boost_round", "num_trees"),
        "learning_rate": ("eta",),
        "depth": ("max_depth",),
        "l2_leaf_reg": ("reg_lambda",),
    },
}


def family_of(model: object) -> str | None:
    """The key in `SPACES` for an estimator that is not a pipeline."""
    for kind in type(model).__mro__:
        name = kind.__name__.removesuffix("Classifier").removesuffix("Regressor")
        if name in _FAMILIES and kind.__module__.partition(".")[0] in LIBRARIES:
            return _FAMILIES[name]
    return None


def spelling(family: str, name: str, params: Mapping[str, Any]) -> str:
    """The name by which an estimator with these parameters knows one of its family's."""
    synonyms = _SYNONYMS.get(family, {}).get(name, ())
    return next((each for each in synonyms if params.get(each) is not None), name)


def final_step(estimator: Estimator) -> tuple[str, Estimator]:
    """The prefix of the parameter names of a pipeline's last step, and that step."""
    prefix, step = "", estimator
    while isinstance(step, Pipeline) and step.steps:
        prefix, step = f"{prefix}{step.steps[-1][0]}__", step.steps[-1][1]
    return prefix, step


def built_in_space(estimator: Estimator) -> BuiltInSpace:
    prefix, model = final_step(estimator)
    family = family_of(model)
    if family is None:
        raise ValueError(
            f"There is no default space for {type(model).__name__}. There is one for boosters, forests, "
            "trees, SVMs, linear models with a penalty, neighbours and MLPs, and for a pipeline that ends in "
            "one. Give a dict from parameter names to their values."
        )
    own, space = specs.parameters(model), dict(SPACES[family])
    if own.get("kernel") in ("linear", "precomputed") or callable(own.get("kernel")):
        del space["gamma"]
    if "goss" in (own.get("boosting_type"), own.get("data_sample_strategy")):  # It samples rows itself.
        del space["subsample"], space["subsample_freq"]
    if family == "logistic" and "alpha" in own:  # From scikit-learn 1.10. The range is its own inverse.
        space = {"alpha": space["C"]}
    return {prefix + spelling(family, name, own): values for name, values in space.items()}


def default_space(estimator: Estimator) -> dict[str, Any]:
    """The built-in search space for an estimator, to edit and pass to a random or Bayesian search.

    Parameters
    ----------
    estimator : estimator
        A LightGBM, XGBoost, CatBoost or scikit-learn booster, a forest, a tree, an SVM, a linear model with
        a penalty, a neighbours model or an MLP. For a pipeline, the space is that of its last step. The
        spaces of SVMs, linear models and MLPs suit scaled features.

    Returns
    -------
    dict
        A :class:`Real`, an :class:`Integer` or a list for each parameter.

    Examples
    --------
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from parsearch import default_space
    >>> sorted(default_space(RandomForestClassifier()))
    ['max_features', 'min_samples_leaf']
    """
    from parsearch.spaces.dimensions import Integer, Real

    def public(values: Range | list[Any]) -> object:
        if isinstance(values, list):
            return list(values)
        kind = Integer if values.whole else Real
        return kind(values.low, values.high, "log-uniform" if values.log else "uniform")

    return {name: public(values) for name, values in built_in_space(estimator).items()}


@cache
def _stored_points() -> dict[str, list[dict[str, Any]]]:
    """Written by ``python -m benchmarks.starts --write``."""
    return json.loads(files(__package__).joinpath("starting_points.json").read_text("utf-8"))


def starting_points(estimator: Estimator) -> list[dict[str, Any]]:
    """Settings that did well on many tables. The first is the best alone, and each later one adds most."""
    prefix, model = final_step(estimator)
    family = family_of(model)
    if family is None:
        return []
    own = specs.parameters(model)
    return [
        {
            prefix + spelling(family, name, own): tuple(value) if isinstance(value, list) else value
            for name, value in point.items()
        }
        for point in _stored_points().get(family, ())
    ]
