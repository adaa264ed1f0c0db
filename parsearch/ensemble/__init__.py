"""Bagging, ``fit_ensemble`` and blends."""
