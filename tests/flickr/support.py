"""Populations and specs for crawling, and what a crawl stored."""

import random
from dataclasses import replace

import tomlkit

from aspects_db.db.photos import photos_by_row, scan_photos
from aspects_db.sandbox import SandboxPhoto
from aspects_db.workspace import Workspace

FIRST_UPLOAD, LAST_UPLOAD = 1_136_073_600, 1_609_459_199  # 2006 to 2020
TAGS = [a + n for a in ("young", "new", "old", "small", "tiny", "big") for n in ("dog", "cat")]


def uploads(count, tags=TAGS, first_id=1, start=FIRST_UPLOAD, end=LAST_UPLOAD, **fields):
    """Photos with one of the tags each, spread over time, owners and licences."""
    chance = random.Random(first_id)
    return [
        SandboxPhoto(
            str(number),
            [chance.choice(tags), "holiday"],
            uploaded=chance.randint(start, end),
            **{"owner": f"{chance.randrange(500)}@N01", "license": chance.randint(1, 6)} | fields,
        )
        for number in range(first_id, first_id + count)
    ]


def said(count, titles, first_id, **fields):
    """Likewise with one of the titles each, and no tags."""
    photos = uploads(count, titles, first_id, **fields)
    return [replace(photo, title=photo.tags[0], tags=[]) for photo in photos]


def edited(workspace, **tables):
    """The workspace after a change to its spec, as in `crawl={"max_per_pair": 9}`."""
    path = workspace.root / "aspects.toml"
    spec = tomlkit.parse(path.read_text())
    for table, values in tables.items():
        spec.setdefault(table, {}).update(values)
    path.write_text(tomlkit.dumps(spec))
    return Workspace.open(workspace.root)


def stored(workspace):
    with workspace.database.read() as connection:
        rows = [row.id for row in scan_photos(connection)]
        return {photo.photo_id: photo for photo in photos_by_row(connection, rows).values()}


def ids(photos):
    return {photo.id for photo in photos}
