"""Every awkward search gives scikit-learn's results, wherever it runs."""

from functools import cache

import pytest
from sklearn import model_selection

import parsearch
from tests.search.parity.cases import CASES, fit_case
from tests.search.parity.compare import assert_same_results

# Several cases fail to fit, score or converge on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


@cache
def reference(name):
    return fit_case(name, model_selection.GridSearchCV)


@pytest.mark.parametrize("name", CASES)
def test_case_matches_scikit_learn(name, where):
    assert_same_results(fit_case(name, parsearch.GridSearchCV, **where), reference(name), tolerance=1e-9)
