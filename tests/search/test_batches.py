"""Searches whose candidates are not all known when the first fit starts."""

import threading

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import parsearch

X, y = load_iris(return_X_y=True)


def one_at_a_time(library):
    class OneAtATime(library.GridSearchCV):
        def _run_search(self, evaluate):
            for seed, params in enumerate(model_selection.ParameterGrid(self.param_grid)):
                evaluate([params], model_selection.ShuffleSplit(1, test_size=0.8, random_state=seed))

    return OneAtATime


def unpicklable_weights():
    lock = threading.Lock()
    return ["uniform", lambda distances: np.exp(distances) + lock.locked()]


def assert_batches_agree(estimator, grid):
    ours, theirs = (
        one_at_a_time(library)(estimator, grid, cv=model_selection.ShuffleSplit(1)).fit(X, y).cv_results_
        for library in (parsearch, model_selection)
    )
    np.testing.assert_array_equal(ours["mean_test_score"], theirs["mean_test_score"])


def test_more_batches_than_a_message_holds_files_each_get_their_own_folds():
    assert_batches_agree(DecisionTreeClassifier(max_depth=2), {"random_state": range(260)})


def test_a_later_batch_that_cannot_be_pickled_runs_in_the_caller():
    with pytest.warns(UserWarning, match="cannot be pickled"):
        assert_batches_agree(KNeighborsClassifier(), {"weights": unpicklable_weights() * 2})


@pytest.mark.parametrize("nested", [False, True])
def test_a_bayesian_category_that_cannot_be_pickled_runs_in_the_caller(nested):
    space = {"weights": unpicklable_weights()}
    ours = parsearch.BayesSearchCV(KNeighborsClassifier(), space, n_iter=2, cv=3, race=False)
    theirs = model_selection.GridSearchCV(KNeighborsClassifier(), space, cv=3)

    def best_scores(library, search):
        if nested:
            searches = library.cross_validate(search, X, y, cv=2, return_estimator=True)["estimator"]
        else:
            searches = [search.fit(X, y)]
        return [sorted(each.cv_results_["mean_test_score"]) for each in searches]

    with pytest.warns(UserWarning, match="cannot be pickled"):
        assert best_scores(parsearch, ours) == best_scores(model_selection, theirs)
