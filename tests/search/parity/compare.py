"""Hold one fitted search to another, in everything but times."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

_PLAIN_ATTRIBUTES = ("best_index_", "n_splits_", "multimetric_", "n_features_in_", "classes_")
_OPTIONAL_ATTRIBUTES = ("best_params_", "best_score_", "best_estimator_", "refit_time_", "feature_names_in_")


def assert_same_results(ours, theirs, tolerance=0):
    """Assert that two fitted searches agree: scores within `tolerance`, and all else but times exactly."""
    assert list(ours.cv_results_) == list(theirs.cv_results_), (
        f"cv_results_ has the keys {list(ours.cv_results_)}, not {list(theirs.cv_results_)}"
    )
    for key, expected in theirs.cv_results_.items():
        _assert_same_column(key, ours.cv_results_[key], expected, tolerance)

    for name in _PLAIN_ATTRIBUTES + _OPTIONAL_ATTRIBUTES:
        assert hasattr(ours, name) == hasattr(theirs, name), f"only one search has {name}"
    for name in _PLAIN_ATTRIBUTES:
        if hasattr(theirs, name):
            assert_array_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
    if hasattr(theirs, "best_score_"):
        _assert_close("best_score_", ours.best_score_, theirs.best_score_, tolerance)
    for name in ("best_params_", "best_estimator_"):
        if hasattr(theirs, name):
            _assert_same_value(name, getattr(ours, name), getattr(theirs, name))


def _assert_same_column(key, actual, expected, tolerance):
    assert type(actual) is type(expected), f"{key} is a {type(actual)}, not a {type(expected)}"
    if key == "params":
        _assert_same_value(key, actual, expected)
        return
    assert actual.dtype == expected.dtype, f"{key} has dtype {actual.dtype}, not {expected.dtype}"
    assert actual.shape == expected.shape, f"{key} has shape {actual.shape}, not {expected.shape}"
    if key.startswith("param_"):
        assert_array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected), err_msg=f"mask of {key}")
        _assert_same_value(key, list(actual.compressed()), list(expected.compressed()))
    elif expected.dtype.kind != "f":
        assert_array_equal(actual, expected, err_msg=key)
    elif not key.endswith(("_fit_time", "_score_time")):
        _assert_close(key, actual, expected, tolerance)


def _assert_close(name, actual, expected, tolerance):
    assert_allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=True, err_msg=name)


def _assert_same_value(name, actual, expected):
    actual, expected = _comparable(actual), _comparable(expected)
    assert actual == expected, f"{name} is {actual}, not {expected}"


def _comparable(value):
    """Describe a parameter so that equal estimators and NaNs match, while 1, 1.0 and True do not."""
    if isinstance(value, dict):
        content = {key: _comparable(item) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        content = [_comparable(item) for item in value]
    elif isinstance(value, np.ndarray):
        content = _comparable(value.tolist())
    elif isinstance(value, np.random.RandomState):
        content = _comparable(value.get_state())
    elif hasattr(value, "get_params") and not isinstance(value, type):
        content = _comparable(value.get_params(deep=False))
    elif hasattr(value, "__qualname__"):
        # A function that has been to a worker and back is a copy, at another address.
        content = value.__qualname__
    else:
        content = repr(value)
    return type(value).__qualname__, content
