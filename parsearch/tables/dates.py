"""Read dates, and work out whether the day or the month comes first."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from parsearch.tables.cells import Positions, first, matches, only, sample, share

_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR_FIRST = rf"[12]\d{{3}}([-/.]\d\d?[-/.]\d\d?{_TIME}|-(0[1-9]|1[0-2]))"
# With points and a short year, only padded values count: 1.2.10 is a version.
_YEAR_LAST = rf"(\d\d?[-/]\d\d?[-/](\d\d|\d{{4}})|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d){_TIME}"
_NAMED = (
    rf"(\d\d?[-./ ]+{_MONTH}[-,/ ]+(\d\d)?\d\d|{_MONTH}[- ](\d\d?,?[- ])?\d{{4}}"
    rf"|\d{{4}}-{_MONTH}-\d\d?){_TIME}"
)
_JOINED = rf"\d\d?{_MONTH}(\d\d)?\d\d(:\d\d:\d\d.*|{_TIME})"
_MONTH_AND_YEAR = rf"{_MONTH}(-| ?')\d\d|{_MONTH}\d{{4}}"
ANY_DATE = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}|{_JOINED}|{_MONTH_AND_YEAR}"
_ISO = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?"
_SHORT_YEAR = (
    r"^(?P<start>\d\d?[-/.]\d\d?[-/.]|\d\d?[-./ ]+[A-Za-z]+\.?[-,/ ]+)"
    r"(?P<year>\d\d)(?P<end>(?:[ T,].*)?)$"
)
_BIRTH = re.compile(r"(?i)birth|born|(^|[\W_])(dob|bday)($|[\W_])|geburt|naissance|nacimiento")
_AHEAD = re.compile(r"(?i)expir|matur|(^|[\W_])(due|until|end)($|[\W_])")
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
    moments: pa.Array | None = None
    """The values, if every cell is in ISO 8601 without an offset."""

    def values(self, day_first: bool, last_year: int) -> pa.Array:
        """Return timestamps, with nulls for what is not a date. Times with an offset are given in UTC.

        A year of two digits is one of the hundred that end with ``last_year``.
        """
        if self.moments is not None:
            return self.moments
        encoded = self.cells.dictionary_encode()
        text = _spell_out(encoded.dictionary)
        short = pc.extract_regex(text, _SHORT_YEAR)
        start, year, end = (pc.struct_field(short, part) for part in ("start", "year", "end"))
        years = last_year - (last_year - year.cast(pa.int64()).fill_null(0).to_numpy()) % 100
        joined = pc.binary_join_element_wise(
            start, pa.array(years).cast(text.type), end, pa.scalar("", text.type)
        )
        # Put the year first, since parsers swap day and month for single values that do not fit the order.
        order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
        text = pc.replace_substring_regex(
            pc.coalesce(joined, text), r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", order
        )
        spelt = text.to_pandas()
        moments = _parse(spelt, "ISO8601")
        others = moments.isna() & spelt.notna() & ~spelt.str.match(r"\d{4}\D(1[3-9]|[2-9]\d)", na=False)
        if others.any():
            moments = moments.where(~others, _parse(spelt[others], "mixed"))
        return pa.array(moments, pa.timestamp("us")).take(encoded.indices)

    def has_short_years(self) -> bool:
        return bool(len(_short_years(sample(self.cells))))

    def last_year(self, name: str) -> int:
        """Return the latest year that two digits stand for, so that the column's years stay together."""
        limit = last_year_of(name)
        if self.moments is not None or _BIRTH.search(name) or not len(years := _short_years(self.cells)):
            return limit
        gaps = np.diff(years, append=years[0] + 100)
        latest = limit - (limit - int(years[gaps.argmax()])) % 100
        # The years that the column lacks go to its end rather than its start, for the sake of later rows.
        return min(latest + int(gaps.max()) - 1, limit)

    def may_start_with_year(self) -> bool:
        """Say whether values such as 24-01-31 vary as days do in their last part, and little in the first."""
        parts = pc.extract_regex(sample(self.cells), r"^(?P<left>\d\d)[-/.]\d\d[-/.](?P<right>\d\d)\b")
        left, right = (
            np.unique(pc.struct_field(parts, side).drop_null().cast(pa.int64())) for side in ("left", "right")
        )
        return bool(len(right) > 2 * len(left) > 0 and left[0] > 12 and 1 <= right[0] <= right[-1] <= 31)

    def format(self, day_first: bool) -> str | None:
        """Return the column's ``strftime`` format, unless it is ISO 8601 or has none."""
        some = sample(self.cells)
        if share(some, r"\d\d[A-Za-z]{3}\d{4}") == 1:
            return "%d%b%Y"
        position = first(matches(some, f"{_YEAR_LAST}|{_NAMED}"))
        if position is None:
            return None
        with warnings.catch_warnings(action="ignore"):
            return guess_datetime_format(some[position].as_py(), dayfirst=day_first)


def last_year_of(name: str) -> int:
    """Return the latest year that a column of this name is likely to hold. Nobody is born in the future."""
    return date.today().year + (0 if _BIRTH.search(name) else 50 if _AHEAD.search(name) else 15)


def looks_like_dates(cells: pa.Array) -> bool:
    some = sample(cells)
    if share(some, _MONTH_AND_YEAR) == 1 and share(some, r"\D+(0[1-9]|[12]\d|3[01])") == 1:
        numbers = _short_years(some)
        if numbers[0] <= 12 and numbers[-1] >= 30:  # Mar-01 to Mar-31 are days without a year.
            return False
    return share(some, ANY_DATE) > 0.5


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
    if share(cells, _ISO) == 1:
        with suppress(pa.ArrowInvalid):
            return DateCells(cells, None, None, cells.cast(pa.timestamp("us")))
    encoded = cells.dictionary_encode()
    parts = pc.extract_regex(only(encoded.dictionary, matches(encoded.dictionary, _YEAR_LAST)), _PARTS)
    left, right = (pc.cast(pc.struct_field(parts, side), pa.int8()) for side in ("left", "right"))
    days_left, days_right = (pc.sum(pc.greater(side, 12), min_count=0).as_py() for side in (left, right))
    if days_left or days_right:
        return DateCells(cells, days_left >= days_right, None)
    # No country puts the month first between points.
    if pc.any(pc.equal(pc.struct_field(parts, "mark"), ".")).as_py():
        return DateCells(cells, True, None)
    return DateCells(cells, None, first(pc.not_equal(left, right).take(encoded.indices)))


def _spell_out(cells: pa.Array) -> pa.Array:
    """Give 01JAN2024 its spaces and Jan-24 a day, and replace what is no date by nulls."""
    text = only(cells, matches(cells, ANY_DATE))
    text = pc.replace_substring_regex(text, r"^(\d\d?)([A-Za-z]+)\.?(\d+)(?:[: ](.*))?$", r"\1 \2 \3 \4")
    text = pc.replace_substring_regex(text, r"^([A-Za-z]+)\.?[- ']*(\d\d|\d{4})$", r"1 \1 \2")
    return pc.utf8_rtrim_whitespace(text)


def _short_years(cells: pa.Array) -> Positions:
    years = pc.struct_field(pc.extract_regex(_spell_out(cells.unique()), _SHORT_YEAR), "year")
    return np.unique(years.drop_null().cast(pa.int64()))


def _parse(text: "pd.Series[str]", form: str) -> "pd.Series[pd.Timestamp]":
    with warnings.catch_warnings(action="ignore"):
        moments = pd.to_datetime(text, format=form, errors="coerce", utc=True)
    return moments.dt.tz_localize(None).dt.as_unit("us")
