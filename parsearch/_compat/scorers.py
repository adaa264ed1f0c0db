"""What scikit-learn's scorers are made of. One that cannot be looked into is treated as a custom scorer."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple, TypeVar

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import accuracy_score, check_scoring, make_scorer

from parsearch._compat.lookup import fallback_for, find

Scorer = TypeVar("Scorer")


class _HasScore(RegressorMixin, BaseEstimator):
    def fit(self, X: object, y: object) -> None:
        """``check_scoring`` only asks that this exists."""


# The classes are private, but public functions make instances of them.
#: What ``make_scorer`` returns.
MetricScorer: Any = type(make_scorer(accuracy_score))
#: Holds several scorers by name.
MultimetricScorer: Any = type(check_scoring(scoring=["accuracy"]))
#: Calls the estimator's own ``score``.
PassthroughScorer: Any = type(check_scoring(_HasScore()))

_cached_call = find("sklearn.metrics._scorer._cached_call")
_HAS_METHODS = hasattr(MetricScorer, "_score") and hasattr(MetricScorer, "_get_pos_label")
#: Whether `cached_response`, `score_with_cache` and `pos_label_of` can be used.
CAN_CACHE_RESPONSES = _HAS_METHODS and _cached_call is not None


class ScorerParts(NamedTuple):
    """The arguments of ``make_scorer``."""

    function: Callable[..., Any]
    options: dict[str, Any]
    #: -1 for a loss, and otherwise 1.
    sign: int
    #: The model's methods that it can read, in its order of preference.
    methods: tuple[str, ...]


class UncachedScorer(MetricScorer):
    """A base for a scorer that must not use the responses that the scorers of a multi-metric search share."""

    def score_alone(self, estimator: Any, X: Any, y: Any, **params: Any) -> float:
        raise NotImplementedError

    def _score(self, shared_responses: object, estimator: Any, X: Any, y: Any, **params: Any) -> float:
        return self.score_alone(estimator, X, y, **params)


def scorer_parts(scorer: Any) -> ScorerParts | None:
    """None for any scorer but those of ``make_scorer``, and if their attributes have changed."""
    if not (_HAS_METHODS and isinstance(scorer, MetricScorer)):
        return None
    try:
        method = scorer._response_method
        methods = (method,) if isinstance(method, str) else tuple(method)
        return ScorerParts(scorer._score_func, scorer._kwargs, scorer._sign, methods)
    except AttributeError:
        return None


def with_options(scorer: Scorer, options: Mapping[str, Any]) -> Scorer:
    """A copy that gives its metric these keywords. The scorer must have `scorer_parts`."""
    changed = copy(scorer)
    vars(changed)["_kwargs"] = dict(options)
    return changed


def named_scorers(scorer: Any) -> dict[str, Any]:
    """The scorers inside a `MultimetricScorer`."""
    if hasattr(scorer, "_scorers"):
        return scorer._scorers
    return {name: partial(_one_score, scorer, name) for name, _ in scorer.get_metadata_routing()}


def _one_score(scorer: Callable[..., Mapping[str, float]], name: str, *data: Any, **params: Any) -> float:
    return scorer(*data, **params)[name]


def with_scorers(scorer: Scorer, scorers: Mapping[str, object]) -> Scorer:
    """A copy of a `MultimetricScorer` that holds these instead."""
    if not hasattr(scorer, "_scorers"):
        raise NotImplementedError("This release of scikit-learn does not let parsearch change a scorer.")
    changed = copy(scorer)
    vars(changed)["_scorers"] = dict(scorers)
    return changed


@fallback_for("sklearn.utils.validation._check_response_method")
def response_method_of(model: object, methods: str | Sequence[str]) -> Callable[..., Any]:
    """The first of these methods that the model has."""
    names = [methods] if isinstance(methods, str) else methods
    return getattr(model, next((name for name in names if hasattr(model, name)), names[0]))


def pos_label_of(scorer: Any) -> object:
    return scorer._get_pos_label()


def cached_response(cache: dict[str, Any], model: object, method: str, X: object, pos_label: object) -> Any:
    """A model's output in the form that metrics take, computed only if ``cache`` lacks it."""
    return _cached_call(cache, model, method, X, pos_label=pos_label)


def score_with_cache(scorer: Any, cache: dict[str, Any], model: object, X: object, y: object) -> float:
    """Call a scorer, which reads and fills the ``cache`` of `cached_response`."""
    return scorer._score(partial(_cached_call, cache), model, X, y)
