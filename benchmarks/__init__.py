"""Measurements of parsearch beside its peers. Run each as ``python -m benchmarks.NAME``."""
