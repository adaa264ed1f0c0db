"""Racing: further folds only for candidates that may still win."""
