"""Tune and evaluate scikit-learn models on Dask: the same numbers, sooner."""

__version__ = "0.1.0"
