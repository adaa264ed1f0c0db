"""scikit-learn's own tests of its searches, run on ours with default settings."""

import pytest

from parsearch._compat.sklearn import VERSION
from tests.search.parity.installed_suite import SuiteResult, run_installed_suite

# The name of each test that fails on purpose, with the difference that it meets.
_NO_WINNER = "No candidate has a usable score, so the search raises rather than pick the first."
_OTHER_PROCESS = "It relies on fits running in the calling process, as they do only with n_jobs=1."
# docs/differences.md explains each of these.
DELIBERATE_DIFFERENCES = {
    "test_unsupported_sample_weight_scorer": _NO_WINNER,
    "test_search_cv_results_none_param": _NO_WINNER,
    "test_multi_metric_search_forwards_metadata": _OTHER_PROCESS,
    "test_search_callbacks_receive_search_instance[search0]": _OTHER_PROCESS,
    "test_search_callbacks_receive_search_instance[search1]": _OTHER_PROCESS,
    "test_search_callbacks_with_partial_fit_failures": _OTHER_PROCESS,
    "test_custom_run_search": "It expects no fitted attributes beyond scikit-learn's, and there is work_.",
}
if VERSION < (1, 9):
    DELIBERATE_DIFFERENCES["test_random_search_bad_cv"] = "The message has the wording of later releases."


def test_search_suite():
    result = run_installed_suite(
        "sklearn.model_selection.tests.test_search",
        ["sklearn.model_selection.GridSearchCV", "sklearn.model_selection.RandomizedSearchCV"],
    )
    result.assert_only_fails(DELIBERATE_DIFFERENCES)


@pytest.mark.parametrize(
    ("differences", "at_least", "complaint"),
    [
        ([], 0, "unexpected"),
        (["test_b[2]", "test_a"], 0, "do not"),
        (["test_b"], 0, "do not"),
        (["test_b[2]"], 0.9, "66.7%"),
    ],
)
def test_the_list_of_differences_must_be_exact(differences, at_least, complaint):
    result = SuiteResult(frozenset({"test_a", "test_b[1]"}), {"test_b[2]": "wrong"})
    with pytest.raises(AssertionError, match=complaint):
        result.assert_only_fails(differences, at_least)
