"""scikit-learn's own tests of bagging, run on ours with default settings."""

from tests.search.parity.installed_suite import run_installed_suite

DELIBERATE_DIFFERENCES = {
    "test_invalid_sample_weight_max_samples_bootstrap_combinations": "A fit that raises loses its warnings.",
    "test_metadata_routing_with_dynamic_method_selection": "It watches a list that members fill in a worker.",
}


def test_bagging_suite():
    result = run_installed_suite(
        "sklearn.ensemble.tests.test_bagging",
        ["sklearn.ensemble.BaggingClassifier", "sklearn.ensemble.BaggingRegressor"],
    )
    result.assert_only_fails(DELIBERATE_DIFFERENCES)
