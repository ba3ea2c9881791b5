"""Photos from YFCC100M's metadata, as tab-separated text or as SQLite."""

import hashlib
import sqlite3
import string
from collections.abc import Iterator, Sequence, Set
from contextlib import closing
from functools import partial
from io import BufferedReader
from operator import itemgetter
from pathlib import Path
from urllib.parse import unquote_plus, unquote_to_bytes

from aspects_db.db.photos import Origin, Photo
from aspects_db.errors import BadInput
from aspects_db.pipeline.sources import values
from aspects_db.pipeline.sources.import_report import ImportReport
from aspects_db.pipeline.sources.spool import Stated
from aspects_db.pipeline.tables import BadRow
from aspects_db.pipeline.tables.files import open_bytes
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH, TOO_LONG, quoted
from aspects_db.progress import Progress
from aspects_db.spec.words import clean_tags

SOURCE = "flickr"
MIRROR = "https://multimedia-commons.s3-us-west-2.amazonaws.com/data/images"

# The fields that we read: their names in the SQLite form, and their places in the text forms.
_FIELDS = {
    "photoid": {23: 0, 25: 1},
    "marker": {23: 22, 25: 24},
    "usertags": {23: 8, 25: 10},
    "uid": {23: 1, 25: 3},
    "unickname": {23: 2, 25: 4},
    "dateuploaded": {23: 4, 25: 6},
    "title": {23: 6, 25: 8},
    "pageurl": {23: 13, 25: 15},
    "downloadurl": {23: 14, 25: 16},
    "licenseurl": {23: 16, 25: 18},
}
_STATED = frozenset(
    {"tags", "title", "owner", "owner_name", "license", "uploaded", "page_url", "image_url"}
)
_PICK = {width: itemgetter(*(at[width] for at in _FIELDS.values())) for width in (23, 25)}
_DROPPED = (string.punctuation.replace(",", "").replace("%", "") + " ").encode()

Record = tuple[int, Sequence[bytes] | str]
"""A line's number, and its fields or its fault."""


def read_yfcc(
    path: Path, pair_tags: Set[str], report: ImportReport, progress: Progress, *, mirror: bool
) -> Iterator[Stated]:
    """The photos that carry one of these tags. Every other row is only counted, in the report."""
    return photos_among(_records(path, progress), pair_tags, report, mirror)


def photos_among(
    records: Iterator[Record], pair_tags: Set[str], report: ImportReport, mirror: bool
) -> Iterator[Stated]:
    wanted = {tag.encode() for tag in pair_tags}
    for line, fields in records:
        report.rows += 1
        if isinstance(fields, str):
            report.refuse(BadRow(line, fields))
        elif not fields[0].isdigit() or len(fields[0]) > values.MAX_ID_LENGTH:
            report.refuse(BadRow(line, f"the id {quoted(_text(fields[0]))} is not a Flickr id"))
        elif (marker := fields[1].strip()) == b"1":
            report.videos += 1
        elif marker != b"0":
            report.refuse(BadRow(line, "its marker is neither 0 (photo) nor 1 (video)"))
        elif fields[2] and _has_pair(fields[2], wanted, pair_tags):
            try:
                yield Stated(line, _photo(fields, mirror), _STATED)
                report.rows_with_pair += 1
            except values.BadValue as fault:
                report.refuse(BadRow(line, str(fault)))
        elif report.without_pair.count < 1000:  # the examples are among these
            report.without_pair.add(line, unquote_plus(_text(fields[2])))
        else:
            report.without_pair.count += 1


def mirror_url(download_url: str) -> str:
    """The mirror names an image by the MD5 of its Flickr URL, less each byte's leading zero."""
    digest = hashlib.md5(download_url.encode(), usedforsecurity=False).digest()
    name = "".join(f"{byte:x}" for byte in digest)
    return f"{MIRROR}/{name[:3]}/{name[3:6]}/{name}.jpg"


def are_twins(one: str, other: str) -> bool:
    """Whether two URLs are a row's address on Flickr and its address on the mirror."""
    return mirror_url(one) == other or mirror_url(other) == one


def _has_pair(tags: bytes, wanted: set[bytes], pair_tags: Set[str]) -> bool:
    # Nearly every row ends here, and decoding costs more than all the rest: few tags need it.
    if not wanted.isdisjoint(tags.translate(None, _DROPPED).lower().split(b",")):
        return True
    if tags.isascii() and b"%" not in tags:
        return False
    coded = b",".join([tag for tag in tags.split(b",") if b"%" in tag or not tag.isascii()])
    return not pair_tags.isdisjoint(_tags(coded))


def _tags(field: bytes) -> frozenset[str]:
    return clean_tags(_text(unquote_to_bytes(field.replace(b"%2C", b"").replace(b"%2c", b""))))


def _text(field: bytes) -> str:
    return field.decode(errors="replace").strip()


def _photo(fields: Sequence[bytes], mirror: bool) -> Photo:
    photo_id, _, _, owner, nickname, uploaded, title, page_url, url, license = map(_text, fields)
    if not values.is_web_address(url):
        raise values.BadValue(f"the url {quoted(url)} is not an http:// or https:// address")
    return Photo(
        SOURCE,
        photo_id,
        _tags(fields[2]),
        title=unquote_plus(title).strip() or None,
        owner=values.as_name(owner),
        license=values.given(license),
        uploaded=values.upload_time(uploaded),
        page_url=page_url if values.is_web_address(page_url) else None,
        image_url=mirror_url(url) if mirror else url,
        owner_name=unquote_plus(nickname).strip() or None,
        origin=Origin.YFCC.value,
    )


def _records(path: Path, progress: Progress) -> Iterator[Record]:
    with open_bytes(path, progress) as stream:
        if not stream.peek().startswith(b"SQLite format 3\0"):
            yield from text_records(stream)
            return
    yield from _sqlite_records(path, progress)


def text_records(stream: BufferedReader) -> Iterator[Record]:
    if stream.peek().startswith(b"\xef\xbb\xbf"):
        stream.read(3)
    next_line = partial(stream.readline, MAX_ROW_LENGTH + 1)
    for line, text in enumerate(iter(next_line, b""), 1):
        if len(text) > MAX_ROW_LENGTH:
            while text and not text.endswith(b"\n"):
                text = next_line()
            yield line, TOO_LONG
        elif text.isspace():
            continue
        elif pick := _PICK.get(len(fields := text.split(b"\t"))):
            yield line, pick(fields)
        else:
            yield line, f"YFCC100M has 23 or 25 tab-separated fields, and this has {len(fields)}"


def _sqlite_records(path: Path, progress: Progress) -> Iterator[Record]:
    columns = ", ".join(f"CAST(coalesce({name}, '') AS BLOB)" for name in _FIELDS)
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            [(page_size,)] = database.execute("PRAGMA page_size")
            if path.stat().st_size % page_size:  # SQLite would read the missing part as zeros
                raise sqlite3.DatabaseError("it ends inside a page")
            # Counting the rows would be a second pass, so their ids measure the progress.
            [(last,)] = database.execute("SELECT max(rowid) FROM yfcc100m_dataset")
            rows = database.execute(f"SELECT rowid, {columns} FROM yfcc100m_dataset")
            for line, row in enumerate(rows, 1):
                if line % 10_000 == 0:
                    progress(f"Reading {path.name} (row ids)", row[0], last)
                yield line, row[1:]
    except sqlite3.DatabaseError as error:
        raise BadInput(
            f"{path} is not a whole, uncompressed SQLite copy of YFCC100M ({error}). "
            "Unpack it, or download it again."
        ) from None
