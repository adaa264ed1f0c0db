"""Bayesian search: spaces, the models that propose points in them, and the race that tries those."""
