"""Tables that the workers read for themselves."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import cloudpickle
import joblib
import pandas as pd

from parsearch.core.remote import RemoteData
from parsearch.executors.dask.connect import ambient_cluster, connect

_READERS: dict[str, Callable[..., Any]] = {
    ".parquet": pd.read_parquet,
    ".feather": pd.read_feather,
    ".csv": pd.read_csv,
    ".tsv": pd.read_table,
}


def read_on_workers(
    source: str | os.PathLike[str],
    target: Hashable | list[Hashable] | None = None,
    *,
    reader: Callable[..., Any] | None = None,
    client: Any = None,
    **options: Any,
) -> tuple[RemoteData, Any]:
    """Name a table that the workers read themselves, so that it never passes through this process.

    One worker reads it now, to learn its size and to send back the target. Each process that fits then reads
    it once, and refuses a table that has changed in the meantime.

    Parameters
    ----------
    source : str or path
        A path or a URL that every worker can read. It need not exist on this machine.
    target : column name or list of them, optional
        Taken out of the table and returned as ``y``.
    reader : callable, optional
        Called as ``reader(source, **options)``. By default, pandas' reader for the name's ending:
        ``.parquet``, ``.feather``, ``.csv`` or ``.tsv``, the last two also compressed.
    client : Client, cluster or address, optional
        By default, the active Dask client. Without one, this machine reads the table.
    **options
        For the reader, such as ``columns`` or ``storage_options``.

    Returns
    -------
    X : reference
        To pass to a search in place of X.
    y : pandas.Series, pandas.DataFrame or None

    Examples
    --------
    >>> from parsearch import GridSearchCV, read_on_workers
    >>> X, y = read_on_workers("s3://bucket/sales.parquet", target="sold")  # doctest: +SKIP
    >>> GridSearchCV(model, grid).fit(X, y)  # doctest: +SKIP
    """
    name = os.fspath(source)
    table = _Table(name, reader or _reader_for(name), options, target)
    cluster = ambient_cluster() if client is None else client
    if cluster is None:
        shape, digest, y = table.survey()
    else:
        connected, ours = connect(cluster)
        try:
            # As bytes: a reader that a worker cannot import would otherwise shut the worker down.
            shape, digest, y = connected.submit(_survey, cloudpickle.dumps(table), pure=False).result()
        finally:
            if ours:
                connected.close()
    return RemoteData(partial(table.load, digest), shape, digest), y


def content_digest(data: Any) -> str:
    """The same for equal data, in any process."""
    if isinstance(data, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(data)
        layout = repr([(name, str(kind)) for name, kind in frame.dtypes.items()])
        data = (layout, pd.util.hash_pandas_object(frame, index=False).to_numpy())
    return joblib.hash(data, hash_name="sha1")


@dataclass(frozen=True)
class _Table:
    source: str
    reader: Callable[..., Any]
    options: Mapping[str, Any]
    target: Hashable | list[Hashable] | None

    def survey(self) -> tuple[tuple[int, ...], str, Any]:
        X, y = self._read()
        return X.shape, content_digest(X), y

    def load(self, digest: str) -> Any:
        X, _ = self._read()
        if content_digest(X) != digest:
            raise ValueError(
                f"{self.source} has changed since read_on_workers first read it, or differs between workers."
            )
        return X

    def _read(self) -> tuple[Any, Any]:
        try:
            table = self.reader(self.source, **self.options)
        except OSError as error:
            error.add_note(f"Every worker must be able to read {self.source}: use a URL or a shared volume.")
            raise
        if self.target is None:
            return table, None
        if not isinstance(table, pd.DataFrame):
            raise TypeError(
                f"With a target, the reader must give a pandas DataFrame, not {type(table).__name__}."
            )
        for name in self.target if isinstance(self.target, list) else [self.target]:
            if name not in table.columns:
                raise ValueError(f"{self.source} has no column {name!r}. It has {list(table.columns[:30])}.")
        return table.drop(columns=self.target), table[self.target].copy()


def _survey(table: bytes) -> tuple[tuple[int, ...], str, Any]:
    return cloudpickle.loads(table).survey()


def _reader_for(source: str) -> Callable[..., Any]:
    path = urlsplit(source).path if "://" in source else source
    for suffix in reversed(PurePosixPath(path.lower()).suffixes[-2:]):
        if suffix in _READERS:
            return _READERS[suffix]
    raise ValueError(
        f"The name {source} does not end in {', '.join(_READERS)}. Pass reader=, such as pd.read_json."
    )
