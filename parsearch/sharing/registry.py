"""Which rule, if any, serves an estimator."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from parsearch._compat.sklearn import VERSION
from parsearch.core.protocols import UntypedEstimator
from parsearch.sharing.rule import SharingRule, Training, Variant

logger = logging.getLogger("parsearch")

R = TypeVar("R", bound=type)

#: The releases of scikit-learn whose internals the built-in rules are tested against.
KNOWN_VERSIONS = ((1, 7), (1, 10))

# A family's module is imported only when one of its estimators turns up.
_FAMILIES = {
    "sklearn.compose": ("branches", "wrappers"),
    "sklearn.decomposition": ("pca",),
    "sklearn.ensemble._bagging": ("bagging",),
    "sklearn.ensemble._forest": ("trees",),
    "sklearn.ensemble._gb": ("boosting",),
    "sklearn.ensemble._hist_gradient_boosting": ("boosting",),
    "sklearn.ensemble._weight_boosting": ("adaboost",),
    "sklearn.feature_extraction": ("text",),
    "sklearn.feature_selection": ("selection",),
    "sklearn.linear_model": ("paths", "ridge", "logistic", "linear"),
    "sklearn.model_selection": ("thresholds",),
    "sklearn.multiclass": ("wrappers",),
    "sklearn.multioutput": ("wrappers",),
    "sklearn.naive_bayes": ("naive_bayes",),
    "sklearn.neighbors": ("neighbours",),
    "sklearn.neural_network": ("solvers",),
    "sklearn.pipeline": ("branches", "wrappers"),
    "sklearn.svm": ("svm", "linear"),
    "sklearn.tree": ("trees",),
    "catboost": ("catboost",),
    "imblearn.pipeline": ("imblearn",),
    "lightgbm": ("lightgbm",),
    "xgboost": ("xgboost",),
}

_registered: dict[type, list[SharingRule]] = {}


def sharing_rule(*estimators: type) -> Callable[[R], R]:
    """Register a rule that answers several candidates from one fit.

    Parameters
    ----------
    *estimators : classes
        The estimator classes that the rule serves. Subclasses are not included.

    Returns
    -------
    decorator
        For a class with ``parameters``, ``cover`` and ``derive``, and optionally ``applies``. It need
        not inherit from :class:`parsearch.SharingRule`, which documents each of them.

    Examples
    --------
    >>> import copy
    >>> from sklearn.dummy import DummyRegressor
    >>> class Shrunk(DummyRegressor):
    ...     def __init__(self, factor=1.0):
    ...         super().__init__()
    ...         self.factor = factor
    ...     def predict(self, X):
    ...         return self.factor * super().predict(X)
    >>> @sharing_rule(Shrunk)
    ... class FactorIsAppliedLate:
    ...     parameters = ("factor",)
    ...     def cover(self, variants):
    ...         return variants[0]
    ...     def derive(self, fitted, variants):
    ...         return [copy.copy(fitted).set_params(factor=v.factor) for v in variants]
    """
    if not estimators or not all(isinstance(kind, type) and hasattr(kind, "fit") for kind in estimators):
        raise TypeError("sharing_rule takes estimator classes, as in @sharing_rule(MyEstimator).")

    def register(rule: R) -> R:
        complete = rule if issubclass(rule, SharingRule) else type(rule.__name__, (rule, SharingRule), {})
        for kind in estimators:
            _registered.setdefault(kind, []).insert(0, complete())
        return rule

    return register


@cache
def _built_in(kind: type) -> list[SharingRule]:
    families = [
        name
        for package, names in _FAMILIES.items()
        if kind.__module__.startswith(package + ".") or kind.__module__ == package
        for name in names
    ]
    return [rule for family in families for rule in _rules_of(family).get(kind, ())]


def _rules_of(family: str) -> Mapping[type, Sequence[SharingRule]]:
    try:
        return import_module(f"parsearch.sharing.rules.{family}").RULES
    except (ImportError, AttributeError) as error:  # A private name that they need is gone.
        logger.warning("The sharing rules for %s are off: %s", family, error)
        return {}


def find_rule(
    estimator: UntypedEstimator, approximate: bool = False, outputs_only: bool = True
) -> SharingRule | None:
    """The first rule that applies. Users' rules come before ours, the latest first."""
    kind: Any = type(estimator)
    known = KNOWN_VERSIONS[0] <= VERSION <= KNOWN_VERSIONS[1]
    for rule in (*_registered.get(kind, ()), *(_built_in(kind) if known else ())):
        allowed = (approximate or not rule.approximate) and (outputs_only or not rule.outputs_only)
        try:
            if allowed and rule.applies(estimator):
                return rule
        except Exception as error:
            return _Crashed(rule.name, repr(error))
    return None


@dataclass
class _Crashed(SharingRule):
    """Stands for a rule whose ``applies`` raised. A plain fit will show if the candidate was the cause."""

    name: str = ""
    error: str = ""
    fits_faster = True

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        raise RuntimeError(f"applies raised {self.error}")
