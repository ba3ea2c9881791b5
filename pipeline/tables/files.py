"""Opening a user's file, compressed or not, as a stream."""

import bz2
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH, Unpacked
from aspects_db.progress import Progress, silent

_BLOCK = 1 << 18
_ENCODINGS = ["utf-8", "cp1252", "latin-1"]  # in this order, where no byte order mark says UTF-16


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


def guess_encoding(path: Path) -> str:
    """The encoding of one typical line among the first that are not ASCII."""
    with open_text(path, encoding="latin-1") as lines:  # which gives each byte as it is
        telling = islice(filterfalse(str.isascii, lines), 100)
        sample = [line.encode("latin-1") for line in telling] or [b"ascii"]
    # The library rules an encoding out at one stray byte, which must not decide for the whole file.
    sound = [one for one in sample if 0 not in one and one.decode(errors="ignore").encode() == one]
    line = (sound if 2 * len(sound) >= len(sample) else sample)[0]
    line += b"\0" * (len(line) % 2)  # a UTF-16 line ends a byte later
    return UnicodeDammit(line, user_encodings=_ENCODINGS).original_encoding or "utf-8"


@contextmanager
def open_text(
    path: Path, progress: Progress = silent, encoding: str | None = None
) -> Iterator[Iterator[str]]:
    """The lines, with their ends. One past the limit is cut, but is still past the limit.

    Bytes that do not belong to the file's encoding come as surrogates, and spoil only their row.
    """
    encoding = encoding or guess_encoding(path)
    with open_bytes(path, progress) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
        except LookupError:
            raise BadInput(f"{encoding!r} is not an encoding, as utf-8 or cp1251 is.") from None
        try:
            yield _lines(text, Unpacked(path))
        except UnicodeError as error:
            raise BadInput(f"{path} is not {encoding} text ({error}). Save it as UTF-8.") from None


def _lines(text: io.TextIOWrapper, unpacked: Unpacked) -> Iterator[str]:
    is_rest = False  # of a line that was cut
    while piece := text.readline(MAX_ROW_LENGTH + 1):
        unpacked.add(len(piece))
        if not is_rest:
            yield piece.removeprefix("\ufeff")
        is_rest = piece[-1] not in "\r\n"
