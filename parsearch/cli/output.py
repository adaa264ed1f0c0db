"""Write to the terminal and to files so that a user's text stays text."""

import json
import math
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from parsearch.report.text import visible
from parsearch.tables.errors import InputError

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"[-+]((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)?")
_PIPE_WIDTH = 160


class Terminal:
    """Prints to stdout, or to stderr when stdout carries data."""

    def __init__(self, stderr: bool = False) -> None:
        self.console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
        if not self.console.is_terminal:
            self.console.width = _PIPE_WIDTH

    def say(self, line: str = "", style: str = "") -> None:
        self.console.print(Text(visible(line), style), soft_wrap=True)

    def notes(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.say(f"  {note}")

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()
    ) -> None:
        self.console.print(table(header, rows, right))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()) -> Table:
    """Rows whose last column gives way on a narrow terminal."""
    columns = [
        Column(
            name,
            justify="right" if at in right else "left",
            no_wrap=at < len(header) - 1,
            overflow="fold",
        )
        for at, name in enumerate(header)
    ]
    made = Table(*columns, box=None, header_style="dim")
    for row in rows:
        made.add_row(*(Text(visible(cell)) for cell in row))
    return made


def to_json(content: Any) -> str:
    """Return strict JSON, in which a number that is not finite is null."""

    def plain(value: Any) -> Any:
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, dict):
            return {str(key): plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(plain(content), indent=2, default=str)


def write_csv(frame: pd.DataFrame, destination: Path | IO[str], separator: str = ",") -> None:
    """Write a table in which a spreadsheet finds no formula. Numbers, such as -1, stay as they are."""

    def inert(value: Any) -> Any:
        risky = isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value)
        return "'" + value if risky else value

    columns = [
        values.map(inert) if any(inert(text) != text for text in _texts(values)) else values
        for _, values in frame.items()
    ]
    safe = pd.concat(columns, axis=1, keys=map(inert, frame.columns))
    # With "\r" in the line ending, a lone "\r" in a cell is quoted too, and so cannot start a row.
    lone_return = any("\r" in text for values in (*columns, safe.columns) for text in _texts(values))
    safe.to_csv(destination, index=False, sep=separator, lineterminator="\r\n" if lone_return else "\n")


def _texts(values: Any) -> list[str]:
    if values.dtype.kind in "biufM":
        return []
    # A column of objects may hold lists, such as the sizes of layers, which cannot be hashed.
    cells = values.tolist() if values.dtype == object else values.unique()
    return list({cell for cell in cells if isinstance(cell, str)})


def check_destination(out: Path, inputs: Sequence[Path], suffixes: Sequence[str]) -> None:
    """Refuse to write over a command's own input, or under a name that promises another format."""
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"Writing to {out} would replace a file that this command reads. Use another --out.")
    if out.suffix.lower() not in suffixes or out.is_dir():
        raise InputError(
            f"--out must name a file that ends in {', '.join(filter(None, suffixes))}, not {out}."
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of ``path`` only once it is complete."""
    # Renaming would put a file in the place of a pipe or a link, such as /dev/stdout.
    if path.is_symlink() or (path.exists() and not path.is_file()):
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        if path.exists():  # A file that its owner has made private stays so.
            draft.touch()
            shutil.copymode(path, draft)
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
