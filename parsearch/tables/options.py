"""What a user can say about a file, and what the reader says back about each column."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from parsearch.tables.errors import unknown

ColumnType = Literal["number", "category", "text", "date"]
Clock = Literal["H:MM:SS", "H:MM", "M:SS"]
"""What a column's values with one colon mean. With ``H:MM:SS``, nothing has shown it."""

MISSING_MARKS = ("?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N")


@dataclass(frozen=True)
class Column:
    """How one column was read. The spelling fields are set only where the file showed them.

    A run folder stores these fields, and one that lacks some is read as their defaults say.
    """

    name: str
    type: ColumnType
    missing: int = 0
    decimal: str | None = None
    day_first: bool | None = None
    date_format: str | None = None
    last_year: int = 2068
    """The latest year that two digits stand for."""
    clock: Clock | None = None
    """Set if the numbers are the seconds of durations or times of day."""
    percent: bool | None = None
    largest: float | None = None
    """The largest absolute value, which shows whether 21 in a later table is 21%."""
    na_is_label: bool = False


@dataclass(frozen=True)
class ReadOptions:
    """Settings that override what the reader would work out from the file.

    ``header_row`` counts lines from 1, and 0 means that there is no header. ``like`` holds the columns of
    a table that was read earlier: they keep their types, and their spelling settles what is left open.
    A file with no header takes its column names from the entry of ``layouts`` that has its width.
    ``missing`` adds to the usual marks for "no value", or replaces them if it holds the empty string.
    With ``every_row``, a row between others that holds no data stays in its place, as an empty row.
    """

    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    header_row: int | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    like: Sequence[Column] = ()
    layouts: Sequence[Sequence[str]] = ()
    every_row: bool = False

    @property
    def missing_marks(self) -> frozenset[str]:
        return frozenset(self.missing if "" in self.missing else ["", *MISSING_MARKS, *self.missing])


def plain_name(name: str) -> str:
    """Spell a column name with composed accents and single spaces, so that a user can type it."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\0", "").split())


def loose_name(name: str) -> str:
    return plain_name(name.replace("_", " ")).casefold()


def match_name(name: str, names: Collection[str]) -> str | None:
    """Return the column that a name means: itself, or the only one that differs just in case and spaces."""
    name = plain_name(name)
    if name in names:
        return name
    loose = loose_name(name)
    alike = [other for other in names if loose_name(other) == loose]
    return alike[0] if len(alike) == 1 else None


def find_column(name: str, names: Sequence[str]) -> str:
    """Return the column that a user gave by name or by position, counted from 1."""
    if (found := match_name(name, names)) is not None:
        return found
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    raise unknown("column", name, names)
