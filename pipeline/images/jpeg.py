"""A JPEG's metadata, found and removed with no decoding."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from PIL import ExifTags, Image

START, END = b"\xff\xd8", b"\xff\xd9"

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # those others may lie among the pixels
_JFIF, _EXIF, _ICC, _ADOBE, _SCAN, _COMMENT = 0xE0, 0xE1, 0xE2, 0xEE, 0xDA, 0xFE
_FRAMING = 4  # a segment's marker and length


class Metadata(NamedTuple):
    has_any: bool
    has_position: bool


def strip_metadata(jpeg: bytes) -> bytes:
    """Only what decides the pixels and their colours. The orientation goes with the EXIF.

    A release's checksums are of this, and `rehydrate` repeats it, so its output must never change.
    """
    return b"".join([START, *(_needed_of(one) for one in _segments(jpeg) if one != END), END])


def without_extras(jpeg: bytes) -> bytes:
    """For a decoder that they upset. The EXIF stays, and a missing end is not supplied."""
    return START + b"".join(one if _is_exif(one) else _needed_of(one) for one in _segments(jpeg))


def find_metadata(jpeg: bytes) -> Metadata:
    """Quick, as it looks only before the pixels and at the last bytes."""
    extras = [one for one in _segments(jpeg, to_pixels=True) if _needed_of(one) != one]
    return Metadata(bool(extras) or not jpeg.endswith(END), any(map(_has_position, extras)))


def _has_position(segment: bytes) -> bool:
    if not _is_exif(segment):
        return b"GPSLatitude" in segment  # in XMP
    with suppress(SyntaxError, ValueError, TypeError, OSError, struct.error):
        (exif := Image.Exif()).load(segment[_FRAMING:])
        return ExifTags.GPS.GPSLatitude in exif.get_ifd(ExifTags.IFD.GPSInfo)
    return False


def has_every_scan(jpeg: bytes, channels: int) -> bool:
    """Whether its scans go on to the last bit of all 64 coefficients of each channel."""
    finished = 0
    for scan in (one for one in _segments(jpeg) if one[1] == _SCAN):
        first, last, bits = scan[5 + 2 * scan[4] :][:3]
        finished += scan[4] * (last - first + 1) * (bits & 0xF == 0)
    return finished >= 64 * channels


def _segments(jpeg: bytes, *, to_pixels: bool = False) -> Iterator[bytes]:
    """Up to the first image's end. A scan comes with its pixels."""
    found = _MARKER.search(jpeg, len(START))
    while found and found[0] != END:
        start = found.start()
        if to_pixels and jpeg[start + 1] == _SCAN:
            return
        end = start + 2 + max(2, int.from_bytes(jpeg[start + 2 : start + _FRAMING]))
        found = _MARKER.search(jpeg, end)
        if jpeg[start + 1] == _SCAN:
            end = found.start() if found else len(jpeg)
        yield jpeg[start:end]
    if found:
        yield END


def _needed_of(segment: bytes) -> bytes:
    kind, content = segment[1], segment[_FRAMING:]
    if not _is_extra(segment):
        return segment
    # A decoder takes the colour space from these two headers. JFIF's may go on with a thumbnail.
    if kind == _JFIF and content.startswith(b"JFIF\0") and len(content) >= 14:
        return b"\xff\xe0\0\x10" + content[:12] + b"\0\0"
    if kind == _ADOBE and content.startswith(b"Adobe") and len(content) >= 12:
        return b"\xff\xee\0\x0e" + content[:12]
    is_profile = kind == _ICC and content.startswith(b"ICC_PROFILE\0") and len(content) > 14
    return segment if is_profile else b""


def _is_extra(segment: bytes) -> bool:
    return segment[1] >> 4 == 0xE or segment[1] == _COMMENT


def _is_exif(segment: bytes) -> bool:
    return segment[1] == _EXIF and segment.startswith(b"Exif\0", _FRAMING)
