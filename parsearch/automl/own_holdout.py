"""Take a problem's holdout from a table of the user's own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parsearch.automl.new_rows import aligned
from parsearch.automl.problem import Problem, read_weights
from parsearch.automl.respelling import respell
from parsearch.automl.target import as_labels, read_target
from parsearch.tables.errors import InputError, counted, quoted
from parsearch.tables.options import find_column, match_name
from parsearch.tables.reading import Table


def with_test_table(problem: Problem, table: Table, name: str) -> Problem:
    """Add the table's rows to a problem that has no holdout. They keep their own row numbers."""
    notes = list(table.notes)
    if (target := match_name(str(problem.y.name), table.columns)) is None:
        raise InputError(f"The table lacks the target {quoted(problem.y.name)}, so it cannot be scored.")
    y = read_target(table, target, notes).dropna().rename(problem.y.name)
    if len(y) < 2:
        raise InputError(f"The target {quoted(target)} has a value in only {counted(len(y), 'row')}.")
    if absent := len(table.frame) - len(y):
        notes.append(f"Left out {counted(absent, 'row')} with no value for {quoted(target)}.")
    if problem.classifying:
        y = _as_known_labels(y, problem.y, notes)
    X = aligned(table, problem.features).loc[y.index]
    for column in problem.features:
        if column.type == "category":
            X[column.name] = respell(X[column.name], problem.X[column.name].dropna().unique(), notes)
    weights = problem.weights
    if weights is not None:
        own = read_weights(table, find_column(str(weights.name), list(table.columns)), y.index)
        weights = pd.concat([weights, own.rename(weights.name)])

    split, rows = problem.split, np.arange(len(y))
    split = replace(split, holdout=len(problem.y) + rows, units=rows)
    if split.groups is not None:
        groups = split.groups.max() + 1 + rows
        split = replace(split, groups=np.concatenate([split.groups, groups]))
    held = f"The holdout is the {counted(len(y), 'row')} of {name} (--test)."
    notes = [*problem.notes, held, *(f"{name}: {note}" for note in notes)]
    trained, tested = (pd.util.hash_pandas_object(part, index=False) for part in (problem.X, X))
    if (copied := tested.isin(trained).mean()) > 0.05 + 2 * trained.duplicated().mean():
        notes.append(
            f"Check {name}: {copied:.0%} of its rows are training rows too, which flatters the score."
        )
    return replace(
        problem,
        X=pd.concat([problem.X, X]),
        y=pd.concat([problem.y, y]),
        weights=weights,
        split=split,
        notes=notes,
        split_reason=f"{held} {problem.split_reason}",
    )


def _as_known_labels(y: pd.Series, known: pd.Series, notes: list[str]) -> pd.Series:
    labels = as_labels(y)
    if known.dtype == object:
        return respell(labels.astype(str), known.unique(), notes).astype(object)
    if labels.dtype == object:
        raise InputError(f"The classes of {quoted(y.name)} are whole numbers in training, but not here.")
    return labels
