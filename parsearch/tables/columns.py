"""Give each column of a grid its type and its values."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from parsearch.tables.cells import first, sample, share, tidy, without
from parsearch.tables.dates import DateCells, from_day_numbers, looks_like_dates, study_dates
from parsearch.tables.doubts import find_doubts
from parsearch.tables.errors import InputError, counted, quoted
from parsearch.tables.layout import Grid
from parsearch.tables.numbers import NUMBER_GAPS, NumberCells, looks_numeric, study_numbers
from parsearch.tables.options import Column, ColumnType, ReadOptions

T = TypeVar("T")

_MAX_CATEGORIES = 40
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datum|fecha|datetime)($|[\W_]))|[a-z]Date$")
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

    def _study(self, name: str, stored: pa.ChunkedArray) -> None:
        wanted = self.types.get(name)
        cells = _from_storage(name, stored, wanted)
        if not pa.types.is_large_string(cells.type):
            self.cells[name] = cells
            return
        self.cells[name] = cells = tidy(cells, self.options.missing_marks)
        if wanted in ("category", "text") or (wanted is None and pa.types.is_dictionary(stored.type)):
            return
        present = without(cells, NUMBER_GAPS)
        dated = wanted == "date" or (wanted is None and _DATE_NAME.search(name))
        if dated and (respelt := from_day_numbers(present)) is not None:
            self.notes.append(f"Read the numbers in {quoted(name)} as dates (--type).")
            self.dates[name] = study_dates(respelt)
        elif wanted == "number" or (wanted is None and looks_numeric(present)):
            self.numbers[name] = study_numbers(present)
        elif wanted == "date" or looks_like_dates(present):
            self.dates[name] = study_dates(present)

    def _read(self, name: str) -> tuple[Column, pa.Array]:
        cells = self.cells.pop(name)
        if not pa.types.is_large_string(cells.type):
            return Column(name, "date" if pa.types.is_timestamp(cells.type) else "number"), cells
        if name in self.numbers:
            numbers = self.numbers.pop(name)
            decimal = self._decimal(name, numbers)
            values = numbers.values(decimal or ".", strict=self.options.decimal is not None)
            if self._accept(name, "number", without(cells, NUMBER_GAPS), values):
                return Column(name, "number", decimal=decimal), values
        elif name in self.dates:
            dates = self.dates.pop(name)
            day_first = self._day_first(name, dates)
            values = dates.values(bool(day_first))
            if self._accept(name, "date", dates.cells, values):
                return Column(
                    name, "date", day_first=day_first, date_format=dates.format(bool(day_first))
                ), values
        return Column(name, self.types.get(name) or ("text" if _is_prose(cells) else "category")), cells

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


def _agreed(findings: Iterable[T | None]) -> T | None:
    distinct = set(findings) - {None}
    return distinct.pop() if len(distinct) == 1 else None


def _from_storage(name: str, stored: pa.ChunkedArray, wanted: ColumnType | None) -> pa.Array:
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
        return stored.cast(pa.timestamp("us"), safe=False).combine_chunks()
    numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    if numeric and wanted in (None, "number"):
        values = stored.cast(pa.float64(), safe=False).combine_chunks()
        # Floats would merge neighbouring 64-bit keys, which as text become categories.
        if wanted or not pa.types.is_integer(kind) or (pc.max(pc.abs(values)).as_py() or 0) < 2**53:
            return pc.if_else(pc.is_finite(values), values, None)
    try:
        return stored.cast(pa.large_string()).combine_chunks()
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
