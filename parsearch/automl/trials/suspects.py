"""Find what may tie a table's rows to each other: dates, subjects that come back, and copies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from parsearch.automl.splitting import Rows
from parsearch.tables.errors import quoted
from parsearch.tables.reading import Table

_SUBJECT_NAME = re.compile(
    r"(?i:(^|[\W_])(id|subj|subject|patient|participant|person|customer|client|user|account)s?$|^id[\W_])"
    r"|[a-z]I[dD]$"
)
_BIRTH = re.compile(r"birth|born|(^|[\W_])dob($|[\W_])", re.IGNORECASE)
_MIN_SORTED_TIMES = 12
_MIN_TIMES = 6
_MIN_GROUPS = 8
_MANY_GROUPS = 25
_MAX_TRIED = 3


@dataclass(frozen=True)
class Suspect:
    """A group or a time for each row, by which the rows could be split."""

    values: pd.Series
    is_time: bool
    #: What a split keeps together or follows, such as "the groups in 'patient'".
    subject: str
    #: The option that asks for this split, if there is one.
    option: str = ""
    #: A column that only names the groups, and so tells nothing about new ones.
    label: str | None = None
    #: Whether its name or the table's layout already speaks for subjects.
    likely: bool = False
    #: Few and large groups. They count as subjects only if the other columns tell them apart too.
    may_be_category: bool = False


def by_time(times: pd.Series, is_column: bool = True) -> Suspect:
    return Suspect(times, True, f"time ({times.name})", f"--time {quoted(times.name)}" if is_column else "")


def by_group(groups: pd.Series, is_label: bool = True) -> Suspect:
    name = str(groups.name)
    subject, option = f"the groups in {quoted(name)}", f"--group {quoted(name)}"
    return Suspect(groups, False, subject, option, name if is_label else None)


def find_time_order(table: Table) -> Suspect | None:
    """Return the date that the rows are sorted by, oldest or newest first, if there is one."""
    for times in _dates(table):
        known = times.dropna()
        ordered = known.is_monotonic_increasing or known.is_monotonic_decreasing
        if ordered and len(known) >= 0.9 * len(times) and known.nunique() >= _MIN_SORTED_TIMES:
            return by_time(times.ffill().bfill(), times.name in table.columns)
    return None


def find_times(table: Table, target: str) -> list[Suspect]:
    """The dates, in whatever order the rows are. A row with no date counts as early, and is not tested."""
    dates = [times for times in _dates(table) if not _BIRTH.search(str(times.name))]
    years = [
        table.frame[name]
        for name, column in table.columns.items()
        if name.lower() in ("year", "yr", "timestamp") and column.type == "number" and name != target
    ]
    return [
        by_time(times.fillna(times.min()), times.name in table.columns)
        for times in dates or years
        if times.count() >= len(times) / 2 and times.nunique() >= _MIN_TIMES
    ][:_MAX_TRIED]


def _dates(table: Table) -> Iterator[pd.Series]:
    yield from (table.frame[name] for name, column in table.columns.items() if column.type == "date")
    by_word = {name.lower(): name for name, column in table.columns.items() if column.type != "date"}
    if {"year", "month"} <= by_word.keys():
        names = [by_word[word] for word in ("year", "month", "day") if word in by_word]
        parts = [pd.to_numeric(table.frame[name], errors="coerce") for name in names]
        number = sum(part * weight for part, weight in zip(parts, (10_000, 100, 1), strict=False))
        yield pd.Series(number, name=", ".join(names))


def find_subjects(table: Table, y: pd.Series, classifying: bool) -> list[Suspect]:
    """The columns that could name subjects, and whose rows in ``y`` have the most alike targets."""
    target = pd.factorize(y)[0] if classifying else y.rank().to_numpy()
    fewest = max(_MIN_GROUPS, 2 * y.nunique() if classifying else 0)
    shuffled = np.random.default_rng(0).permutation(len(y))
    found = []
    for name, column in table.columns.items():
        if name == y.name:
            continue
        values = table.frame[name].loc[y.index]
        codes = pd.factorize(values, sort=column.type in ("number", "date"))[0]
        sizes = np.bincount(codes[codes >= 0])
        if len(sizes) < fewest or sizes[sizes > 1].sum() < len(y) / 10:
            continue
        named = bool(_SUBJECT_NAME.search(name))
        in_runs = np.count_nonzero(np.diff(codes)) < 1.5 * len(sizes)
        # Subjects are many and small, or come one after the other. A category has a few large groups.
        effective = sizes.sum() ** 2 / (sizes**2).sum()
        many = effective >= max(_MANY_GROUPS, np.sqrt(len(y)) / 1.5)
        even = effective >= 0.8 * len(sizes)
        by_design = even and (in_runs or _has_attribute(table, y.index, name, codes))
        likely = bool(named or by_design)
        if not (likely or many or (even and column.type == "category")):
            continue
        order = shuffled[np.argsort(codes[shuffled], kind="stable")]
        order = order[codes[order] >= 0]
        likeness = _likeness(codes[order], target[order], classifying)
        if likely or likeness > 0.1:
            numbering = in_runs and column.type == "number" and (np.diff(np.unique(values)) == 1).mean() > 0.8
            suspect = by_group(
                _own_groups(table.frame[name]), named or numbering or column.type in ("category", "text")
            )
            found.append(
                (likeness + likely, replace(suspect, likely=likely, may_be_category=not (likely or many)))
            )
    return [suspect for _, suspect in sorted(found, key=lambda entry: -entry[0])[:_MAX_TRIED]]


def _has_attribute(table: Table, rows: pd.Index, name: str, codes: Rows) -> bool:
    """Whether another column describes the groups, as a patient's age does."""
    step = len(rows) // 2000 + 1
    others = table.frame.iloc[rows[::step], :100].drop(columns=name, errors="ignore")
    return bool(((others.groupby(codes[::step]).nunique().max() == 1) & (others.nunique() > 1)).any())


def _likeness(codes: Rows, target: np.ndarray, classifying: bool) -> float:
    """How much closer the targets of one group are than those of neighbouring groups: 0 for a measurement."""
    steps = np.diff(target)
    gaps, within = steps != 0 if classifying else steps**2, np.diff(codes) == 0
    return float(1 - gaps[within].mean() / between) if (between := gaps[~within].mean()) else 0.0


def _own_groups(values: pd.Series) -> pd.Series:
    """Number the groups. A row with no value is a group of its own."""
    codes = pd.factorize(values)[0]
    codes = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    return pd.Series(codes, values.index, name=values.name)


def find_copies(X: pd.DataFrame, y: pd.Series, has_text: bool) -> list[Suspect]:
    """Equal rows, if there are more of them than chance would give."""
    keys = pd.util.hash_pandas_object(X, index=False)
    copies = pd.DataFrame({"X": keys, "y": y}).duplicated().mean()
    if copies < 0.03 or keys.nunique() < _MANY_GROUPS:
        return []
    # Rows of a few coarse columns are alike by chance, and stay so when each column is shuffled.
    random = np.random.default_rng(0)
    columns = [random.permutation(pd.factorize(values)[0]) for _, values in [*X.items(), (y.name, y)]]
    if not has_text and copies < 2.5 * pd.DataFrame(np.column_stack(columns)).duplicated().mean():
        return []
    return [
        Suspect(keys.rename("copies"), False, f"sets of equal rows ({copies:.0%} of the rows are copies)")
    ]
