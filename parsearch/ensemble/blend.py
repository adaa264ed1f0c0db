"""A weighted blend of a search's candidates, as one of scikit-learn's voting estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch

from parsearch._compat.scorers import scorer_parts, with_options
from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array
from parsearch.core.specs import last_step
from parsearch.metrics.labels import column_of, encode
from parsearch.metrics.replay import all_columns
from parsearch.results.out_of_fold import WORKING_BYTES, FitInputs
from parsearch.results.out_of_fold_scorer import OutOfFoldScorer
from parsearch.results.ranked_candidates import RankedCandidates
from parsearch.runtime.refit import refit
from parsearch.tracking.predictions import methods_of

_MAX_CANDIDATES = 40
_ROUNDS = 20


def blend(candidates: RankedCandidates, inputs: FitInputs, max_members: int) -> Estimator:
    """Choose among the best candidates by their out-of-fold predictions, and fit those on all rows."""
    result, ranked, scorer = candidates.result, candidates.ranked, candidates.scorer
    tested = candidates.predictions(inputs)
    labels = tested.labels(candidates.best)
    if tested.actual.ndim != 1:
        raise ValueError("A blend needs one target for each row.")
    width = 1 if labels is None else len(labels)
    count = min(_MAX_CANDIDATES, max(WORKING_BYTES // (16 * width * len(tested.rows)), 2))
    settings, estimator = result.params, inputs.job.estimator
    models = {int(index): specs.instantiate(estimator, settings[index]) for index in ranked[:count]}
    winner = models[ranked[0]]
    soft = labels is not None and hasattr(winner, "predict_proba")
    if isinstance(last_step(winner), FixedThresholdClassifier | TunedThresholdClassifierCV):
        # A soft vote takes the likeliest class, which would undo the threshold that the winner scored by.
        soft = soft and scorer is not None and "predict" not in methods_of(scorer)
    method = "predict_proba" if soft else "predict"
    eligible = [index for index, model in models.items() if hasattr(model, method)]

    def by_class(response: Array) -> Array:
        if labels is None:
            return response
        return all_columns(response) if soft else np.eye(width)[response]

    responses = {index: by_class(response) for index, _, response in tested.of(eligible, [method], labels)}
    target = tested.actual if labels is None else np.eye(width)[encode(tested.actual, labels)]
    if scorer is None or not {"predict", method} & set(methods_of(scorer)):
        scorer = get_scorer("neg_mean_squared_error" if labels is None else "accuracy")
    measure = OutOfFoldScorer(scorer, tested, labels)

    def cv_score(votes: Mapping[int, int]) -> float:
        mixed = sum(responses[index] * times for index, times in votes.items()) / sum(votes.values())
        mixed = np.asarray(mixed)
        if labels is not None and "predict" in methods_of(scorer):
            return measure.mean_over_folds("predict", mixed.argmax(axis=1))
        return measure.mean_over_folds(method, mixed[:, 1] if width == 2 else mixed)

    errors = np.array(
        [(responses[index] - target).reshape(len(target), -1) for index in eligible], dtype=float
    )
    if tested.weights is not None:
        errors *= np.sqrt(tested.weights)[:, np.newaxis]
    errors = errors.reshape(len(eligible), -1)
    blends = [
        {eligible[at]: times for at, times in each.items()}
        for each in _greedy(errors @ errors.T, max_members)
    ]
    # Squared error is the steadier guide, but the blend must not be worse on the search's own metric.
    floor = cv_score({eligible[0]: 1})
    votes = next((each for each in blends if cv_score(each) >= floor), {eligible[0]: 1})
    members = {index - result.first_row: settings[index] for index in votes}
    return _fitted(inputs, members, list(votes.values()), labels, soft)


def _greedy(products: Array, max_members: int) -> list[dict[int, int]]:
    """Start from the first model, and keep adding a vote for whichever lowers the squared error most.

    This is the ensemble selection of Caruana and others (2004). It gives each round's blend, best first.
    """
    votes, found = np.zeros(len(products)), []
    votes[0] = 1
    for _ in range(_ROUNDS):
        found.append((votes @ products @ votes / votes.sum() ** 2, _chosen(votes)))
        losses = 2 * products @ votes + products.diagonal()
        if np.count_nonzero(votes) >= max_members:
            losses[votes == 0] = np.inf
        votes[losses.argmin()] += 1
    scale = found[0][0] or 1.0
    return [blend for _, blend in sorted(found, key=lambda each: round(each[0] / scale, 9))]


def _chosen(votes: Array) -> dict[int, int]:
    return {int(at): int(votes[at]) for at in np.flatnonzero(votes)}


def _fitted(
    inputs: FitInputs, settings: Mapping[int, Any], weights: list[int], labels: Array | None, soft: bool
) -> Estimator:
    """The weights are whole numbers, so that rounding cannot break a tie."""
    from sklearn.ensemble import VotingClassifier, VotingRegressor

    job = inputs.job
    named = [
        (f"candidate_{index}", specs.instantiate(job.estimator, each)) for index, each in settings.items()
    ]
    changes: Sequence[Mapping[str, Any]] = list(settings.values())
    if labels is None:
        model = VotingRegressor(named, weights=weights)
    else:
        model = VotingClassifier(named, voting="soft" if soft else "hard", weights=weights)
        model.le_ = LabelEncoder().fit(labels)
        model.classes_ = model.le_.classes_
    if labels is not None and not soft:  # scikit-learn counts votes for label codes.
        job = replace(job, y=encode(column_of(job.y), labels))
        changes = [{**each, **_coded(spec, labels)} for each, (_, spec) in zip(changes, named, strict=True)]
    model.estimators_ = [outcome.model for outcome in refit(job, inputs.settings, changes)]
    model.named_estimators_ = Bunch(**dict(zip(dict(named), model.estimators_, strict=True)))
    if hasattr(model.estimators_[0], "feature_names_in_"):
        model.feature_names_in_ = model.estimators_[0].feature_names_in_
    return model


def _coded(spec: Estimator, labels: Array) -> dict[str, Any]:
    """The parameters that name a class, with its code in place of its label."""
    codes = {label: code for code, label in enumerate(labels.tolist())}
    changes: dict[str, Any] = {}
    for name, value in spec.get_params().items():
        if name.endswith("class_weight") and isinstance(value, dict):
            changes[name] = {codes[label]: weight for label, weight in value.items() if label in codes}
        elif name.endswith("pos_label") and value in codes:
            changes[name] = codes[value]
        elif (parts := scorer_parts(value)) and parts.options.get("pos_label") in codes:
            changes[name] = with_options(
                value, {**parts.options, "pos_label": codes[parts.options["pos_label"]]}
            )
    return changes
