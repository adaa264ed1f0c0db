"""Set the holdout aside and cut the rest into folds: at random, by group or by time."""

import warnings
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from parsearch.tables.errors import InputError, listing, quoted
from parsearch.tables.reading import Table

Rows = NDArray[np.intp]

#: Balancing the classes takes a Python loop over the groups, and among more groups chance does as well.
MAX_STRATIFIED_GROUPS = 2000
_MIN_DISTINCT_TIMES = 12
_TIME_BLOCKS = 20


@dataclass(frozen=True)
class TableSplit:
    """Positions of the training and holdout rows. The folds count positions within the training rows.

    Holdout rows with the same entry in ``units`` are not independent of each other.
    """

    train: Rows
    holdout: Rows
    folds: list[tuple[Rows, Rows]]
    units: Rows
    description: str
    #: The group of every row, in a split by group.
    groups: Rows | None = None
    #: Whether ``train`` and then ``holdout`` are in the order of time.
    by_time: bool = False


def find_time_order(table: Table) -> pd.Series | None:
    """Return the date that the rows are sorted by, oldest or newest first, if there is one."""
    frame = table.frame
    time_columns = [frame[name] for name, column in table.columns.items() if column.type == "date"]
    by_word = {name.lower(): name for name, column in table.columns.items() if column.type != "date"}
    if {"year", "month"} <= by_word.keys():
        names = [by_word[word] for word in ("year", "month", "day") if word in by_word]
        parts = [pd.to_numeric(frame[name], errors="coerce") for name in names]
        number = sum(part * weight for part, weight in zip(parts, (10_000, 100, 1), strict=False))
        time_columns.append(pd.Series(number, name=", ".join(names)))
    for times in time_columns:
        known = times.dropna()
        ordered = known.is_monotonic_increasing or known.is_monotonic_decreasing
        if ordered and len(known) >= 0.9 * len(times) and known.nunique() >= _MIN_DISTINCT_TIMES:
            return times.ffill().bfill()
    return None


def split_at_random(y: pd.Series, stratify: bool, holdout: float, folds: int, seed: int) -> TableSplit:
    """Shuffle the rows. With ``stratify``, every class has its share of the holdout and of each fold."""
    order = np.random.default_rng(seed).permutation(len(y))
    strata = pd.Series(y.to_numpy()[order] if stratify else 0, index=order)
    members = strata.groupby(strata)
    sizes = members.transform("size")
    held = members.cumcount() < (sizes * holdout).round().clip(1, sizes - 2)
    train, test = np.sort(order[~held.to_numpy()]), np.sort(order[held.to_numpy()])
    most = y.iloc[train].value_counts().max() if stratify else len(train) // 2
    if folds > most:
        raise InputError(f"There are too few rows for {folds} folds. Pass --folds {max(most, 2)} or fewer.")
    splitter = (StratifiedKFold if stratify else KFold)(folds, shuffle=True, random_state=seed)
    how = "at random, keeping the classes in proportion" if stratify else "at random"
    return TableSplit(train, test, _folds(splitter, y.iloc[train]), np.arange(len(test)), how)


def split_by_group(
    y: pd.Series, groups: pd.Series, stratify: bool, holdout: float, folds: int, seed: int
) -> TableSplit:
    """Keep each group's rows on one side of every cut."""
    codes, names = pd.factorize(groups, use_na_sentinel=False)
    if len(names) <= folds:
        raise InputError(
            f"{quoted(groups.name)} has {len(names)} groups ({listing(names, 5)}), and a holdout with "
            f"{folds} folds needs {folds + 1}. Use fewer --folds, or another --group."
        )
    order = np.random.default_rng(seed).permutation(len(names))
    reached = np.cumsum(np.bincount(codes)[order])
    count = min(int(np.abs(reached - holdout * len(y)).argmin()) + 1, len(names) - folds)
    held = np.isin(codes, order[:count])
    train, test = np.flatnonzero(~held), np.flatnonzero(held)
    balance = stratify and len(names) <= MAX_STRATIFIED_GROUPS
    splitter = (StratifiedGroupKFold if balance else GroupKFold)(folds, shuffle=True, random_state=seed)
    cuts = [cut for cut in _folds(splitter, y.iloc[train], codes[train]) if len(cut[1])]
    return TableSplit(train, test, cuts, codes[test], f"by the groups in {quoted(groups.name)}", codes)


def split_by_time(times: pd.Series, holdout: float, folds: int) -> TableSplit:
    """Hold out the latest rows, and test each fold on rows later than all that it was trained on."""
    order = np.argsort(times.to_numpy(), kind="stable")
    sorted_times = times.to_numpy()[order]
    # Cuts fall only where the time changes, so that no moment is on both sides.
    changes = np.flatnonzero(sorted_times[1:] != sorted_times[:-1]) + 1
    if len(changes) < 3:
        raise InputError(f"{quoted(times.name)} has too few different values to split by time. It needs 4.")

    def nearest(allowed: Rows, position: float) -> int:
        return int(allowed[np.abs(allowed - position).argmin()])

    end = nearest(changes[2:], len(order) * (1 - holdout))
    # Every fold trains on at least the first half: a model of a short past says little about the final one.
    starts = {nearest(changes[changes < end], at) for at in np.linspace(end / 2, end, folds + 1)[:-1]}
    cuts = [(np.arange(start), np.arange(start, stop)) for start, stop in pairwise([*sorted(starts), end])]
    blocks = np.arange(len(order) - end) * _TIME_BLOCKS // (len(order) - end)
    return TableSplit(
        order[:end],
        order[end:],
        cuts,
        blocks,
        f"by time ({times.name}), with the latest rows held out",
        by_time=True,
    )


def _folds(splitter: KFold, y: pd.Series, groups: Rows | None = None) -> list[tuple[Rows, Rows]]:
    with warnings.catch_warnings():
        # A small class is absent from some test folds, but is still in every training fold.
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter.split(y, y, groups))
