"""DataFrames, a user's own or a Stata file's, read and checked as any table is."""

import io
import json
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import Wanted
from aspects_db.pipeline.tables.json_lines import read_objects
from aspects_db.pipeline.tables.remote import RemoteFile, Status
from aspects_db.pipeline.tables.rows import BadRow, NoRows, Row, as_text
from aspects_db.progress import Progress


class FrameFile(RemoteFile):
    """JSON Lines in memory, in the current folder. An index with a name counts as a column."""

    def __init__(self, frame: pd.DataFrame) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise BadInput(f"Give a pandas DataFrame, not a {type(frame).__name__}.")
        super().__init__("The DataFrame")
        if frame.empty:
            raise NoRows(f"{self} has no rows, so nothing was imported.")
        if levels := [one for one in frame.index.names if one and one not in frame.columns]:
            frame = frame.reset_index(levels)
        names = list(map(str, frame.columns))
        if twice := [name for name in names if names.count(name) > 1]:
            raise BadInput(f"{self} has several columns called {twice[0]!r}. Keep only one.")
        self._content = "\n".join(map(json.dumps, _objects(frame))).encode()

    @property
    def parent(self) -> Path:  # type: ignore[override]
        return Path.cwd()

    def stat(self) -> Status:
        return Status(len(self._content), None)

    def open(self, _: str = "rb", buffering: int = io.DEFAULT_BUFFER_SIZE) -> io.BufferedReader:
        return io.BufferedReader(io.BytesIO(self._content))


def read_stata(wanted: Wanted, _: Progress) -> Iterator[Row | BadRow]:
    warnings.simplefilter("ignore", pd.errors.CategoricalConversionWarning)  # only values are used
    try:
        with wanted.path.open("rb") as file, pd.read_stata(file, chunksize=5000) as frames:
            rows = (row for frame in frames for row in _objects(frame))
            yield from read_objects(enumerate(rows, 1), wanted)
    except (ValueError, LookupError, OSError, struct.error) as error:
        raise BadInput(f"{wanted.path} is damaged or cut short ({error}).") from None


def _objects(frame: pd.DataFrame) -> Iterator[dict[str, object]]:
    names = list(map(str, frame.columns))
    return (
        dict(zip(names, map(_plain, row), strict=True)) for row in frame.itertuples(False, None)
    )


def _plain(value: object) -> object:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {}  # which no wanted column may hold
    if isinstance(value, bytes):
        return as_text(value) if len(value) < 10_000 else {}
    if isinstance(value, list | tuple | set | frozenset | np.ndarray | pd.Series):
        return list(map(_plain, value.ravel() if isinstance(value, np.ndarray) else value))
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    return as_text(value.item() if isinstance(value, np.number) else value)
