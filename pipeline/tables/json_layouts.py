"""The ways in which pandas writes JSON, besides an object for each row in an array."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, islice, takewhile, zip_longest
from operator import attrgetter
from typing import Any

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import Wanted
from aspects_db.pipeline.tables.json_items import Member, read_members
from aspects_db.pipeline.tables.json_lines import read_objects
from aspects_db.pipeline.tables.rows import BadRow, Row
from aspects_db.progress import Progress, silent

OPENING = re.compile(r'\s*(\{\s*("[^"]*"\s*:\s*\{|"columns"\s*:\s*\[)|\[\s*\[)')

_MAX_COLUMNS = 1000


def read_layout(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    members = partial(read_members, wanted.path, encoding=wanted.encoding)
    if not (top := list(islice(members(silent), _MAX_COLUMNS))):
        raise BadInput(f"{wanted.path} is empty.")
    first = list(takewhile(lambda one: one.key == top[0].key, top))
    data = (one.value for one in members(progress) if one.key in ("", "data"))
    rows: Iterator[object]
    match top[0]:
        case Member("", None) if not wanted.has_header:  # "values"
            rows = _named(data, wanted.positions(len(top[0].value)))
        case Member("", None):
            rows = _named(data, next(data))
        case Member("columns", None):  # "split"
            rows = _named(data, [one.value for one in first])
        case Member("schema", "fields"):  # "table"
            rows = data
        case _ if wanted.fit([one.name or "" for one in first])[1]:  # "index"
            groups = groupby(members(progress), attrgetter("key"))
            rows = ({one.name or "": one.value for one in row} for _, row in groups)
        case _:
            rows = _from_columns(wanted, progress)
    return read_objects(enumerate(rows, 1), wanted)


def _named(rows: Iterator[Any], header: Sequence[object]) -> Iterator[object]:
    names = [name if isinstance(name, str) else "" for name in header]
    return (dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in rows)


def _from_columns(wanted: Wanted, progress: Progress) -> Iterator[dict[str, object]]:
    """Each wanted column is read by a cursor of its own, so that none is held whole."""
    members = partial(read_members, wanted.path, encoding=wanted.encoding)

    def column(key: str) -> Iterator[Member]:
        yield from next(group for found, group in groups(silent) if found == key)

    def groups(progress: Progress) -> Iterator[tuple[str, Iterator[Member]]]:
        return groupby(members(progress), attrgetter("key"))

    header = [key for key, _ in islice(groups(progress), _MAX_COLUMNS)]
    for row in zip_longest(*(column(header[at]) for at in set(wanted.locate(header).values()))):
        if None in row or len({one.name for one in row}) > 1:
            raise BadInput(
                f"{wanted.path}: its columns do not name the same rows in the same order. "
                'With pandas, write it by to_json(orient="records").'
            )
        yield {one.key: one.value for one in row}
