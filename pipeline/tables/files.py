"""Opening a user's file, compressed or not, as a stream."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse, islice
from typing import Any

from bs4.dammit import UnicodeDammit

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.remote import File
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH, Unpacked
from aspects_db.progress import Progress, silent

ZIP = b"PK\x03\x04"
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)

_BLOCK = 1 << 18
_PACKED = re.compile(rb"\x1f\x8b|BZh[1-9]|\xfd7zXZ\0|\x28\xb5\x2f\xfd|PK\x03\x04")
_NOT_ASCII = bytes(range(128, 256))
_ENCODINGS = ["utf-8", "cp1252", "latin-1"]  # in this order, where no byte order mark says UTF-16


class _Reporting(io.RawIOBase):
    def __init__(self, file: io.BufferedReader, path: File, progress: Progress) -> None:
        self._file, self._progress, self._label = file, progress, f"Reading {path.name} (kB)"
        self._done, self._total = 0, path.stat().st_size // 1000 or None  # a pipe has no size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = 0) -> int:
        self._done = self._file.seek(offset, whence)
        return self._done

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer)
        self._done += count
        self._progress(self._label, self._done // 1000, self._total)
        return count


class _Unpacked(io.RawIOBase):
    """Gives what it has at once, so that all that comes before any damage can be read."""

    def __init__(self, unpacking: Any) -> None:
        self._unpacking = unpacking

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return bool(self._unpacking.seekable())

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._unpacking.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        data = self._unpacking.read1(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def open_bytes(path: File, progress: Progress = silent) -> Iterator[io.BufferedReader]:
    """The content, unpacked if it is compressed. Progress counts the bytes on disk."""
    try:
        with path.open("rb") as file:
            stream: io.BufferedReader = io.BufferedReader(_Reporting(file, path, progress), _BLOCK)
            unpacking = _unpacking(stream) if is_packed(stream.peek()) else None
            yield io.BufferedReader(_Unpacked(unpacking), _BLOCK) if unpacking else stream
    except (*ZIP_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
        raise BadInput(
            f"{path} is damaged or cut short ({error}). Download or compress it again."
        ) from None


def is_packed(start: bytes) -> bool:
    """Whether a file that starts so can only be read from its start."""
    return _PACKED.match(start) is not None


def _unpacking(stream: io.BufferedReader) -> Any:
    """None for a zip of several files, as a workbook is."""
    match stream.peek()[:2]:
        case b"\x1f\x8b":
            return gzip.GzipFile(fileobj=stream)
        case b"BZ":
            return bz2.BZ2File(stream)
        case b"\xfd7":
            return lzma.LZMAFile(stream)
        case b"PK":
            archive = zipfile.ZipFile(stream)
            names = [name for name in archive.namelist() if not is_hidden(name) and name[-1] != "/"]
            if len(names) == 1 and not is_encrypted(archive.getinfo(names[0])):
                return archive.open(names[0])
            stream.seek(0)
            return None
    import pyarrow  # slow to import

    return pyarrow.CompressedInputStream(stream, "zstd")


def is_hidden(name: str) -> bool:
    """As is what macOS adds to an archive, and what Hugging Face's tools add to a folder."""
    return re.search(r"(^|/)(\.[^./]|__MACOSX/)", name) is not None


def is_encrypted(member: zipfile.ZipInfo) -> bool:
    return bool(member.flag_bits & 1)


def guess_encoding(path: File) -> str:
    """The encoding of one typical line among the first that are not ASCII."""
    with open_text(path, encoding="latin-1") as lines:  # which gives each byte as it is
        telling = islice(filterfalse(str.isascii, lines), 100)
        sample = [line.encode("latin-1") for line in telling] or [b"ascii"]
    # A line past the limit, as a JSON file may be, was perhaps cut inside a character.
    sample = [one.rstrip(_NOT_ASCII) if len(one) > MAX_ROW_LENGTH else one for one in sample]
    # The library rules an encoding out at one stray byte, which must not decide for the whole file.
    sound = [one for one in sample if 0 not in one and one.decode(errors="ignore").encode() == one]
    line = (sound if 2 * len(sound) >= len(sample) else sample)[0]
    line += b"\0" * (len(line) % 2)  # a UTF-16 line ends a byte later
    return UnicodeDammit(line, user_encodings=_ENCODINGS).original_encoding or "utf-8"


@contextmanager
def open_text(
    path: File, progress: Progress = silent, encoding: str | None = None
) -> Iterator[Iterator[str]]:
    """The lines, with their ends. One past the limit is cut, but is still past the limit."""
    with open_decoded(path, progress, encoding) as text:
        yield _lines(text, Unpacked(path))


@contextmanager
def open_decoded(
    path: File, progress: Progress = silent, encoding: str | None = None
) -> Iterator[io.TextIOWrapper]:
    """Bytes that do not belong to the encoding come as surrogates, and spoil only their row."""
    encoding = encoding or guess_encoding(path)
    with open_bytes(path, progress) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
        except LookupError:
            raise BadInput(f"{encoding!r} is not an encoding, as utf-8 or cp1251 is.") from None
        try:
            yield text
        except UnicodeError as error:
            raise BadInput(f"{path} is not {encoding} text ({error}). Save it as UTF-8.") from None


def _lines(text: io.TextIOWrapper, unpacked: Unpacked) -> Iterator[str]:
    is_rest = False  # of a line that was cut
    while piece := text.readline(MAX_ROW_LENGTH + 1):
        unpacked.add(len(piece))
        if not is_rest:
            yield piece.removeprefix("\ufeff")
        is_rest = piece[-1] not in "\r\n"
