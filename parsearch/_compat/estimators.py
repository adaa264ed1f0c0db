"""What scikit-learn's estimators keep in private attributes, and the private modules that define them."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin

# These are starts of module names. A model that has moved elsewhere is simply asked to predict.
NEIGHBORS_CLASSIFIER = "sklearn.neighbors._classification"
_BOOSTING = ("sklearn.ensemble._gb", "sklearn.ensemble._hist_gradient", "sklearn.ensemble._weight_boosting")
#: Classifiers that predict the first of the likeliest classes.
PREDICT_FIRST_LIKELIEST = ("sklearn.ensemble._forest", "sklearn.ensemble._bagging", "sklearn.tree._classes")
#: Classifiers that predict the class with the highest output of a method, but break ties in their own ways.
PREDICT_HIGHEST = {
    "decision_function": (*_BOOSTING, "sklearn.linear_model._", "sklearn.svm._classes"),
    "predict_proba": (
        *_BOOSTING,
        "sklearn.linear_model._",
        "sklearn.naive_bayes",
        NEIGHBORS_CLASSIFIER,
        "sklearn.neural_network._",
        "lightgbm.",
        "xgboost.",
    ),
}


@cache
def parameter_names(kind: Any) -> tuple[str, ...] | None:
    """The names that ``BaseEstimator.get_params`` reads, or None if only that method can tell."""
    return tuple(kind._get_param_names()) if hasattr(kind, "_get_param_names") else None


def validate_params(estimator: Any) -> None:
    """Raise the error that ``fit`` would raise for an invalid parameter."""
    estimator._validate_params()


def has_callbacks(estimator: object) -> bool:
    return hasattr(estimator, "_skl_callbacks")


def may_have_callbacks(context: object) -> bool:
    """False only if a callback context is known to have nobody to tell."""
    return bool(getattr(context, "_callbacks", True))


class _Transformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    def transform(self, X: object, copy: bool = True) -> object:
        return X


@cache
def _setting_names() -> tuple[str, ...]:
    """Found by making both settings, since a name that went unnoticed would make unlike steps look alike."""
    with config_context(enable_metadata_routing=True):
        return tuple(vars(_Transformer().set_output(transform="default").set_transform_request(copy=True)))


def cloned_settings(estimator: object) -> list[object]:
    """What ``set_output`` and ``set_*_request`` have stored, which a clone keeps besides the parameters."""
    return [getattr(estimator, name, None) for name in _setting_names()]


def step_params(pipeline: Any, method: str, params: Mapping[str, Any]) -> Mapping[str, Mapping[str, Any]]:
    """The metadata that a pipeline would give to each method of each step."""
    if not hasattr(pipeline, "_check_method_params"):
        raise NotImplementedError("Only the pipeline itself can route its fit parameters.")
    return pipeline._check_method_params(method=method, props=params)
