"""scikit-learn's own tests of its searches, run on ours with default settings."""

import pytest

from tests.parity.installed_suite import SuiteResult, run_installed_suite

# The name of each test that fails on purpose, with the difference that it meets.
DELIBERATE_DIFFERENCES: dict[str, str] = {}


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
