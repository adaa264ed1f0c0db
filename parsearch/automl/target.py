"""Decide what kind of prediction a column asks for, which rows can teach it, and how to score it."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer, get_scorer_names

from parsearch.tables.errors import InputError, counted, listing, quoted, unknown
from parsearch.tables.options import Column, plain_name
from parsearch.tables.reading import Table
from parsearch.tracking.predictions import methods_of

Task = Literal["classification", "regression"]

MIN_PER_CLASS = 5
MAX_CLASSES = 1000

_MAX_NUMBERED_CLASSES = 10
_AFFIRMATIVE = ("1", "yes", "y", "true", "t", "positive", "pos", "+")
BINARY_METRICS = ("f1", "precision", "recall", "jaccard")


def metric_task(scoring: str) -> Task:
    """Return the task that one of scikit-learn's scorer names is for."""
    if scoring not in (names := get_scorer_names()):
        familiar = {"mae": "neg_mean_absolute_error", "mse": "neg_mean_squared_error", "auc": "roc_auc"}
        familiar |= {"rmse": "neg_root_mean_squared_error", "logloss": "neg_log_loss"}
        if meant := familiar.get(scoring.lower()):
            raise InputError(f"There is no metric {quoted(scoring)}. Did you mean {meant!r}?")
        raise unknown("metric", scoring, names)
    regression = ("r2", "explained_variance", "error", "deviance")
    return "regression" if any(part in scoring for part in regression) else "classification"


def needs_probabilities(scoring: str) -> bool:
    return methods_of(get_scorer(scoring)) == ("predict_proba",)


def read_target(table: Table, name: str, notes: list[str]) -> pd.Series:
    """Return the target's values, with one spelling for labels that differ only in case."""
    table.require_known_encoding(name)
    values, kind, unread = table.frame[name], table.columns[name].type, table.unreadable(name)
    # The unreadable cells are often the largest, so a score without them would be of an easier problem.
    quantities = kind == "number" or values.drop(unread.index).nunique() > _MAX_NUMBERED_CLASSES
    if len(unread) and quantities and kind != "date":
        lines = ", ".join(str(table.lines[row]) for row in unread.index[:8]) + ", ..." * (len(unread) > 8)
        raise InputError(
            f"The target {quoted(name)} is not a number in {counted(len(unread), 'row')}: "
            f"{listing(unread.unique(), 5)} (line {lines}). Correct them, or leave those rows out with "
            f"--missing {quoted(unread.iloc[0])}. If the values are labels, pass "
            f"--type {quoted(f'{name}=category')}."
        )
    if kind in ("number", "date"):
        return values
    commonest: dict[str, str] = {}
    spelling = {label: commonest.setdefault(label.casefold(), label) for label in values.value_counts().index}
    if merged := [
        f"{quoted(label)} as {quoted(usual)}" for label, usual in spelling.items() if label != usual
    ]:
        shown = ", ".join(merged[:5]) + ", ..." * (len(merged) > 5)
        notes.append(f"Merged labels that differ only in letter case: {shown}.")
        return values.map(spelling)
    return values


def choose_task(column: Column, values: pd.Series, asked: Task | None) -> tuple[Task, str]:
    """Return the task and the reason for it."""
    name, distinct = quoted(column.name), values.nunique()
    if column.type == "date":
        raise InputError(f"The target {name} holds dates. Choose a column of numbers or categories.")
    if distinct < 2:
        found = f"only {listing(as_labels(values.dropna()).unique())}" if distinct else "no values"
        raise InputError(f"The target {name} has {found}, so there is nothing to learn.")
    if column.type != "number":
        if asked == "regression":
            words = values[pd.to_numeric(values, errors="coerce").isna()].dropna().unique()
            raise InputError(
                f"Regression needs numbers, but the target {name} holds {listing(words, 3)} (--type)."
            )
        return "classification", "it holds labels"
    if asked is not None:
        return asked, "the options ask for it"
    whole = bool((values.dropna() % 1 == 0).all())
    few = whole and distinct <= _MAX_NUMBERED_CLASSES
    if few and distinct > 2 and values.value_counts().min() < MIN_PER_CLASS:
        return "regression", f"some of its {distinct} whole numbers are too rare to be classes"
    if distinct == 2 or few:
        return "classification", f"it holds only {distinct} different numbers"
    return "regression", f"it holds {distinct:,} different numbers"


def as_labels(values: pd.Series) -> pd.Series:
    """Return classes as the file spelt them: whole numbers without a point, and the rest as strings."""
    if values.dtype.kind != "f":
        return values.astype(object)
    if (values % 1 == 0).all():
        return values.astype(np.int64)
    # scikit-learn takes fractional labels for a regression target.
    return values.map(lambda value: repr(value).removesuffix(".0")).astype(object)


def without_rare_classes(labels: pd.Series, notes: list[str]) -> pd.Series:
    """Leave out classes too small to appear in training, in each fold and in the holdout."""
    sizes = labels.value_counts()
    rare = sizes[sizes < MIN_PER_CLASS]
    if len(sizes) - len(rare) < 2 or rare.sum() > len(labels) / 4:
        raise InputError(
            f"{len(rare):,} of the {len(sizes):,} classes of {quoted(labels.name)} have fewer than "
            f"{MIN_PER_CLASS} rows ({listing(rare.index, 3)}), which is too few to learn from. Is it the "
            "right column? If it holds quantities, pass --task regression."
        )
    if len(sizes) - len(rare) > MAX_CLASSES:
        raise InputError(
            f"{quoted(labels.name)} has {len(sizes):,} classes, and the limit is {MAX_CLASSES:,}."
        )
    if len(rare):
        notes.append(
            f"Left out {counted(rare.sum(), 'row')} of {counted(len(rare), 'class')} with fewer than "
            f"{MIN_PER_CLASS} rows, which the model will never predict: {listing(rare.index)}."
        )
    return labels[~labels.isin(rare.index)]


def choose_positive(labels: pd.Series, asked: str | None, notes: list[str]) -> Any:
    """Return the class that precision, recall and F1 are about, or None if none of many is named."""
    sizes = labels.value_counts().sort_index().sort_values(kind="stable")
    by_text = {str(label): label for label in sizes.index.tolist()}
    if asked is not None:
        for spelling in (asked, plain_name(asked), asked.removesuffix(".0")):
            if spelling in by_text:
                return by_text[spelling]
        if alike := [text for text in by_text if text.casefold() == plain_name(asked).casefold()]:
            return by_text[alike[0]]
        raise unknown("class", asked, list(by_text))
    if len(sizes) > 2:
        return None
    rarer, commoner = by_text
    yes = [text for text in by_text if text.lower() in _AFFIRMATIVE]
    # Between 1 and 2, neither means "yes".
    chosen = yes[0] if len(yes) == 1 and "2" not in by_text else rarer
    reason = "" if chosen in yes or sizes.iloc[0] == sizes.iloc[1] else ", the rarer one"
    other = commoner if chosen == rarer else rarer
    notes.append(f"The positive class is {quoted(chosen)}{reason}, not {quoted(other)} (--pos-label).")
    return by_text[chosen]


def choose_metric(task: Task, y: pd.Series, asked: str | None, positive: Any, notes: list[str]) -> str:
    """Return the name of the scorer that ranks the candidates."""
    if asked is None:
        share = y.value_counts(normalize=True).iloc[0]
        metric, reason = "r2" if task == "regression" else "accuracy", ""
        if task == "classification" and share > 0.8:
            metric, reason = "balanced_accuracy", f", since one class has {share:.0%} of the rows"
        notes.append(f"The metric is {metric}{reason} (--scoring).")
        return metric
    if task == "classification" and y.nunique() > 2 and positive is None:
        averaged = {name: f"{name}_macro" for name in BINARY_METRICS} | {"roc_auc": "roc_auc_ovr"}
        if asked in averaged:
            raise InputError(
                f"{asked} is about one class, and there are {y.nunique()}. Name it with --pos-label, or "
                f"average over all with --scoring {averaged[asked]}."
            )
    return asked
