"""One description of a space serves every search."""

import pytest
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from parsearch import BayesSearchCV, RandomizedSearchCV
from parsearch.spaces.axes import Range


@pytest.mark.parametrize("kind", [RandomizedSearchCV, BayesSearchCV])
def test_searches_take_ranges_as_they_are(kind):
    space = {"max_depth": Range(1, 4), "ccp_alpha": Range(1e-4, 0.1, log=True), "splitter": ["best"]}
    search = kind(DecisionTreeClassifier(random_state=0), space, n_iter=6, cv=2, n_jobs=1, random_state=0)
    tried = search.fit(*load_iris(return_X_y=True)).cv_results_["params"]
    assert len({params["ccp_alpha"] for params in tried}) > 1
    for params in tried:
        assert type(params["max_depth"]) is int
        assert 1 <= params["max_depth"] <= 4
        assert 1e-4 <= params["ccp_alpha"] <= 0.1
