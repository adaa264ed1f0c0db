"""The quick metrics give scikit-learn's very digits, or no answer."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics, model_selection
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

from parsearch import cross_val_score, cross_validate
from parsearch.metrics.fast import Target, quick_version

LABELS = [[0, 1], [-1, 1], [1, 2], ["a", "b"], [0, 1, 2], list("abcdefghijk")]


@pytest.mark.parametrize(
    "metric",
    [
        metrics.log_loss,
        metrics.brier_score_loss,
        metrics.average_precision_score,
        metrics.roc_auc_score,
        metrics.accuracy_score,
    ],
)
@settings(max_examples=1)
@given(seed=st.integers(0, 1000))
def test_a_quick_metric_has_the_same_digits(metric, seed):
    rng, answered = np.random.default_rng(seed), 0
    for labels in LABELS * 6:
        y = rng.choice(labels, rng.choice([1, 5, 40, 700]))
        weights = rng.integers(0, rng.choice([2, 1000]), (len(y), len(labels))) + 1e-20
        response = weights / weights.sum(axis=1, keepdims=True)
        if metric is metrics.accuracy_score:
            response = np.array(labels)[response.argmax(axis=1)]
        elif len(labels) == 2:
            response = response[:, 1]
        value = quick_version(metric, {})(Target(y), response)
        if value is not None:
            answered += 1
            assert value == metric(y, response)
    assert answered > 2


@pytest.mark.parametrize("labels", [[0, 1], [1, 2]])
@pytest.mark.parametrize("scoring", ["average_precision", "neg_brier_score", "neg_log_loss"])
def test_later_folds_read_the_column_of_the_positive_class(labels, scoring):
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.tile(labels, 30)
    ours = cross_val_score(LogisticRegression(), X, y, scoring=scoring, n_jobs=1)
    theirs = model_selection.cross_val_score(LogisticRegression(), X, y, scoring=scoring)
    np.testing.assert_array_equal(ours, theirs)


def test_a_metric_is_checked_once_for_like_folds(monkeypatch):
    scorer, checks = metrics.get_scorer("r2"), []
    exactly = type(scorer)._score
    monkeypatch.setattr(type(scorer), "_score", lambda *given: (checks.append(1), exactly(*given))[1])
    cross_val_score(DummyRegressor(), np.zeros((50, 1)), np.arange(50.0), cv=10, scoring=scorer, n_jobs=1)
    assert len(checks) == 1


@pytest.mark.parametrize("last", [[0.5, np.nan], [np.inf, 1.0]])
def test_a_fold_that_scikit_learn_refuses_is_refused_after_good_ones(last):
    y, folds = np.array([0, 1, 2, 3, *last]), [([0, 1], [2, 3]), ([0, 1], [4, 5])]
    options = {"cv": folds, "scoring": "neg_mean_absolute_error", "error_score": -7}
    with warnings.catch_warnings(action="ignore"):
        scores = cross_validate(DummyRegressor(), np.zeros((6, 1)), y, n_jobs=1, **options)["test_score"]
    assert scores.tolist() == [-2, -7]
