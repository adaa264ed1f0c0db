"""scikit-learn's estimators that fit copies of another."""

from sklearn.compose import TransformedTargetRegressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline

from parsearch.sharing.wrapper import InsideWrapper

RULES = {
    **dict.fromkeys(
        (OneVsRestClassifier, MultiOutputClassifier, MultiOutputRegressor), (InsideWrapper("estimator"),)
    ),
    TransformedTargetRegressor: (InsideWrapper("regressor"),),
    Pipeline: (InsideWrapper("steps"),),  # For one inside a wrapper. Others are split into their steps.
}
