"""Grid, random, halving and Bayesian search."""
