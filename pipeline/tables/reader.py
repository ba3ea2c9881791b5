"""Telling a table's kind from its content, and reading it."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from pkgutil import resolve_name

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.delimited import read_delimited
from aspects_db.pipeline.tables.files import ZIP, guess_encoding, open_bytes, open_text
from aspects_db.pipeline.tables.header import HEADER_WITHIN, Wanted
from aspects_db.pipeline.tables.json_items import read_items
from aspects_db.pipeline.tables.json_layouts import OPENING, read_layout
from aspects_db.pipeline.tables.json_lines import read_json_lines, read_objects
from aspects_db.pipeline.tables.remote import File
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH, TOO_LONG, BadRow, Row, Unpacked
from aspects_db.pipeline.tables.xml_rows import read_xml
from aspects_db.progress import Progress, silent

PARQUET = b"PAR1"

_READERS = {  # by how a file starts, and by name as they are slow to import
    ZIP: "xlsx:read_zipped",
    rb"\xd0\xcf\x11\xe0": "xls:read_xls",
    PARQUET: "parquet:read_parquet",
    rb"ARROW1\0|\xff{4}": "arrow:read_arrow",
    rb"ORC[^\w ,;|\t]": "arrow:read_orc",
    rb"<stata_dta>|[q-s][\x01\x02]\x01": "frames:read_stata",
}
_UNREAD = {
    rb"\x80[\x02-\x05]": "a pickle, which can run code when it is opened",
    rb"\x89HDF": "HDF5, in which pandas may keep pickles",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table|style)": "HTML",
    rb"\\begin\{": "LaTeX",
}
_STRAY_BYTE = re.compile("[\ud800-\udfff]")


def read_rows(
    path: File,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    one_of: Sequence[str] = (),
    headings: Mapping[str, Sequence[str]] | None = None,
    advice: str | Callable[[Sequence[str]], str] = "Add or rename a column.",
    encoding: str | None = None,
    quotes: bool | None = None,
    has_header: bool = True,
    texts: Collection[str] = (),
    fill: bool = True,
    progress: Progress = silent,
) -> Iterator[Row | BadRow]:
    """Stream a table's rows, each with a value for every column that was asked for.

    The table must have all the `required` columns, and at least one of `one_of`; if not, the
    error ends with `advice`. `headings` gives what a column is called, where that is not its name.
    Without `fill`, a row has only the columns that the table has. For the rest, see `Wanted`.
    A file that is unreadable as a whole raises BadInput, perhaps after some rows: read to the end
    before changing anything.
    """
    names = [*required, *one_of, *optional]
    wanted = Wanted(
        path,
        {name: (headings or {}).get(name, [name]) for name in names},
        [[name] for name in required] + ([one_of] if one_of else []),
        advice,
        encoding_of(path, encoding),
        quotes,
        has_header,
        texts,
    )
    blank, unpacked = dict.fromkeys(names if fill else (), ""), Unpacked(path)
    for row in checked(_read_any(wanted, progress), unpacked):
        yield Row(row.line, blank | row.values) if blank and isinstance(row, Row) else row


def checked(rows: Iterator[Row | BadRow], unpacked: Unpacked) -> Iterator[Row | BadRow]:
    """Only text that a database can hold."""
    for row in rows:
        if isinstance(row, BadRow):
            yield row
        elif len(text := "".join(row.values.values())) > MAX_ROW_LENGTH:
            yield BadRow(row.line, TOO_LONG)
        elif "\0" in text:
            yield BadRow(row.line, "it holds a NUL character. Remove it")
        elif not text.isascii() and _STRAY_BYTE.search(text):
            yield BadRow(row.line, "it holds bytes that are not text. Save the file as UTF-8")
        else:
            unpacked.add(len(text))
            yield row


def encoding_of(path: File, given: str | None = None) -> str | None:
    """How a table's text is to be read. None for a kind that leaves no doubt, as Parquet."""
    return None if _kind_of(path, _READERS) else given or guess_encoding(path)


def start_of(path: File, size: int = 4) -> bytes:
    if isinstance(path, Path) and path.exists() and not path.is_file():
        raise BadInput(f"{path} is a folder or a pipe, not a file.")
    with open_bytes(path) as stream:
        return stream.read(size)


def _read_any(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    if kind := _kind_of(wanted.path, _UNREAD):
        raise BadInput(f"{wanted.path} is {kind}. Save the table as CSV or Parquet.")
    name = _kind_of(wanted.path, _READERS)
    yield from (resolve_name(f"{__package__}.{name}") if name else _read_text)(wanted, progress)


def _kind_of(path: File, kinds: Mapping[bytes, str]) -> str | None:
    start = start_of(path, 32)
    return next((kind for pattern, kind in kinds.items() if re.match(pattern, start)), None)


def _read_text(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    with open_text(wanted.path, progress, wanted.encoding) as lines:
        top = list(islice(lines, HEADER_WITHIN))
        opening = "\n".join(line[:100] for line in top)
        is_named_lines = re.search(r"\.(jsonl|ndjson)\b", wanted.path.name)
        is_layout = OPENING.match(opening) and not (is_named_lines or "\n{" in opening)
        lines, top = chain(iter(top), lines), []  # to let go of them once they are read
        if is_layout and (wanted.has_header or ".json" in wanted.path.name):
            yield from read_layout(wanted, progress)
        elif not wanted.has_header:
            yield from read_delimited(lines, wanted)
        elif re.match(r"\s*\[\s*\{", opening):
            items = read_items(wanted.path, progress, wanted.encoding)
            yield from read_objects(enumerate((item for _, item in items), 1), wanted)
        elif re.match(r"<\?xml |<data>", opening):
            yield from read_xml(wanted, progress)
        else:
            is_json = is_named_lines or re.match(r"\s*\{", opening)
            yield from (read_json_lines if is_json else read_delimited)(lines, wanted)
