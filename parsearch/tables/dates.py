"""Read dates, and work out whether the day or the month comes first."""

import warnings
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from parsearch.tables.cells import first, matches, only, share

_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR_FIRST = rf"[12]\d{{3}}([-/.]\d\d?[-/.]\d\d?{_TIME}|-(0[1-9]|1[0-2]))"
# With points and a short year, only padded values count: 1.2.10 is a version.
_YEAR_LAST = rf"(\d\d?[-/]\d\d?[-/](\d\d|\d{{4}})|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d){_TIME}"
_NAMED = rf"(\d\d?[-. ]+{_MONTH}[-, ]+(\d\d)?\d\d|{_MONTH} (\d\d?,? )?\d{{4}}){_TIME}"
_ANY = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}"
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
_DAY_NUMBER = r"[1-6]\d{4}(\.\d+)?"
_DAYS_BEFORE_1970 = 25_569
_PARTS = r"^(?P<left>\d\d?)(?P<mark>[-/.])(?P<right>\d\d?)[-/.]"


@dataclass(frozen=True)
class DateCells:
    """A column's cells, and what they show of the order of day and month."""

    cells: pa.Array
    day_first: bool | None
    undecided: int | None
    """The position of a value such as 01/02/2024, if nothing in the column says which part is the day."""

    def values(self, day_first: bool) -> pa.Array:
        """Return timestamps, with nulls for what is not a date. Times with an offset are given in UTC."""
        encoded = self.cells.dictionary_encode()
        text = only(encoded.dictionary, matches(encoded.dictionary, _ANY))
        # Put the year first, since parsers swap day and month for single values that do not fit the order.
        order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
        text = pc.replace_substring_regex(text, r"^(\d\d?[-/.]\d\d?[-/.])([0-5]\d|6[0-8])\b", r"\120\2")
        text = pc.replace_substring_regex(text, r"^(\d\d?[-/.]\d\d?[-/.])(\d\d)\b", r"\119\2")
        text = pc.replace_substring_regex(text, r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", order)
        spelt = text.to_pandas()
        moments = _parse(spelt, "ISO8601")
        others = moments.isna() & spelt.notna() & ~spelt.str.match(r"\d{4}\D(1[3-9]|[2-9]\d)", na=False)
        if others.any():
            moments = moments.where(~others, _parse(spelt[others], "mixed"))
        return pa.array(moments, pa.timestamp("us")).take(encoded.indices)

    def format(self, day_first: bool) -> str | None:
        """Return the column's ``strftime`` format, unless it is ISO 8601 or has none."""
        position = first(matches(self.cells, f"{_YEAR_LAST}|{_NAMED}"))
        if position is None:
            return None
        with warnings.catch_warnings(action="ignore"):
            return guess_datetime_format(self.cells[position].as_py(), dayfirst=day_first)


def looks_like_dates(cells: pa.Array) -> bool:
    return share(cells, _ANY) > 0.5


def from_day_numbers(cells: pa.Array) -> pa.Array | None:
    """Respell a column of 20240131, or of a spreadsheet's day numbers such as 45322, as ISO dates."""
    if share(cells, _COMPACT) == 1:
        return pc.replace_substring_regex(cells, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    if share(cells, _DAY_NUMBER) < 1:
        return None
    days = pc.cast(only(cells, matches(cells, _DAY_NUMBER)), pa.float64())
    seconds = pc.round(pc.multiply(pc.subtract(days, _DAYS_BEFORE_1970), 86_400)).cast(pa.int64())
    return pc.coalesce(seconds.cast(pa.timestamp("s")).cast(cells.type), cells)


def study_dates(cells: pa.Array) -> DateCells:
    """Look through a column for a day above 12, which settles the order."""
    parts = pc.extract_regex(only(cells, matches(cells, _YEAR_LAST)), _PARTS)
    left, right = (pc.cast(pc.struct_field(parts, side), pa.int8()) for side in ("left", "right"))
    days_left, days_right = (pc.sum(pc.greater(side, 12), min_count=0).as_py() for side in (left, right))
    if days_left or days_right:
        return DateCells(cells, days_left >= days_right, None)
    # No country puts the month first between points.
    if pc.any(pc.equal(pc.struct_field(parts, "mark"), ".")).as_py():
        return DateCells(cells, True, None)
    return DateCells(cells, None, first(pc.not_equal(left, right)))


def _parse(text: "pd.Series[str]", form: str) -> "pd.Series[pd.Timestamp]":
    with warnings.catch_warnings(action="ignore"):
        moments = pd.to_datetime(text, format=form, errors="coerce", utc=True)
    return moments.dt.tz_localize(None).dt.as_unit("us")
