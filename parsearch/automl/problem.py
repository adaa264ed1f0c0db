"""Turn a table and a target column into a learning problem, noting each assumption on the way."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from parsearch.automl.features import choose_features
from parsearch.automl.splitting import Rows, TableSplit, sampled, split_at_random
from parsearch.automl.target import (
    Task,
    as_labels,
    choose_metric,
    choose_positive,
    choose_task,
    metric_task,
    read_target,
    without_rare_classes,
)
from parsearch.automl.trials.giveaways import name_giveaways
from parsearch.automl.trials.quick_model import SAMPLE, QuickModel
from parsearch.automl.trials.split_choice import TRIAL_FOLDS, SplitRule, SplitTrial, Trials, learnt_from
from parsearch.automl.trials.suspects import (
    by_group,
    by_time,
    find_copies,
    find_subjects,
    find_time_order,
    find_times,
)
from parsearch.tables.errors import InputError, counted, listing, quoted
from parsearch.tables.options import Column, ColumnType, find_column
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
    weight: str | None = None
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    #: With 0, no rows are held out, and `with_test_table` brings them.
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
    #: How the rows were split, and why, in a sentence or two.
    split_reason: str
    trials: Sequence[SplitTrial]
    #: The features' names, from the one that a quick model gains most by.
    ranking: Sequence[str]
    weights: pd.Series | None

    @property
    def classifying(self) -> bool:
        return self.task == "classification"

    def rows(self, positions: Any) -> tuple[pd.DataFrame, pd.Series]:
        return self.X.iloc[positions], self.y.iloc[positions]

    def weights_of(self, positions: Rows) -> np.ndarray | None:
        return None if self.weights is None else self.weights.to_numpy()[positions]


def pose_problem(table: Table, question: Question) -> Problem:
    """Work out the task, the usable rows and columns, the metric and the split."""
    names, frame = list(table.columns), table.frame
    target = find_column(question.target, names)
    group, time, weight = (
        name and find_column(name, names) for name in (question.group, question.time, question.weight)
    )
    if (group or time) and question.shuffle:
        raise InputError("--shuffle splits at random, so it cannot go with --group or --time.")

    notes: list[str] = []
    values = read_target(table, target, notes)
    task, reason = choose_task(table.columns[target], values, _asked_task(question))
    notes.append(f"Predicting {quoted(target)} is {task}, since {reason} (--task).")
    usable = pd.Series(True, index=frame.index)
    for name in filter(None, (target, time)):
        if absent := int((usable & frame[name].isna()).sum()):
            notes.append(f"Left out {counted(absent, 'row')} with no value for {quoted(name)} (--missing).")
            usable &= frame[name].notna()
    y = values[usable]
    if len(y) < MIN_ROWS:
        raise InputError(f"Only {counted(len(y), 'row')} can be used, and a model needs at least {MIN_ROWS}.")
    positive, classifying = None, task == "classification"
    if classifying:
        y = without_rare_classes(as_labels(y), notes)
        positive = choose_positive(y, question.pos_label, notes)
    scoring = choose_metric(task, y, question.scoring, positive, notes)
    if weight == target:
        raise InputError("--weight names the target. Name a column that says how much each row counts.")
    weights = read_weights(table, weight, y.index) if weight else None
    if weight:
        notes.append(f"Each row counts by its {quoted(weight)}, in the fits and in the scores (--weight).")

    excluded = {target, group, weight, *(find_column(name, names) for name in question.ignore)}
    numbers = {find_column(name, names) for name, kind in question.types.items() if kind == "number"}
    rows, columns = frame.loc[y.index], [table.columns[name] for name in names if name not in excluded]
    features = choose_features(rows, columns, numbers, notes)
    X = rows[[column.name for column in features]]
    question = replace(question, group=group, time=time)
    everything = Trials(X, y, features, classifying, question.seed)
    split, rule, reason, trials = _split(table, everything, question, notes)
    if (kept := learnt_from(list(X), rule)) and len(kept) < len(features):
        notes.append(f"Left out {listing(set(X) - set(kept))}: it only names the groups.")
        X, features = X[kept], [table.columns[name] for name in kept]

    some = sampled(split.train, None, SAMPLE, question.seed)
    quick = QuickModel(X.iloc[some], y.iloc[some], features, classifying, question.seed)
    ranking = quick.ranking()
    with suppress(InputError):  # Too few rows for a trial.
        # At random, since a restatement shows however the rows are split, and trees cannot follow a trend.
        folds = split_at_random(y.iloc[some], False, 0, TRIAL_FOLDS, question.seed).folds
        name_giveaways(quick, ranking, folds, notes)
    return Problem(
        X, y, features, task, scoring, positive, split, question.seed, notes, reason, trials, ranking, weights
    )


def read_weights(table: Table, name: str, rows: pd.Index) -> pd.Series:
    if table.columns[name].type != "number":
        raise InputError(f"--weight needs numbers, and {quoted(name)} holds others (--type).")
    weights = table.frame[name].loc[rows]
    if len(bad := weights.index[~(weights >= 0)]):
        raise InputError(
            f"The weight {quoted(name)} is missing or negative in {counted(len(bad), 'row')}, first on line "
            f"{table.lines[bad[0]]}."
        )
    if not weights.any():
        raise InputError(f"The weight {quoted(name)} is 0 in every row.")
    return weights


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


def _split(
    table: Table, rows: Trials, question: Question, notes: list[str]
) -> tuple[TableSplit, SplitRule, str, list[SplitTrial]]:
    """Split as the options or the rows' order say, or more cautiously where a trial shows the need."""
    y, asked = rows.y, bool(question.group or question.time)
    folds = question.folds or (5 if len(y) < _LARGE_TABLE else 3)

    def split_by(rule: SplitRule) -> TableSplit:
        split = rule.split(y, rows.classifying, question.holdout, folds, question.seed)
        labels = y.iloc[split.train]
        usable = [fold for fold in split.folds if not rows.classifying or labels.iloc[fold[0]].nunique() > 1]
        if not usable:
            raise InputError(
                f"Split {rule.describe()}, the training rows have only one class. Pass --shuffle."
            )
        return replace(split, folds=usable)

    first = _given_rule(table, question)
    split, rule, trials = split_by(first), first, list[SplitTrial]()
    if not question.shuffle:
        train = np.sort(split.train)
        training = replace(rows, X=rows.X.iloc[train], y=y.iloc[train])
        suspects = [
            *find_copies(rows.X, y, any(column.type == "text" for column in rows.features)),
            *find_subjects(table, training.y, rows.classifying),
            *find_times(table, str(y.name)),
        ]
        chosen, trials = training.choose(first, suspects)
        if not asked and chosen is not first:
            split, rule = split_by(chosen), chosen

    how = rule.describe()
    if rule.time is not None and question.holdout:
        how += ", with the latest rows held out"
    elif rule.time is None and rule.group is None and rows.classifying:
        how += ", keeping the classes in proportion"
    sizes = f"{len(split.train):,} rows in {counted(len(split.folds), 'fold')}"
    sizes += f", and {len(split.holdout):,} held out" if question.holdout else ""
    hint = "--holdout, --folds" if asked or rule is not first else "--group, --time"
    if first.time is not None and not asked:
        hint = "the rows are in that order; --shuffle splits at random"
    reason = f"Split {how}: {sizes} ({hint})."
    if unused := len(y) - len(split.train) - len(split.holdout):
        reason += f" {counted(unused, 'row')} that would join the two sides are on neither."
    # A suspect's last trial is the one that decided.
    last = {trial.suspect.subject: trial for trial in trials}.values()
    used = [trial for trial in last if trial.suspect is rule.group or trial.suspect is rule.time]
    for trial in used:
        reason += f" A {trial.describe()}, which would flatter it (--shuffle splits at random)."
    notes.append(reason)
    for trial in last:
        option = f" ({trial.suspect.option})" if trial.suspect.option else ""
        if trial.clearly_lower and rule.has_room_for(trial.suspect):
            notes.append(
                f"Check the split: a {trial.describe()}. The scores hold only for the latter{option}."
            )
        elif not any(trial is each for each in used):
            outcome = "Another split is used" if trial.clearly_lower else "That is not clearly lower"
            notes.append(f"A {trial.describe()}. {outcome}{option}.")
    return split, rule, reason, trials


def _given_rule(table: Table, question: Question) -> SplitRule:
    if question.time and table.columns[question.time].type not in ("date", "number"):
        raise InputError(
            f"--time needs dates or numbers, and {quoted(question.time)} holds neither (--type)."
        )
    if question.group or question.time or question.shuffle:
        return SplitRule(
            by_group(table.frame[question.group]) if question.group else None,
            by_time(table.frame[question.time]) if question.time else None,
        )
    return SplitRule(time=find_time_order(table))
