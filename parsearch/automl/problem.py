"""Turn a table and a target column into a learning problem, noting each assumption on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from parsearch.automl.features import choose_features, warn_of_leaks
from parsearch.automl.splitting import (
    TableSplit,
    find_time_order,
    split_at_random,
    split_by_group,
    split_by_time,
)
from parsearch.automl.target import (
    Task,
    as_labels,
    choose_metric,
    choose_positive,
    choose_task,
    metric_task,
    without_rare_classes,
)
from parsearch.tables.errors import InputError, counted, quoted
from parsearch.tables.options import Column, find_column
from parsearch.tables.reading import Table

MIN_ROWS = 20

_LARGE_TABLE = 10_000


@dataclass(frozen=True)
class Question:
    """What the user said about the problem. Whatever is None is worked out from the table."""

    target: str
    task: Task | None = None
    scoring: str | None = None
    pos_label: str | None = None
    ignore: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    shuffle: bool = False
    holdout: float = 0.2
    folds: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Problem:
    """Features and target, indexed by their row in the table, with the split and the metric to use."""

    X: pd.DataFrame
    y: pd.Series
    features: Sequence[Column]
    task: Task
    scoring: str
    pos_label: Any
    split: TableSplit
    seed: int
    notes: Sequence[str]

    @property
    def classifying(self) -> bool:
        return self.task == "classification"

    def rows(self, positions: Any) -> tuple[pd.DataFrame, pd.Series]:
        return self.X.iloc[positions], self.y.iloc[positions]


def pose_problem(table: Table, question: Question) -> Problem:
    """Work out the task, the usable rows and columns, the metric and the split."""
    names, frame = list(table.columns), table.frame
    target = find_column(question.target, names)
    group, time = (name and find_column(name, names) for name in (question.group, question.time))
    if bool(group) + bool(time) + question.shuffle > 1:
        raise InputError("--group, --time and --shuffle each choose the split. Pass only one of them.")

    task, reason = choose_task(table.columns[target], frame[target], _asked_task(question))
    notes = [f"Predicting {quoted(target)} is {task}, since {reason} (--task)."]
    usable = pd.Series(True, index=frame.index)
    for name in filter(None, (target, time)):
        if absent := int((usable & frame[name].isna()).sum()):
            notes.append(f"Left out {counted(absent, 'row')} with no value for {quoted(name)} (--missing).")
            usable &= frame[name].notna()
    y = frame[target][usable]
    if len(y) < MIN_ROWS:
        raise InputError(f"Only {counted(len(y), 'row')} can be used, and a model needs at least {MIN_ROWS}.")
    positive = None
    if task == "classification":
        y = without_rare_classes(as_labels(y), notes)
        positive = choose_positive(y, question.pos_label, notes)
    scoring = choose_metric(task, y, question.scoring, positive, notes)

    excluded = {target, group, *(find_column(name, names) for name in question.ignore)}
    rows = frame.loc[y.index]
    features = choose_features(rows, [table.columns[name] for name in names if name not in excluded], notes)
    X = rows[[column.name for column in features]]
    warn_of_leaks(X, y, bool(group), notes)
    split = _split(table, y, task == "classification", replace(question, group=group, time=time), notes)
    return Problem(X, y, features, task, scoring, positive, split, question.seed, notes)


def _asked_task(question: Question) -> Task | None:
    implied: dict[str, Task] = {}
    if question.task:
        implied[f"--task {question.task}"] = question.task
    if question.scoring:
        implied[f"--scoring {question.scoring}"] = metric_task(question.scoring)
    if question.pos_label is not None:
        implied["--pos-label"] = "classification"
    if len(set(implied.values())) > 1:
        raise InputError(", but ".join(f"{option} is for {task}" for option, task in implied.items()) + ".")
    return next(iter(implied.values()), None)


def _split(table: Table, y: pd.Series, classifying: bool, question: Question, notes: list[str]) -> TableSplit:
    folds = question.folds or (5 if len(y) < _LARGE_TABLE else 3)
    times, options_hint = None, "--group, --time"
    if question.time:
        if table.columns[question.time].type not in ("date", "number"):
            raise InputError(
                f"--time needs dates or numbers, and {quoted(question.time)} holds neither (--type)."
            )
        times, options_hint = table.frame[question.time], "--holdout, --folds"
    elif not question.group and not question.shuffle and (times := find_time_order(table)) is not None:
        options_hint = "the rows are in that order; --shuffle splits at random"

    if times is not None:
        split = split_by_time(times.loc[y.index], question.holdout, folds)
    elif question.group:
        groups, options_hint = table.frame[question.group].loc[y.index], "--holdout, --folds"
        split = split_by_group(y, groups, classifying, question.holdout, folds, question.seed)
    else:
        split = split_at_random(y, classifying, question.holdout, folds, question.seed)

    if classifying:
        labels = y.iloc[split.train]
        split = replace(split, folds=[fold for fold in split.folds if labels.iloc[fold[0]].nunique() > 1])
        if not split.folds:
            raise InputError(
                f"Split {split.description}, the training rows have only one class. Pass --shuffle."
            )
    notes.append(
        f"Split {split.description}: {len(split.train):,} rows in {counted(len(split.folds), 'fold')}, "
        f"and {len(split.holdout):,} held out ({options_hint})."
    )
    return split
