"""Early stopping: a booster grows on several folds together, until its mean score has turned."""
