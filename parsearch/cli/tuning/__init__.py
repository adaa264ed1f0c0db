"""The steps of ``parsearch run``: the models, their search, the last fit and the holdout score."""
