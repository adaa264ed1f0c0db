import numpy as np
import pytest
from scipy.stats import randint
from sklearn import model_selection
from sklearn.datasets import make_classification
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.tree import DecisionTreeClassifier

import parsearch

X, y = make_classification(150, 5, flip_y=0.2, random_state=0)
FIGURES = ("n_resources_", "n_candidates_", "n_remaining_candidates_", "min_resources_", "best_params_")


def fitted(library, **options):
    search = library.HalvingRandomSearchCV(
        DecisionTreeClassifier(random_state=0),
        {"min_samples_leaf": randint(1, 9)},
        n_candidates=9,
        cv=2,
        n_jobs=1,
        random_state=np.random.RandomState(0),
        **options,
    )
    return search.fit(X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"factor": 2.5, "min_resources": "exhaust"},
        {"min_resources": 60, "aggressive_elimination": True},
        {"resource": "max_depth", "max_resources": 9},
    ],
    ids=str,
)
def test_rounds_draws_and_printed_lines_are_scikit_learns(capsys, options):
    theirs, printed = fitted(model_selection, verbose=1, **options), capsys.readouterr().out
    ours = fitted(parsearch, verbose=1, **options)
    assert capsys.readouterr().out == printed
    for name in FIGURES:
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert np.array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_rounds_with_equal_resources_resume_from_a_journal(tmp_path):
    options = {"resource": "max_depth", "max_resources": 2, "aggressive_elimination": True}
    first, again = (fitted(parsearch, journal=tmp_path / "journal", **options) for _ in range(2))
    assert first.n_resources_ == [1, 1, 1] and again.work_.resumed == again.work_.asked == 26
    assert np.array_equal(first.cv_results_["mean_test_score"], again.cv_results_["mean_test_score"])
