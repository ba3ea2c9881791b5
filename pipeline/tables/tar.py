"""The files in a tar archive, in their order.

tarfile takes ten times as long over a header, which is most of the work on a shard. It also takes
a damaged or missing header for the end.
"""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from aspects_db.pipeline.tables.files import ZIP_DAMAGE

_BLOCK = 512
_END = bytes(_BLOCK)
_MAX_EXTENSION = 1 << 20
_PAX_FIELD = re.compile(rb"^\d+ (path|size)=(.*)$", re.MULTILINE)


class CutShort(Exception):
    """The archive ends, or is damaged, at this byte of its content."""


class Member(NamedTuple):
    name: str
    start: int
    size: int


def members(stream: io.BufferedReader) -> Iterator[Member]:
    """Its plain files, and no link. Nothing is unpacked, so a name is only ever a name."""
    at, extended = 0, dict[bytes, bytes]()
    while (header := _read(stream, at, _BLOCK)) != _END:
        try:
            if _number(header[148:156]) != sum(header) - sum(header[148:156]) + 8 * ord(" "):
                raise ValueError
            kind = header[156:157]
            size = int(extended.get(b"size") or _number(header[124:136]))
            if not 0 <= size < (_MAX_EXTENSION if kind in b"xL" else 1 << 62):
                raise ValueError
        except ValueError:
            raise CutShort(at) from None
        at += _BLOCK
        if kind == b"x":  # of pax, on the next member
            extended = dict(_PAX_FIELD.findall(_read(stream, at, size)))
        elif kind == b"L":  # of GNU, likewise
            extended = {b"path": _text(_read(stream, at, size))}
        else:
            if kind in b"0\0":
                prefix = _text(header[345:500]) if header[257:263] == b"ustar\0" else b""
                name = extended.get(b"path") or prefix + b"/" * bool(prefix) + _text(header[:100])
                yield Member(name.decode(errors="replace"), at, size)
            extended = {}
        at += -(-size // _BLOCK) * _BLOCK


def content(stream: io.BufferedReader, member: Member) -> bytes:
    return _read(stream, member.start, member.size)


def _read(stream: io.BufferedReader, start: int, size: int) -> bytes:
    try:
        stream.seek(start)
        data = stream.read(size)
    except ZIP_DAMAGE:
        data = b""
    if len(data) < size:
        raise CutShort(start + len(data))
    return data


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _number(field: bytes) -> int:
    return int.from_bytes(field[1:]) if field[0] == 0x80 else int(_text(field).strip() or b"0", 8)
