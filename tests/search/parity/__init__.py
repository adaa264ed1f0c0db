"""scikit-learn is the oracle: the same call must give the same results."""
