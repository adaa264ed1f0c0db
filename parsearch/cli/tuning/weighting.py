"""Give the rows' weights to a search's models and to its metric."""

from collections.abc import Iterable, Sequence

from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from parsearch.automl.candidates import Family
from parsearch.core.protocols import Scorer
from parsearch.tables.errors import InputError, listing


def taking_weights(families: Sequence[Family], asked: bool, notes: list[str]) -> list[Family]:
    """Leave out the default models that cannot weight their rows."""
    able = [family for family in families if _takes_weights(family.estimator)]
    if unable := [family.name for family in families if not any(family is each for each in able)]:
        if asked:
            raise InputError(
                f"--weight cannot go with {listing(unable)}, which cannot be given weights in a search."
            )
        notes.append(f"Left out models that cannot be given weights: {', '.join(unable)}.")
    return able


def _takes_weights(estimator: BaseEstimator) -> bool:
    try:
        get_routing_for_object(estimator)
    except NotImplementedError:  # AdaBoost has no metadata routing.
        return False
    return bool(has_fit_parameter(estimator, "sample_weight"))


def route_weights(models: Iterable[BaseEstimator], preparations: Iterable[object], scoring: str) -> Scorer:
    """Ask for the weights in the models but not in their preparation, and return a scorer that asks too.

    Metadata routing must be on. Without it, a pipeline's weights would not reach the scorer.
    """
    for model in models:
        model.set_fit_request(sample_weight=True)
    for preparation in preparations:
        for step in preparation.get_params().values() if isinstance(preparation, BaseEstimator) else ():
            if isinstance(step, BaseEstimator) and has_fit_parameter(step, "sample_weight"):
                step.set_fit_request(sample_weight=False)
    scorer: Scorer = get_scorer(scoring).set_score_request(sample_weight=True)
    return scorer
