"""validation_curve, learning_curve and permutation_test_score give scikit-learn's results."""

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB

import parsearch

X, y = load_wine(return_X_y=True)


def assert_same(name, model, make_options, **ours_only):
    ours = getattr(parsearch, name)(model, X, y, **make_options(), **ours_only)
    theirs = getattr(model_selection, name)(model, X, y, **make_options())
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(found, expected)


def test_validation_curve():
    options = {"param_name": "n_estimators", "param_range": np.array([9, 2, 5]), "cv": 3}
    seen = []
    assert_same(
        "validation_curve", RandomForestClassifier(random_state=0), options.copy, on_result=seen.append
    )
    assert len(seen) == 9


@pytest.mark.parametrize("incremental", [False, True])
def test_learning_curve(incremental):
    options = {"train_sizes": [0.3, 1.0], "shuffle": True, "random_state": 1, "cv": 4}
    options |= {"exploit_incremental_learning": incremental, "params": {"sample_weight": 1.0 + y}}
    assert_same("learning_curve", SGDClassifier(random_state=0), options.copy)


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"random_state": 3, "scoring": "neg_log_loss"},
        lambda: {"groups": np.arange(len(y)) % 7, "cv": GroupKFold(3)},
        lambda: {"cv": StratifiedKFold(3, shuffle=True, random_state=np.random.RandomState(0))},
    ],
)
def test_permutation_test_score(options):
    assert_same("permutation_test_score", GaussianNB(), lambda: {"n_permutations": 6, **options()})


@pytest.mark.parametrize(
    ("name", "options"),
    [("permutation_test_score", {"n_permutations": 4}), ("learning_curve", {"shuffle": True})],
)
def test_unseeded_draws_resume_from_a_journal(name, options, tmp_path):
    function, journal = getattr(parsearch, name), tmp_path / "journal.db"
    first = function(GaussianNB(), X, y, random_state=None, n_jobs=1, journal=journal, **options)
    stored = len(parsearch.read_journal(journal))
    again = function(GaussianNB(), X, y, random_state=None, n_jobs=1, journal=journal, **options)
    np.testing.assert_array_equal(first[1], again[1])
    assert len(parsearch.read_journal(journal)) == stored
