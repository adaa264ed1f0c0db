"""Give each column of a grid its type and its values."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsearch.tables.cells import first, has_empty, sample, share, tidy, without
from parsearch.tables.dates import DateCells, from_day_numbers, last_year_of, looks_like_dates, study_dates
from parsearch.tables.doubts import find_doubts
from parsearch.tables.durations import looks_like_durations, study_clock, to_seconds
from parsearch.tables.errors import InputError, counted, listing, quoted
from parsearch.tables.layout import Grid
from parsearch.tables.numbers import (
    NUMBER_GAPS,
    NumberCells,
    currencies,
    looks_numeric,
    may_be_postcodes,
    plain_numbers,
    study_numbers,
)
from parsearch.tables.options import Column, ColumnType, ReadOptions

T = TypeVar("T")

_MAX_CATEGORIES = 40
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datum|fecha|datetime)($|[\W_]))|[a-z]Date$")
_POSTCODE_NAME = re.compile(
    r"(?i:((^|[\W_])(zip|postal|plz|cep|fips)|(zip|post|postal|pin|fips)[\W_]?code|postleitzahl|"
    r"c[oó]d(e|igo)[\W_]?postal)\d?$)|[a-z]Zip$"
)
_PER_AREA = re.compile(r"(?i)(^|[\W_])(per|by|in)[\W_]")
_PLACE_NAME = re.compile(r"(?i)region|continent|country|territory|market|(^|[\W_])(geo|iso)")
_ANSWERS = "YES|NO|TRUE|FALSE|MALE|FEMALE|LOW|HIGH|POS|NEG"
_SENTENCE = r"(?s)\S+\s+\S+\s+\S.*|.*[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{6}.*"


class ColumnReader:
    """Reads a grid's columns together, since one column may show how another spells its values.

    ``types`` are binding. ``earlier`` holds columns from the table that a model was trained on, and
    ``point_is_usual`` says that the file's format leaves no doubt about a bare 1.234.
    """

    def __init__(
        self,
        grid: Grid,
        options: ReadOptions,
        types: Mapping[str, ColumnType],
        earlier: Mapping[str, Column],
        point_is_usual: bool,
    ) -> None:
        self.grid, self.options, self.types, self.earlier = grid, options, types, earlier
        self.point_is_usual = point_is_usual
        self.notes: list[str] = []
        self.cells: dict[str, pa.Array] = {}
        self.numbers: dict[str, NumberCells] = {}
        self.dates: dict[str, DateCells] = {}
        self.durations: set[str] = set()
        self.with_na: set[str] = set()
        self.na_among_values = False
        self.strays: dict[str, pa.Array] = {}
        for name, stored in grid.columns.items():
            self._study(name, stored)
        self.decimal = _agreed(study.decimal for study in self.numbers.values())
        self.day_first = _agreed(study.day_first for study in self.dates.values())

    def read(self) -> list[tuple[Column, pa.Array]]:
        columns = [self._read(name) for name in list(self.cells)]
        if any(column.decimal == "," for column, _ in columns):
            self.notes.append("Read commas in numbers as decimal marks (--decimal).")
        for day_first, part in ((True, "day"), (False, "month")):
            if any(column.day_first is day_first for column, _ in columns):
                self.notes.append(f"Read dates with the {part} first (--day-first, --month-first).")
        # A mark such as -200 also stands for -200.0, and for a number stored in Parquet.
        marks = [float(mark) for mark in self.options.missing if re.fullmatch(r"-?\d+(\.\d+)?", mark)]
        columns = [
            (column, without(cells, marks) if column.type == "number" else cells) for column, cells in columns
        ]
        self.notes += find_doubts(
            [(column, cells) for column, cells in columns if column.name not in self.types]
        )
        return [(replace(column, missing=cells.null_count), cells) for column, cells in columns]

    def _study(self, name: str, stored: pa.Array) -> None:
        wanted = self.types.get(name)
        postal = wanted is None and _POSTCODE_NAME.search(name) and not _PER_AREA.search(name)
        if postal and may_be_postcodes(_from_storage(name, stored, "category")):
            self.notes.append(f"Read {quoted(name)} as postcodes, which are categories (--type).")
            wanted = "category"
        self.cells[name] = cells = _from_storage(name, stored, wanted)
        if not pa.types.is_large_string(cells.type):
            return
        labels = wanted in ("category", "text") or (wanted is None and pa.types.is_dictionary(stored.type))
        dated = wanted == "date" or (wanted is None and _DATE_NAME.search(name))
        marks = self.options.missing_marks
        if not labels and not dated and self._study_plain(name, cells):
            return
        untouched = tidy(cells, marks - {"NA"})
        self.cells[name] = cells = without(untouched, marks & {"NA"})
        if cells.null_count > untouched.null_count and "NA" not in self.options.missing:
            self.with_na.add(name)
        if labels:
            return
        present = without(cells, NUMBER_GAPS)
        earlier = self.earlier.get(name)
        if dated and (respelt := from_day_numbers(present)) is not None:
            self.notes.append(f"Read the numbers in {quoted(name)} as dates (--type).")
            self.dates[name] = study_dates(respelt)
        elif wanted != "date" and (
            share(present, ".*:.*") > 0.5 if earlier and earlier.clock else looks_like_durations(present)
        ):
            self.durations.add(name)
        elif wanted == "number" or (wanted is None and looks_numeric(present)):
            self.numbers[name] = study_numbers(present)
            if wanted is None and self.numbers[name].floats is None and (units := currencies(present)):
                raise InputError(
                    f"Column {quoted(name)} has amounts in {listing(units)}. Convert them to one currency, "
                    "or pass --type with number to take them as they stand, or with category."
                )
        elif wanted == "date" or looks_like_dates(present):
            self.dates[name] = study_dates(present)
        else:
            return
        self.na_among_values |= name in self.with_na

    def _study_plain(self, name: str, cells: pa.Array) -> bool:
        """Take a column of bare numbers, none of which needs tidying. Say whether it is one."""
        seen = self.options.missing_marks.intersection(sample(cells).unique().to_pylist())
        empty = {""} if has_empty(cells) else set()
        cells = without(cells, {*empty, *seen, *self.options.missing})  # Any other mark makes the cast fail.
        if not (plain := plain_numbers(cells)) or not (name in self.types or looks_numeric(cells)):
            return False
        self.cells[name], self.numbers[name] = cells, plain
        self.na_among_values |= "NA" in seen
        return True

    def _read(self, name: str) -> tuple[Column, pa.Array]:
        cells = self.cells.pop(name)
        if pa.types.is_timestamp(cells.type):
            return Column(name, "date", last_year=last_year_of(name)), cells
        if not pa.types.is_large_string(cells.type):
            return Column(name, "number"), cells
        read = None
        if name in self.numbers:
            read = self._read_numbers(name, cells, self.numbers.pop(name))
        elif name in self.dates:
            read = self._read_dates(name, self.dates.pop(name))
        elif name in self.durations:
            read = self._read_durations(name, without(cells, NUMBER_GAPS))
        if read is not None:
            return read
        kind = self.types.get(name) or ("text" if _is_prose(cells) else "category")
        if name not in self.with_na or not self._na_is_label(name, cells):
            return Column(name, kind), cells
        self.notes.append(
            f"Read 'NA' in {quoted(name)} as a category. If it means no value, pass --missing NA."
        )
        cells = tidy(_from_storage(name, self.grid.columns[name], kind), self.options.missing_marks - {"NA"})
        return Column(name, kind, na_is_label=True), cells

    def _na_is_label(self, name: str, cells: pa.Array) -> bool:
        """Say whether NA is a code like the others, as for North America or Namibia."""
        if name in self.earlier:
            return self.earlier[name].na_is_label
        codes = share(cells, "[A-Z]{2,6}") > 0.5 and not share(cells, _ANSWERS)
        if _PLACE_NAME.search(name):
            return codes or not self.na_among_values
        return codes and not self.na_among_values

    def _read_numbers(
        self, name: str, cells: pa.Array, numbers: NumberCells
    ) -> tuple[Column, pa.Array] | None:
        decimal = self._decimal(name, numbers)
        values = numbers.values(decimal or ".", strict=self.options.decimal is not None)
        if values.null_count > cells.null_count and not self._accept(
            name, "number", without(cells, NUMBER_GAPS), values
        ):
            return None
        percent = numbers.percent is not None and bool(
            pc.any(pc.and_(numbers.percent, values.is_valid())).as_py()
        )
        values = self._on_one_scale(name, values, numbers.percent if percent else None)
        return Column(name, "number", decimal=decimal, percent=percent, largest=_largest(values)), values

    def _on_one_scale(self, name: str, values: pa.Array, percent: pa.Array | None) -> pa.Array:
        """Deal with 21 where other cells, or those that a model was trained on, have 21%, and the reverse."""
        earlier = self.earlier.get(name, Column(name, "number"))
        if percent is not None:
            doubtful = pc.and_not(pc.greater(pc.abs(values), 1), percent)
            if (position := first(doubtful)) is not None and self.options.types.get(name) != "number":
                raise InputError(
                    f"{self._cell(name, position)} has no % sign, and other cells have one. Spell them "
                    "alike, or pass --type with number to take them as they stand."
                )
            if earlier.percent is False and (earlier.largest or 0) > max(2, 10 * (_largest(values) or 0)):
                raise InputError(
                    f"{self._cell(name, first(percent) or 0)} would be read as hundredths, but the model was "
                    f"trained on numbers up to {earlier.largest:g}. Remove the % signs."
                )
        elif earlier.percent and (_largest(values) or 0) > 10 * (earlier.largest or np.inf):
            self.notes.append(
                f"Read {quoted(name)} as percentages, as in training, although it has no % signs."
            )
            return pc.divide(values, 100)
        return values

    def _read_durations(self, name: str, cells: pa.Array) -> tuple[Column, pa.Array] | None:
        earlier = self.earlier[name].clock if name in self.earlier else None
        clock = earlier if earlier in ("H:MM", "M:SS") else study_clock(cells)
        values = to_seconds(cells, clock)
        if not self._accept(name, "number", cells, values):
            return None
        self.notes.append(f"Read the times in {quoted(name)} ({clock}) as seconds (--type).")
        return Column(name, "number", clock=clock), values

    def _read_dates(self, name: str, dates: DateCells) -> tuple[Column, pa.Array] | None:
        if self.options.day_first is None and name not in self.earlier and dates.may_start_with_year():
            raise InputError(
                f"{self._cell(name, first(dates.cells.is_valid()) or 0)} may have the year or the day first. "
                "Write the year with four digits, or pass --day-first."
            )
        day_first = self._day_first(name, dates)
        last_year = self.earlier[name].last_year if name in self.earlier else dates.last_year(name)
        values = dates.values(bool(day_first), last_year)
        if not self._accept(name, "date", dates.cells, values):
            return None
        if dates.has_short_years():
            self.notes.append(
                f"Read the two-digit years in {quoted(name)} as {last_year - 99} to {last_year}."
            )
        form = dates.format(bool(day_first))
        return Column(name, "date", day_first=day_first, date_format=form, last_year=last_year), values

    def _decimal(self, name: str, numbers: NumberCells) -> str | None:
        earlier = self.earlier[name].decimal if name in self.earlier else None
        if numbers.undecided is None:
            return self.options.decimal or numbers.decimal
        if decimal := self.options.decimal or self.decimal or earlier:
            return decimal
        value = numbers.cells[numbers.undecided].as_py()
        if "." in value and self.point_is_usual:
            return "."
        raise InputError(
            f"{self._place(name, numbers.undecided)}: {value} may be a little over {value[:-4]} or "
            f"{value[:-4]} thousand and more, and no other value shows which. Pass --decimal . or --decimal ,"
        )

    def _day_first(self, name: str, dates: DateCells) -> bool | None:
        if dates.undecided is None and dates.day_first is None:
            return None
        earlier = self.earlier[name].day_first if name in self.earlier else None
        for choice in (self.options.day_first, dates.day_first, self.day_first, earlier):
            if choice is not None:
                return choice
        assert dates.undecided is not None
        raise InputError(
            f"{self._place(name, dates.undecided)}: {quoted(dates.cells[dates.undecided])} may have the "
            "day or the month first, and no other date shows which. Pass --day-first or --month-first."
        )

    def _accept(self, name: str, kind: ColumnType, cells: pa.Array, values: pa.Array) -> bool:
        """Say whether a column is of this kind, given the cells that did not convert."""
        strays = pc.and_(cells.is_valid(), values.is_null())
        position = first(strays)
        if position is None:
            return True
        self.strays[name] = strays
        count, present = pc.sum(strays).as_py(), len(cells) - cells.null_count
        example = f"{self._place(name, position)}: {quoted(cells[position])} is not a {kind}"
        if name in self.types:
            if 2 * count > present:
                raise InputError(f"{example}, nor are most of its values, but the column must hold {kind}s.")
        elif count > max(1, present // 20) or pc.count_distinct(values).as_py() <= (3 if count == 1 else 10):
            # A scale such as 0, 1, 2, "3+" would lose its top level as numbers.
            if 2 * count < present:
                self.notes.append(f"{example}, so the column is not read as {kind}s (--type).")
            return False
        self.notes.append(f"{example}. Read {counted(count, 'such cell')} as missing (--type).")
        return True

    def _place(self, name: str, position: int) -> str:
        return f"Column {quoted(name)}, line {self.grid.lines[position]}"

    def _cell(self, name: str, position: int) -> str:
        return f"{self._place(name, position)}: {quoted(self.grid.columns[name][position])}"


def _largest(values: pa.Array) -> float | None:
    numbers = values.to_numpy(zero_copy_only=False)
    return float(np.fmax.reduce(np.abs(numbers))) if values.null_count < len(values) else None


def _agreed(findings: Iterable[T | None]) -> T | None:
    distinct = set(findings) - {None}
    return distinct.pop() if len(distinct) == 1 else None


def _from_storage(name: str, stored: pa.Array, wanted: ColumnType | None) -> pa.Array:
    """Return a column as floats, timestamps or text. Only Parquet stores anything but text."""
    kind = stored.type
    if pa.types.is_dictionary(kind):
        stored = stored.cast(kind.value_type)
    if pa.types.is_boolean(stored.type):
        stored = pc.if_else(stored, "True", "False")
    elif pa.types.is_duration(kind):
        stored, kind = (
            pc.divide(stored.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6),
            pa.float64(),
        )
    if (pa.types.is_timestamp(kind) or pa.types.is_date(kind)) and wanted in (None, "date"):
        return stored.cast(pa.timestamp("us"), safe=False)
    numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    if numeric and wanted in (None, "number"):
        values = stored.cast(pa.float64(), safe=False)
        # Floats would merge neighbouring 64-bit keys, which as text become categories.
        if wanted or not pa.types.is_integer(kind) or (_largest(values) or 0) < 2**53:
            return pc.if_else(pc.is_finite(values), values, None)
    try:
        return stored.cast(pa.large_string())
    except pa.ArrowException:
        raise InputError(
            f"Column {quoted(name)} holds {kind}, not single values. Save the table without it."
        ) from None


def _is_prose(cells: pa.Array) -> bool:
    """Tell free text from categories, which may be phrases too but repeat."""
    if share(cells, _SENTENCE) < 0.5:
        return False
    some = sample(cells)
    distinct = pc.count_distinct(some).as_py()
    return 2 * distinct > len(some) or (distinct > _MAX_CATEGORIES and 5 * distinct > len(some))
