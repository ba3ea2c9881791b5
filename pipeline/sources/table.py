"""Photos from a user's table."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from aspects_db.db.photos import Photo
from aspects_db.errors import BadInput
from aspects_db.pipeline.rules.language import MAX_TEXT
from aspects_db.pipeline.sources import values
from aspects_db.pipeline.tables import BadRow, read_rows
from aspects_db.pipeline.tables.rows import quoted
from aspects_db.progress import Progress, silent

SOURCE = "table"

_HEADINGS = {
    "id": ["id", "photo_id"],
    "tags": ["tags"],
    "file": ["file"],
    "url": ["url", "image_url"],
    "owner": ["owner"],
    "owner_name": ["owner_name", "ownername"],
    "license": ["license", "licence"],
    "title": ["title"],
    "uploaded": ["uploaded"],
    "page_url": ["page_url"],
}
_BLANK = dict.fromkeys([*_HEADINGS, "text"], "")
_FIELD_OF = {"url": "image_url", "text": "caption"}


@dataclass(frozen=True)
class TableLayout:
    """How a table departs from the usual one."""

    columns: Mapping[str, str] = field(default_factory=dict)  # our name, and the table's heading
    space_separated: bool = False
    text_column: str | None = None
    encoding: str | None = None
    quotes: bool | None = None

    def __post_init__(self) -> None:
        for name in self.columns.keys() - _HEADINGS.keys():
            hints = get_close_matches(name, _HEADINGS, 1)
            raise BadInput(
                f"--column: {quoted(name)} is not one of {', '.join(_HEADINGS)}. "
                + (f"Did you mean {hints[0]}?" if hints else "Write NAME=HEADING, as id=photo_no.")
            )


class Entry(NamedTuple):
    """A good row: its photo, and the text that the photo was made from."""

    line: int
    photo: Photo
    values: dict[str, str]
    fields: frozenset[str]  # of the photo, for which the row has a column


def read_table(
    path: Path, *, source: str = SOURCE, progress: Progress = silent
) -> Iterator[Photo | BadRow]:
    """The photos of a table in the usual layout, one for each row. No image is opened."""
    for entry in read_entries(path, source, TableLayout(), progress):
        yield entry if isinstance(entry, BadRow) else entry.photo


def read_entries(
    path: Path, source: str, layout: TableLayout, progress: Progress, *, partial: bool = False
) -> Iterator[Entry | BadRow]:
    """A table's rows as photos. The text column, if any, is left in values["text"].

    A `partial` table corrects stored photos, and needs only their ids and one more column.
    """
    headings = _HEADINGS | {name: [heading] for name, heading in layout.columns.items()}
    labels = ["text"] if layout.text_column else [] if partial else ["tags"]
    required = ["id", *labels, *layout.columns]
    rows = read_rows(
        path,
        list(dict.fromkeys(required)),
        [*_HEADINGS, "text"],
        one_of=([] if labels else [*_HEADINGS][1:]) if partial else ["file", "url"],
        headings=headings | {"text": [layout.text_column] if layout.text_column else []},
        advice="Name the right one with --column NAME=HEADING, or captions with --text-column. "
        "YFCC100M needs --format yfcc.",
        encoding=layout.encoding,
        quotes=layout.quotes,
        fill=False,
        progress=progress,
    )
    folder = os.fspath(path.parent.resolve())
    for row in rows:
        if isinstance(row, BadRow):
            yield row
            continue
        cells, fields = _BLANK | row.values, _fields(tuple(row.values))
        try:
            yield Entry(row.line, _photo(cells, source, folder, layout, partial), cells, fields)
        except values.BadValue as fault:
            yield BadRow(row.line, str(fault))


@lru_cache(maxsize=1024)
def _fields(columns: tuple[str, ...]) -> frozenset[str]:
    return frozenset(_FIELD_OF.get(name, name) for name in columns if name != "id")


def _photo(
    row: dict[str, str], source: str, folder: str, layout: TableLayout, partial: bool
) -> Photo:
    photo_id = values.photo_id(row["id"])
    unplaced = partial and not (row["file"] or row["url"])
    file, url = (None, None) if unplaced else values.location(row["file"], row["url"], folder)
    return Photo(
        source,
        photo_id,
        values.listed_tags(row["tags"], spaces=layout.space_separated),
        title=row["title"] or None,
        owner=values.as_name(row["owner"]),
        license=values.given(row["license"]),
        uploaded=values.upload_time(row["uploaded"]),
        page_url=row["page_url"] if values.is_web_address(row["page_url"]) else None,
        image_url=url,
        file=file,
        owner_name=values.as_name(row["owner_name"]),
        caption=row["text"][:MAX_TEXT] or None,
    )
