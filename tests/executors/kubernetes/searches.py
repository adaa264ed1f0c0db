"""A search whose fits last as long as a test needs, and which a worker can load without these files."""

import time

import numpy as np
from sklearn import datasets, model_selection
from sklearn.tree import DecisionTreeClassifier

from parsearch import GridSearchCV

X, y = datasets.load_wine(return_X_y=True, as_frame=True)


def slow_search(seconds, candidates, **keywords):
    class SlowTree(DecisionTreeClassifier):
        def fit(self, X, y, check_input=True):
            time.sleep(seconds)
            return super().fit(X, y)

    return GridSearchCV(SlowTree(max_features=2), {"random_state": list(range(candidates))}, **keywords)


def assert_local_scores(search, X=X, y=y):
    """The search has the scores that scikit-learn gives on this machine, without the sleeping."""
    local = model_selection.GridSearchCV(DecisionTreeClassifier(max_features=2), search.param_grid).fit(X, y)
    for column in (f"split{fold}_test_score" for fold in range(5)):
        np.testing.assert_array_equal(search.cv_results_[column], local.cv_results_[column])
    assert search.best_params_ == local.best_params_
    np.testing.assert_array_equal(search.predict(X), local.predict(X))


def workers_used(search):
    return {name.rpartition("/")[0] for name in search.history_.to_frame()["worker"]}


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Still false after {seconds} s"
        time.sleep(min(seconds / 200, 0.5))
    return found
