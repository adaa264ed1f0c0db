"""A faster builder of scikit-learn's decision trees, compiled by numba."""
