"""Every import from a private scikit-learn module, so that an upgrade has one file to check."""

from typing import Any

import sklearn
from sklearn.base import _fit_context as fit_context
from sklearn.metrics._scorer import _cached_call as cached_response
from sklearn.metrics._scorer import _MultimetricScorer as MultimetricScorer
from sklearn.metrics._scorer import _PassthroughScorer as PassthroughScorer
from sklearn.metrics._scorer import _Scorer as MetricScorer
from sklearn.model_selection import _search_successive_halving as successive_halving
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._search import _yield_masked_array_for_each_param as parameter_columns
from sklearn.model_selection._validation import _check_groups_routing_disabled as check_groups_not_routed
from sklearn.model_selection._validation import _enforce_prediction_order as enforce_prediction_order
from sklearn.model_selection._validation import _warn_or_raise_about_fit_failures as report_fit_failures
from sklearn.utils import _safe_indexing as take
from sklearn.utils._metadata_requests import _routing_enabled as routing_enabled
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads as openmp_threads
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints
from sklearn.utils.metaestimators import _safe_split as split_rows
from sklearn.utils.validation import _check_method_params as slice_parameters
from sklearn.utils.validation import _check_response_method as response_method_of
from sklearn.utils.validation import _num_samples as count_rows

VERSION = tuple(int(part) for part in sklearn.__version__.split(".")[:2])

__all__ = [
    "VERSION",
    "BaseSearchCV",
    "Interval",
    "MetricScorer",
    "MultimetricScorer",
    "PassthroughScorer",
    "StrOptions",
    "cached_response",
    "check_groups_not_routed",
    "count_rows",
    "enforce_prediction_order",
    "fit_context",
    "openmp_threads",
    "parameter_columns",
    "report_fit_failures",
    "response_method_of",
    "routing_enabled",
    "slice_parameters",
    "split_rows",
    "successive_halving",
    "take",
    "validate_parameter_constraints",
]


def tree_internals() -> Any:
    """The module that holds the builders, splitters and criteria of decision trees. It is slow to import."""
    from sklearn.tree import _classes

    return _classes
