"""The searches, cross-validation and ensembles that users call."""
