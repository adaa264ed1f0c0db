"""The comparison notices each kind of difference that it is trusted to notice."""

import copy

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from tests.search.parity.cases import fit_case
from tests.search.parity.compare import assert_same_results


@pytest.fixture(scope="module")
def search():
    return fit_case("estimators_as_values", GridSearchCV)


def change_column(key, change):
    return lambda search: search.cv_results_.update({key: change(search.cv_results_[key])})


FAULTS = {
    "score": change_column("split1_test_score", lambda scores: scores + 1e-8),
    "missing score": change_column("mean_test_score", lambda scores: scores * np.nan),
    "rank": change_column("rank_test_score", lambda ranks: ranks + 1),
    "dtype": change_column("rank_test_score", lambda ranks: ranks.astype(np.int8)),
    "mask": change_column("param_m__alpha", lambda column: np.ma.array(column.data, mask=False)),
    "key order": lambda search: search.cv_results_.update(params=search.cv_results_.pop("params")),
    "parameter type": lambda search: search.cv_results_["params"][1].update(m__alpha=80.0),
    "winner": lambda search: setattr(search, "best_index_", search.best_index_ + 1),
    "refitted model": lambda search: search.best_estimator_.set_params(s__with_mean=False),
    "no refit": lambda search: delattr(search, "best_estimator_"),
}


def test_a_second_fit_is_the_same(search):
    assert_same_results(fit_case("estimators_as_values", GridSearchCV), search)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_difference_is_noticed(search, fault):
    spoilt = copy.deepcopy(search)
    FAULTS[fault](spoilt)
    with pytest.raises(AssertionError):
        assert_same_results(spoilt, search, tolerance=1e-9)
