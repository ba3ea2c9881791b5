"""The last try at each photo that has no lasting outcome. No rule reads it."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, delete, exists, func, insert, select

from aspects_db.db.photos import in_chunks
from aspects_db.db.tables import failures, photos

_ADDRESS = func.coalesce(photos.c.file, photos.c.image_url, "")


def note_failures(
    connection: Connection, tried: Sequence[int], reasons: Mapping[int, str], *, skipped: bool
) -> None:
    """Of the photos `tried`, by row, those with `reasons` failed."""
    for chunk in in_chunks(tried):
        connection.execute(delete(failures).where(failures.c.photo.in_(chunk)))
    for chunk in in_chunks(list(reasons)):
        rows = connection.execute(select(photos.c.id, _ADDRESS).where(photos.c.id.in_(chunk)))
        connection.execute(
            insert(failures),
            [
                {"photo": row, "address": address, "reason": reasons[row], "skipped": skipped}
                for row, address in rows
            ],
        )


def load_failures(connection: Connection) -> dict[int, str]:
    """The reason, by row, for those that have been given no other address since."""
    query = select(*failures.c["photo", "reason"]).join(photos)
    found = connection.execute(query.where(failures.c.address == _ADDRESS))
    return {one.photo: one.reason for one in found}


def any_skipped(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(failures.c.skipped))))
