"""Turn delimited text and workbooks into rows of text cells."""

import codecs
import csv
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from parsearch.tables.errors import InputError, listing, quoted, unknown
from parsearch.tables.options import ReadOptions

MAX_TEXT_BYTES = 2 * 1024**3
MAX_CELL_CHARACTERS = 10_000_000

# Guessing among all legacy encodings misreads tables that are mostly numbers.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]
_SEPARATORS = [",", ";", "\t", "|"]

Row = tuple[int, list[str]]
"""A line number, counted from 1, and the cells that start on it."""


@dataclass(frozen=True)
class Source:
    """The rows of a file, and how they were obtained."""

    rows: Iterator[Row]
    details: dict[str, str]
    notes: tuple[str, ...] = ()


def open_text(path: Path, options: ReadOptions) -> Source:
    """Read delimited text, which may be compressed."""
    content = _decompress(path)
    encoding = options.encoding or _detect_encoding(content)

    def lines() -> Iterator[str]:
        try:
            codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
            yield from io.TextIOWrapper(io.BytesIO(content), codec, newline="")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"The text cannot be read as {encoding}: {error}. Check --encoding.") from None

    sample = "".join(islice(filter(str.strip, lines()), 100))[:50_000]
    separator, quote = _sniff(sample, options)
    details = {"format": "text", "encoding": encoding.replace("_", "-"), "separator": separator}
    return Source(_split(lines(), separator, quote), details)


def _decompress(path: Path) -> bytes:
    from fsspec.compression import compr
    from fsspec.utils import infer_compression

    compression = infer_compression(path.name)
    with path.open("rb") as file:
        try:
            if compression == "zip":
                stream = _only_member(zipfile.ZipFile(file))
            else:
                stream = compr[compression](file, mode="rb") if compression else file
            content = io.BytesIO()
            while block := stream.read(1 << 24):
                if content.write(block) and content.tell() > MAX_TEXT_BYTES:
                    raise InputError(
                        f"The text is past the limit of {MAX_TEXT_BYTES >> 30} GB. Save it as Parquet."
                    )
        except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise InputError(f"The file is damaged, or is not what its name says: {error}.") from None
    return content.getvalue()


def _only_member(archive: zipfile.ZipFile) -> Any:
    # macOS adds a hidden companion for each file that it zips.
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if len(names) != 1:
        raise InputError(f"The archive must hold one table, but holds: {listing(names) or 'nothing'}.")
    return archive.open(names[0])


def _detect_encoding(content: bytes) -> str:
    from charset_normalizer import from_bytes

    # Bytes are not valid UTF-8 by chance, so UTF-8 wins however untidy the text looks to the detector.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf_8"
    best = matches.best()
    if best is None or best.chaos > 0.2:
        raise InputError(
            "The text is not in UTF-8, UTF-16, Windows-1252 or Shift JIS. Name its encoding with --encoding, "
            "such as cp1251 or gb18030."
        )
    return best.encoding


def _sniff(sample: str, options: ReadOptions) -> tuple[str, str]:
    separator = "\t" if options.separator in ("tab", "\\t") else options.separator
    if (separator is not None and len(separator) != 1) or len(options.quote or "") > 1:
        raise InputError("--separator and --quote each take one character (or 'tab' for the separator).")
    dialect = None
    if any(other in sample for other in _SEPARATORS[1:]):  # Else there is nothing to decide.
        from clevercsv import Detector  # Importing it takes as long as reading 100,000 rows.

        # Without these characters, the detector cannot take them for quotes or escapes.
        sample = re.sub(r"['~\\\0]", "", sample)
        dialect = Detector().detect(sample, delimiters=[separator] if separator else _SEPARATORS)
    separator = separator or (dialect and dialect.delimiter) or ","
    # Many programs write tab-separated text with no quoting, so a quote there may be part of a sentence.
    unquoted = separator == "\t" and '"' in sample and dialect is not None and dialect.quotechar != '"'
    return separator, ("" if unquoted else '"') if options.quote is None else options.quote


def _split(lines: Iterator[str], separator: str, quote: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    reader = csv.reader(
        lines,
        delimiter=separator,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,  # Otherwise one unclosed quote silently swallows the rows after it.
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line} has a quote that is not closed at the end of its cell ({error}). Correct it, or "
            "pass --quote '' if quotes in this file are ordinary text."
        ) from None


def open_workbook(path: Path, options: ReadOptions) -> Source:
    """Read one sheet of an Excel or OpenDocument workbook."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        names = workbook.sheet_names
        if options.sheet is not None and options.sheet not in names:
            raise unknown("sheet", options.sheet, names)
        # Recent releases warn about a default for merged cells, which are not used here.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            sheets = [workbook.get_sheet_by_name(name) for name in names if options.sheet in (None, name)]
    except CalamineError as error:
        raise InputError(f"The file is not a workbook that can be opened: {error}.") from None

    # A cover or a page of notes is much smaller than the data that it describes.
    largest = max(sheet.height * sheet.width for sheet in sheets)
    sheet = next(sheet for sheet in sheets if sheet.height * sheet.width * 4 >= largest)
    others = [other.name for other in sheets if other is not sheet and other.height]
    notes = (f"Read sheet {quoted(sheet.name)}, not {listing(others)} (--sheet).",) if others else ()
    rows = ([_cell_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False))
    return Source(enumerate(rows, start=1), {"format": "workbook", "sheet": sheet.name}, notes)


def _cell_text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    text = repr(value).removesuffix(".0")
    # A stored 1.234 is certain, but as text it could be taken for a thousand and more.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text
