"""The options of a command, from its arguments and a config file, checked before any work starts."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag, ValidationError
from pydantic import model_validator as checks

from parsearch.tables.errors import InputError, unknown
from parsearch.tables.options import ColumnType, ReadOptions

MAX_CANDIDATES = 100_000

# YAML reads a bare yes, 1 or 2.5 as something other than text, but columns and labels may be spelt so.
Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]
Names = Annotated[
    list[Name], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @checks(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        spelt = {str(key).replace("-", "_"): value for key, value in given.items()}
        if strange := [key for key in spelt if key not in cls.model_fields]:
            raise unknown("setting", strange[0], list(cls.model_fields))
        return spelt


class Bounds(_Strict):
    low: int | float
    high: int | float
    log: bool = False

    @checks(mode="after")
    def _ordered(self) -> Self:
        if not -float("inf") < self.low < self.high < float("inf"):
            raise ValueError("low must be below high")
        if self.log and self.low <= 0:
            raise ValueError("a log range must lie above 0")
        return self


def _either(mapping: Any, other: Any) -> Any:
    """A choice made by the value's shape, so that an error speaks only of the shape that was meant."""
    pick = Discriminator(lambda value: "{}" if isinstance(value, Mapping | BaseModel) else "[]")
    return Annotated[Annotated[mapping, Tag("{}")] | Annotated[other, Tag("[]")], pick]


Dimension: Any = _either(Bounds, Annotated[list[Any], Field(min_length=1)])


class OwnModel(_Strict):
    """An estimator named in a config file."""

    estimator: str
    name: Name | None = None
    params: dict[str, Any] = {}
    space: dict[str, Dimension] = {}
    prepare: Literal["scaled", "trees", "filled", "none"] = "scaled"


Model: Any = _either(OwnModel, str)


class Reading(_Strict):
    """The options of every command that reads a table."""

    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    header_row: int | None = Field(None, ge=0)
    sheet: Name | None = None
    missing: Names = []
    types: dict[Name, ColumnType] = {}

    def pick(self, kind: Any) -> dict[str, Any]:
        """The settings that a dataclass has fields for."""
        return {
            item.name: getattr(self, item.name)
            for item in fields(kind)
            if item.name in type(self).model_fields
        }

    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.pick(ReadOptions))


class RunSettings(Reading):
    """Everything that ``parsearch run`` can be told."""

    data: Path | None = None
    example: str | None = None
    target: Name | None = None
    out: Path | None = None
    models: list[Model] = []
    search: Literal["grid", "random", "bayes"] = "random"
    n_iter: int | None = Field(None, ge=1, le=MAX_CANDIDATES)
    race: bool | None = None
    scoring: str | None = None
    pos_label: Name | None = None
    task: Literal["classification", "regression"] | None = None
    ignore: Names = []
    folds: int | None = Field(None, ge=2, le=100)
    holdout: float = Field(0.2, gt=0, le=0.9)
    group: Name | None = None
    time: Name | None = None
    weight: Name | None = None
    test: Path | None = None
    search_rows: int | None = Field(None, ge=100)
    shuffle: bool = False
    refit_all: bool = False
    seed: int = Field(0, ge=0, lt=2**32)
    time_budget: Seconds | None = None
    fit_timeout: Seconds | None = None
    jobs: int | None = None
    scheduler: str | None = None
    kubernetes: str | None = None
    workers: Name | None = None
    worker_threads: int | None = None
    worker_memory: str | None = None
    namespace: str | None = None
    context: str | None = None

    @checks(mode="after")
    def _consistent(self) -> Self:
        if (self.data is None) == (self.example is None):
            raise ValueError(
                "Give either a table, as in 'parsearch run DATA --target COLUMN', or --example NAME."
            )
        if self.scheduler and self.kubernetes:
            raise ValueError("--scheduler and --kubernetes each say where to run. Pass only one of them.")
        if self.cluster_options() and not self.kubernetes:
            raise ValueError(
                "The options for worker pods need --kubernetes IMAGE. On this machine, use --jobs."
            )
        if self.test and "holdout" in self.model_fields_set:
            raise ValueError("--test and --holdout each choose the holdout. Pass only one of them.")
        if self.jobs == 0:
            raise ValueError("--jobs must be 1 or more.")
        return self

    def cluster_options(self) -> dict[str, Any]:
        options = {"workers": self.workers, "threads": self.worker_threads, "memory": self.worker_memory}
        options |= {"namespace": self.namespace, "context": self.context}
        return {name: value for name, value in options.items() if value is not None}


Settings = TypeVar("Settings", bound=Reading)


def load_reading(options: Mapping[str, Any]) -> Reading:
    return _validate(Reading, {}, options, "")


def load_settings(config: Path | None, options: Mapping[str, Any]) -> RunSettings:
    """Combine a config file with the command's own options, which win."""
    return _validate(RunSettings, _read_config(config) if config else {}, options, str(config))


def _validate(
    kind: type[Settings], stored: dict[str, Any], options: Mapping[str, Any], source: str
) -> Settings:
    given = {name: value for name, value in options.items() if value is not None and value != ()}
    if "types" in given:
        pairs = [entry.rpartition("=") for entry in given["types"]]
        if not all(column for column, _, _ in pairs):
            raise InputError("--type takes COLUMN=TYPE, as in --type postcode=category.")
        given["types"] = {column: chosen for column, _, chosen in pairs}
    try:
        return kind.model_validate(stored | given)
    except ValidationError as error:
        first = error.errors()[0]
        place = [str(part) for part in first["loc"] if part not in ("{}", "[]", "int", "float")]
        message = first["msg"].removeprefix("Value error, ").rstrip(".") + "."
        if isinstance(first["input"], bool) and first["type"] == "string_type":
            message += " YAML reads a bare yes, no, on or off as a boolean, so put it in quotes."
        if place and place[0] in given:
            message = f"--{place[0].replace('_', '-').replace('types', 'type')}: {message}"
        elif place:
            message = f"{source}, at {'.'.join(place)}: {message}"
        raise InputError(message) from None


def _read_config(path: Path) -> dict[str, Any]:
    import yaml

    class Loader(yaml.SafeLoader):
        """Reads 1e-3 as a number, as JSON and YAML 1.2 do."""

    Loader.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789"
    )
    try:
        text = path.read_text(encoding="utf-8-sig")
        readers = {".toml": tomllib.loads, ".json": json.loads}
        content = readers.get(path.suffix.lower(), lambda text: yaml.load(text, Loader))(text)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the config file {path}: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold settings by name, such as 'target: price'.")
    stored = {str(key).replace("-", "_"): value for key, value in content.items()}
    # Paths are relative to the file, so that it works from any folder.
    paths = {key: stored[key] for key in ("data", "test", "out") if isinstance(stored.get(key), str)}
    return stored | {key: path.parent / Path(value).expanduser() for key, value in paths.items()}
