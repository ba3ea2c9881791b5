"""Opening a user's file, compressed or not, as a stream."""

import bz2
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH
from aspects_db.progress import Progress, silent

_BLOCK = 1 << 18
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the likeliest first


class _Reporting(io.RawIOBase):
    def __init__(self, file: io.BufferedReader, path: Path, progress: Progress) -> None:
        self._file, self._progress, self._label = file, progress, f"Reading {path.name} (kB)"
        self._done, self._total = 0, path.stat().st_size // 1000 or None  # a pipe has no size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer)
        self._done += count
        self._progress(self._label, self._done // 1000, self._total)
        return count


@contextmanager
def open_bytes(path: Path, progress: Progress = silent) -> Iterator[io.BufferedReader]:
    """The content, unpacked if it is gzip or bzip2. Progress counts the bytes on disk."""
    try:
        with path.open("rb") as file:
            stream: io.BufferedReader = io.BufferedReader(_Reporting(file, path, progress), _BLOCK)
            if stream.peek().startswith(b"\x1f\x8b"):
                stream = io.BufferedReader(gzip.GzipFile(fileobj=stream), _BLOCK)
            elif re.match(rb"BZh[1-9]", stream.peek()):
                stream = io.BufferedReader(bz2.BZ2File(stream), _BLOCK)
            yield stream
    except (EOFError, zlib.error, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
        raise BadInput(
            f"{path} is damaged or cut short ({error}). Download or compress it again."
        ) from None


@contextmanager
def open_text(path: Path, progress: Progress = silent) -> Iterator[Iterator[str]]:
    """The lines, with their ends. One past the limit is cut, but is still past the limit.

    Bytes that do not belong to the file's encoding come as surrogates, and spoil only their row.
    """
    # Ids and URLs look like noise to the library's own ranking, so it only says what decodes.
    matches = from_bytes(
        _telling_block(path), cp_isolation=_ENCODINGS, threshold=99, preemptive_behaviour=False
    )
    possible = (name for match in matches for name in match.could_be_from_charset)
    encoding = min(possible, key=_ENCODINGS.index, default="utf_8")
    with open_bytes(path, progress) as stream:
        try:
            yield _lines(io.TextIOWrapper(stream, encoding, "surrogateescape", newline=""))
        except UnicodeError as error:
            raise BadInput(f"{path} is not sound text ({error}). Save it again as UTF-8.") from None


def _telling_block(path: Path) -> bytes:
    """The first lines that are not plain ASCII, which can lie deep in a large file."""
    with open_bytes(path) as stream:
        while block := stream.read(_BLOCK):
            block += stream.readline(_BLOCK)
            if not block.isascii():
                return block + b"\0" * (len(block) % 2)  # a UTF-16 line ends a byte later
    return b""


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(MAX_ROW_LENGTH + 1):
        rest = line
        while len(rest) > MAX_ROW_LENGTH and rest[-1] not in "\r\n":
            rest = text.readline(MAX_ROW_LENGTH + 1)
        yield line.removeprefix("\ufeff")
