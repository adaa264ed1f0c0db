"""scikit-learn's own tests of cross-validation, run on ours with default settings."""

from tests.search.parity.installed_suite import run_installed_suite

FUNCTIONS = [
    "cross_validate",
    "cross_val_score",
    "cross_val_predict",
    "validation_curve",
    "learning_curve",
    "permutation_test_score",
]
_IN_A_WORKER = "It watches a list that the estimator or scorer fills, and here they run in another process."
DELIBERATE_DIFFERENCES = {
    "test_cross_val_score_score_func": _IN_A_WORKER,
    "test_learning_curve_exploit_incremental_learning_routing": _IN_A_WORKER,
    "test_validation_functions_routing": _IN_A_WORKER,
}


def test_validation_suite():
    result = run_installed_suite(
        "sklearn.model_selection.tests.test_validation",
        [f"sklearn.model_selection.{name}" for name in FUNCTIONS],
        # It expects the error of the first fit, and gets that of the first failure to arrive.
        "-k",
        "not test_learning_curve_params",
    )
    result.assert_only_fails(DELIBERATE_DIFFERENCES)
