"""Bagging, with members trained in parallel on Dask."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature
from time import perf_counter
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import ensemble
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from parsearch._compat.mlflow import autologged
from parsearch._compat.sklearn import StrOptions, count_rows, take
from parsearch.core.protocols import Estimator, UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import replaced
from parsearch.ensemble.fit_ensemble import ensemble_inputs, fit_members
from parsearch.ensemble.raw_members import MemberAdapter, is_frame, is_text, row_numbers
from parsearch.ensemble.slices import Slice, equal_slices, map_slices
from parsearch.runtime.settings import CONSTRAINTS, HoldsLiveObjects, Journal, Settings
from parsearch.sharing.registry import sharing_rule
from parsearch.sharing.rules.bagging import FirstMembers

_KEYWORDS = {name: CONSTRAINTS[name] for name in ("n_jobs", "client", "journal", "fit_timeout", "progress")}
# It is None from scikit-learn 1.8, and 1.0 before.
_ALL_ROWS = signature(ensemble.BaggingClassifier).parameters["max_samples"].default
_TIMED_ROWS = 1000
# A shorter prediction would not repay sending the model, and perhaps starting a cluster.
_PARALLEL_SECONDS = 2.0


class _Bagging(HoldsLiveObjects):
    _plain: ClassVar[type]
    #: Whether the members were given rows as they came, and not as an array.
    _raw = False

    @autologged
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Train the members in parallel.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list of text
            The training rows.
        y : array-like
            The targets.
        sample_weight, **fit_params
            As in scikit-learn.

        Returns
        -------
        self
        """
        X, y, params = ensemble_inputs(X, y, {"sample_weight": sample_weight, **fit_params}, self.client)
        fit_members(self, self._plain, X, y, params, Settings.of(self))
        return self

    def _as_plain(self, X: Any, adapt_members: bool = False) -> tuple[UntypedEstimator, Any]:
        """scikit-learn's estimator with these members, which works in this thread, and the X to give it."""
        model: UntypedEstimator = object.__new__(self._plain)
        model.__dict__.update(
            {name: value for name, value in vars(self).items() if not hasattr(model, name)}, n_jobs=1
        )
        votes = getattr(self, "voting", "soft") == "hard"
        if adapt_members or votes or self._raw:
            table, n_classes = X if self._raw else None, getattr(self, "n_classes_", 0)
            members = zip(self.estimators_, self.estimators_features_, strict=True)
            model.estimators_ = [
                MemberAdapter(member, table, features, n_classes, votes) for member, features in members
            ]
        if not self._raw:
            return model, X
        if not is_frame(X) and not is_text(X):
            raise ValueError(
                "This model was fitted on a data frame or on text, and needs the same to predict."
            )
        if is_frame(X):
            validate_data(self, X, skip_check_array=True, reset=False)
        model.__dict__.pop("feature_names_in_", None)
        model.estimators_features_ = [[0]] * len(self.estimators_)
        return model, row_numbers(X)

    def _predict_with(self, method: str, X: Any, params: dict[str, Any]) -> Array:
        """One worker computes each row's prediction, so the number of workers cannot change it."""
        check_is_fitted(self)
        if params or not self._is_slow(method, X):
            return _predict_slice(self, method, None, X, **params)
        settings = replace(Settings.of(self), journal=None, fit_timeout=None, progress=False)
        X, state = X.tocsr() if sparse.issparse(X) else X, np.random.get_state()
        try:
            return np.concatenate(
                map_slices(
                    partial(_predict_slice, self, method), X, partial(equal_slices, count_rows(X)), settings
                )
            )
        finally:
            np.random.set_state(state)  # Whether it ran in parallel depends on timing, and must not show.

    def _is_slow(self, method: str, X: Any) -> bool:
        """Judge by one member's time on some of the rows."""
        rows = count_rows(X) if hasattr(X, "shape") or isinstance(X, list) else 0
        if self.n_jobs == 1 or rows < _TIMED_ROWS or len(self.estimators_) < 2:
            return False
        first = {name: getattr(self, name)[:1] for name in ("estimators_", "estimators_features_")}
        sample = take(X.tocsr() if sparse.issparse(X) else X, slice(_TIMED_ROWS))
        began = perf_counter()
        _predict_slice(replaced(self, n_estimators=1, **first), method, None, sample)
        return (perf_counter() - began) * len(self.estimators_) * rows / _TIMED_ROWS > _PARALLEL_SECONDS


def _predict_slice(bagging: _Bagging, method: str, part: Slice | None, X: Any, **params: Any) -> Array:
    model, X = bagging._as_plain(
        X if part is None or part.is_whole else take(X, slice(part.start, part.stop))
    )
    return getattr(model, method)(X, **params)


class BaggingClassifier(_Bagging, ensemble.BaggingClassifier):
    """A bagging classifier whose members are trained in parallel, on Dask.

    It has the parameters, attributes and methods of :class:`sklearn.ensemble.BaggingClassifier`, and for a
    ``random_state`` the same members, predictions and out-of-bag score. The member may also be a pipeline
    that needs a data frame or text. Only the additions are listed here.

    Parameters
    ----------
    voting : {"soft", "hard"}, default="soft"
        "soft" averages the members' probabilities, as scikit-learn does. "hard" takes the majority of their
        labels, and the first class on a tie. ``predict_proba`` then gives the shares of the vote.
    n_jobs, client, journal, fit_timeout, progress
        As for :func:`fit_ensemble`. ``n_jobs`` and ``client`` also serve long predictions.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> from sklearn.pipeline import make_pipeline
    >>> from parsearch import BaggingClassifier
    >>> texts, labels = ["win cash now", "lunch at noon"] * 5, ["spam", "ham"] * 5
    >>> member = make_pipeline(CountVectorizer(), MultinomialNB())
    >>> BaggingClassifier(member, voting="hard", random_state=0).fit(texts, labels).predict(["cash"])
    array(['spam'], dtype='<U4')
    """

    _plain = ensemble.BaggingClassifier
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_plain._parameter_constraints,
        **_KEYWORDS,
        "voting": [StrOptions({"soft", "hard"})],
    }

    def __init__(
        self,
        estimator: Estimator | None = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = _ALL_ROWS,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        voting: str = "soft",
        client: Any = None,
        journal: Journal | None = None,
        fit_timeout: float | None = None,
        progress: bool | None = None,
    ) -> None:
        self._keep({**locals(), "estimator_params": ()})

    def predict_proba(self, X: Any, **params: Any) -> Array:
        """The members' mean probability of each class, or with hard voting its share of the votes."""
        return self._predict_with("predict_proba", X, params)

    def predict_log_proba(self, X: Any, **params: Any) -> Array:
        """The logarithm of :meth:`predict_proba`."""
        if self.voting != "hard":
            return self._predict_with("predict_log_proba", X, params)
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, **params))

    @available_if(lambda self: getattr(self, "estimators_", [self.estimator])[0].decision_function)
    def decision_function(self, X: Any, **params: Any) -> Array:
        """The mean of the members' decision functions."""
        return self._predict_with("decision_function", X, params)


class BaggingRegressor(_Bagging, ensemble.BaggingRegressor):
    """A bagging regressor whose members are trained in parallel, on Dask.

    It is to :class:`sklearn.ensemble.BaggingRegressor` what :class:`BaggingClassifier` is to its namesake,
    without ``voting``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from parsearch import BaggingRegressor
    >>> model = BaggingRegressor(n_estimators=40, oob_score=True, random_state=0)
    >>> round(model.fit(*load_diabetes(return_X_y=True)).oob_score_, 1)
    0.4
    """

    _plain = ensemble.BaggingRegressor
    _parameter_constraints: ClassVar[dict[str, Any]] = {**_plain._parameter_constraints, **_KEYWORDS}

    def __init__(
        self,
        estimator: Estimator | None = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = _ALL_ROWS,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        client: Any = None,
        journal: Journal | None = None,
        fit_timeout: float | None = None,
        progress: bool | None = None,
    ) -> None:
        self._keep({**locals(), "estimator_params": ()})

    def predict(self, X: Any, **params: Any) -> Array:
        """The mean of the members' predictions."""
        return self._predict_with("predict", X, params)


@sharing_rule(BaggingClassifier, BaggingRegressor)
class _ParsearchFirstMembers(FirstMembers):
    def shortener(self, fitted: UntypedEstimator, training: Any) -> Callable[[int], UntypedEstimator]:
        if fitted._raw or getattr(fitted, "voting", "soft") == "hard":  # The running sum is of plain members.
            training = SimpleNamespace(outputs_only=False)
        return super().shortener(fitted, training)
