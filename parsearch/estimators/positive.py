"""Applies ``pos_label`` to the scorers that take one."""

from inspect import signature
from typing import Any

from parsearch.core.sklearn_private import MetricScorer, MultimetricScorer
from parsearch.core.specs import replaced


def with_pos_label(scorer: Any, pos_label: Any, y: Any) -> Any:
    if pos_label is None:
        return scorer
    if isinstance(scorer, MultimetricScorer):
        scorers = {name: with_pos_label(each, pos_label, y) for name, each in scorer._scorers.items()}
        return replaced(scorer, _scorers=scorers)
    if not isinstance(scorer, MetricScorer) or "pos_label" not in signature(scorer._score_func).parameters:
        return scorer
    if scorer._kwargs.get("average", "binary") != "binary":
        return scorer
    return replaced(scorer, _kwargs={**scorer._kwargs, "pos_label": pos_label})
