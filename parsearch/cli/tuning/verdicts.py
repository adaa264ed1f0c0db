"""Say in plain sentences how good the winner is, what it relies on and where it fails."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from parsearch.automl.problem import Problem
from parsearch.cli.tuning.explaining import (
    MAX_COLUMNS,
    Importance,
    Segment,
    permutation_importance,
    row_errors,
    weak_segments,
    worst_rows,
)
from parsearch.report.text import number, plain_number
from parsearch.tables.errors import counted, listing, quoted


def findings(
    model: Pipeline, problem: Problem, holdout: Mapping[str, Any], predictions: pd.DataFrame, looks: int
) -> dict[str, Any]:
    """The ``verdicts`` of ``summary.json``, and the figures behind them."""
    importance, segments = permutation_importance(model, problem), weak_segments(problem, predictions)
    better = bool((holdout["interval"] or [holdout["score"]])[0] > holdout["baseline"])
    verdicts = {
        "quality": _quality(problem, holdout["metrics"], predictions),
        "baseline": (
            f"The model is {'' if better else 'not clearly '}better than the baseline: its "
            f"{problem.scoring} is {number(holdout['score'])}, and always predicting the "
            f"{holdout['baseline_rule']} gives {number(holdout['baseline'])}."
        ),
        "split": problem.split_reason,
        "columns": _columns(importance, len(problem.features)),
        "failures": _failures(segments, problem.classifying),
    }
    if looks > 1:
        verdicts["holdout_looks"] = (
            f"The holdout has been looked at {looks} times. If its earlier scores guided this run, this one "
            "is a little too high."
        )
    return {
        "verdicts": verdicts,
        "beats_baseline": better,
        "holdout_looks": looks,
        "split_trials": [
            {
                "split": trial.rule.describe(),
                "cautious_split": trial.rule.adding(trial.suspect).describe(),
                **{
                    name: getattr(trial, name)
                    for name in ("metric", "score", "cautious_score", "clearly_lower")
                },
            }
            for trial in problem.trials
        ],
        "importance": importance,
        "segments": segments,
        "worst_rows": worst_rows(problem, predictions),
    }


def _quality(problem: Problem, metrics: Mapping[str, float], predictions: pd.DataFrame) -> str:
    weighted = "" if problem.weights is None else f", weighted by {quoted(problem.weights.name)}"
    start, target = (
        f"On {counted(len(predictions), 'row')} that it never saw{weighted}",
        quoted(problem.y.name),
    )
    if not problem.classifying:
        weights, errors = problem.weights_of(problem.split.holdout), row_errors(problem, predictions)
        most = np.quantile(errors, 0.9, weights=weights, method="inverted_cdf")
        return (
            f"{start}, the model misses {target} by {plain_number(metrics['mae'], 3)} on average, and nine "
            f"times in ten by at most {plain_number(most, 3)}."
        )
    sentence = f"{start}, the model gets {target} right {_share(metrics['accuracy'])} of the time."
    if problem.pos_label is None:
        return sentence
    positive = quoted(problem.pos_label)
    if not (predictions["actual"] == problem.pos_label).any():
        return f"{sentence} None of those rows is {positive}."
    if not (predictions["predicted"] == problem.pos_label).any():
        return f"{sentence} It never predicts {positive}."
    return (
        f"{sentence} It finds {_share(metrics['recall'])} of the rows that are {positive}, and is right "
        f"{_share(metrics['precision'])} of the times that it says so."
    )


def _share(value: float) -> str:
    """A percentage that is rounded neither to all nor to none."""
    return f"{value:.2%}" if 0 < value < 0.01 or 0.99 < value < 1 else f"{value:.0%}"


def _columns(importance: Sequence[Importance], n_features: int) -> str:
    clear = [
        each for each in importance if each["drop"] > max(2 * each["spread"], importance[0]["drop"] / 10)
    ]
    tried = f" Only the {MAX_COLUMNS} most promising columns were tried." if n_features > MAX_COLUMNS else ""
    if not clear:
        return f"No single column clearly matters: shuffling any one barely lowers the score.{tried}"
    return f"The model relies most on {listing(each['column'] for each in clear[:3])}.{tried}"


def _failures(segments: Sequence[Segment], classifying: bool) -> str:
    if not segments:
        return "No category or range of a column has clearly larger errors than the other rows."
    worst = segments[0]
    here, elsewhere = (
        _share(error) if classifying else plain_number(error, 3)
        for error in (worst["error"], worst["error_elsewhere"])
    )
    how = f"wrong in {here} of them" if classifying else f"off by {here} on average"
    return (
        f"The model does worst on the {counted(worst['rows'], 'row')} where {quoted(worst['column'])} is "
        f"{worst['values']}: {how}, against {elsewhere} elsewhere."
    )
