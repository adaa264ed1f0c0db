"""Builds ``cv_results_`` from a history, in fold order, whatever order the results came in."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.stats import rankdata

from parsearch._compat.sklearn import parameter_columns
from parsearch.core.history import History
from parsearch.core.records import Array
from parsearch.results.search_result import SearchResult


def cv_results(result: SearchResult) -> dict[str, Any]:
    """If any candidate lacks a fold, there are also columns for status and partial means."""
    history, params, n_splits = result.history, result.params, result.n_splits
    table, ran = result.table, result.ran
    complete = ran.sum(axis=1) == n_splits
    results: dict[str, Any] = {name: np.asarray(values) for name, values in result.extra.items()}
    for name in ("fit_time", "score_time"):
        times = np.ma.masked_array(table(history.column(name)), ~ran)
        results[f"mean_{name}"] = np.ma.filled(times.mean(axis=1), np.nan)
        results[f"std_{name}"] = np.ma.filled(times.std(axis=1), np.nan)
    results.update(parameter_columns(params))
    results["params"] = list(params)
    partial = {}
    for metric in history.metrics:
        for part in ("test", "train") if result.train_scores else ("test",):
            name = f"{part}_{metric}"
            scores = table(history.column(name))
            results.update({f"split{number}_{name}": scores[:, number] for number in range(n_splits)})
            means = results[f"mean_{name}"] = scores.mean(axis=1)
            if not np.isfinite(means[complete]).all():
                warnings.warn(
                    f"One or more of the {part} scores are non-finite: {means}", UserWarning, stacklevel=1
                )
            results[f"std_{name}"] = np.sqrt(((scores - means[:, np.newaxis]) ** 2).mean(axis=1))
            if part == "test":
                results[f"rank_{name}"] = _ranks(means)
                with np.errstate(invalid="ignore"):
                    partial[f"partial_mean_{name}"] = np.where(ran, scores, 0).sum(axis=1) / ran.sum(axis=1)
    if result.always_status or not complete.all():
        status = np.where(complete, "complete", "unfinished").astype(object)
        status[[index for index in result.raced_out if not complete[index]]] = "raced out"
        results.update(partial, status=status)
    return results


def from_round(results: Mapping[str, Any], first: int) -> dict[str, Any]:
    """A halving search's results from one round on, ranked among themselves."""
    kept = {name: values[np.searchsorted(results["iter"], first) :] for name, values in results.items()}
    means = {name.removeprefix("mean_"): kept[name] for name in kept if name.startswith("mean_test_")}
    return kept | {f"rank_{name}": _ranks(values) for name, values in means.items()}


def _ranks(means: Array) -> Array:
    """Ties share the best of their ranks, and candidates without a mean come last."""
    known = ~np.isnan(means)
    ranks = np.full(len(means), known.sum() + 1, dtype=np.int32)
    ranks[known] = rankdata(-means[known], method="min")
    return ranks


def require_a_winner(history: History, results: Mapping[str, Any], metric: str) -> None:
    """Raise, naming the cause, if no candidate has a usable score."""
    errors = (history.error(row, metric) for row in range(len(history)))
    if not np.isnan(results[f"mean_test_{metric}"]).all() and not all(errors):
        return
    cause = next(filter(None, (history.error(row, metric) for row in range(len(history)))), None)
    if cause is not None:
        hint = " Name the positive class with pos_label=." if "pos_label" in cause else ""
        cause = f"{hint} The first failure:\n{cause}"
    elif "complete" not in results.get("status", ["complete"]):
        cause = " None finished all its folds within time_budget."
    else:
        cause = " Every candidate has a fold whose score is NaN. Check that the metric suits each test fold."
    raise ValueError(
        f"No candidate has a usable score for {metric!r}, so there is no best one. "
        f"The results are in cv_results_.{cause}"
    )
