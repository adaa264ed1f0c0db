"""Makes ``mlflow.sklearn.autolog()`` treat our estimators as it treats scikit-learn's.

MLflow replaces the ``fit`` of scikit-learn's classes, which ours override, and has no way to add a class.
So its logging function is taken from one of those, and put around our ``fit`` with its own ``safe_patch``.
MLflow is never imported here unless the user has imported it.
"""

import sys
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, wraps
from inspect import getclosurevars
from typing import Any, TypeVar, cast

from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

Fit = TypeVar("Fit", bound=Callable[..., Any])

_UTILITIES = "mlflow.utils.autologging_utils"


def without_autologging() -> AbstractContextManager[object]:
    """For the fits inside a search or a cross-validation, which would each become a run."""
    utilities = sys.modules.get(_UTILITIES)
    # MLflow's block ends by switching logging on, even if it was off before.
    if utilities is None or getattr(utilities, "_AUTOLOGGING_GLOBALLY_DISABLED", False):
        return nullcontext()
    return getattr(utilities, "disable_autologging", nullcontext)()


def autologged(fit: Fit) -> Fit:
    """Decorates an estimator's ``fit``."""

    @wraps(fit)
    def logged_fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        replaced = _UTILITIES in sys.modules and vars(GridSearchCV).get("fit")
        return (_with_logging(fit, replaced) if replaced else fit)(self, *args, **kwargs)

    return cast(Fit, logged_fit)


@lru_cache(maxsize=8)
def _with_logging(fit: Callable[..., Any], replaced: Callable[..., Any]) -> Callable[..., Any]:
    """``replaced`` is the ``fit`` of scikit-learn's search, which each call of ``autolog`` makes anew."""
    utilities = sys.modules[_UTILITIES]
    log_fit = getclosurevars(replaced).nonlocals.get("patch_function")
    if log_fit is None:
        if not utilities.autologging_is_disabled("sklearn"):
            warnings.warn("This version of MLflow cannot autolog parsearch's estimators.", stacklevel=3)
        return fit

    def log_with_winner(original: Callable[..., Any], estimator: Any, *args: Any, **kwargs: Any) -> Any:
        outermost = not getattr(utilities, "_has_active_training_session", bool)()
        known = isinstance(estimator, GridSearchCV | RandomizedSearchCV)

        def fit_and_log(*args: Any, **kwargs: Any) -> Any:
            fitted = original(*args, **kwargs)
            if outermost and not known:
                _log_winner(estimator)
            return fitted

        return log_fit(fit_and_log, estimator, *args, **kwargs)

    holder: Any = type("Holder", (), {"fit": fit})
    utilities.safe_patch("sklearn", holder, "fit", log_with_winner)
    return holder.fit


def _log_winner(search: Any) -> None:
    """MLflow does this itself only for grid and random search."""
    mlflow = sys.modules["mlflow"]
    if hasattr(search, "best_score_"):
        mlflow.log_metric("best_cv_score", search.best_score_)
    mlflow.log_params({f"best_{name}": value for name, value in getattr(search, "best_params_", {}).items()})
