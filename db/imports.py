"""The files that have been imported."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from aspects_db.db.tables import imports


class Imported(NamedTuple):
    name: str
    size: int
    digest: str | None
    kept_for: str | None


def find_import(connection: Connection, name: str) -> Imported | None:
    row = connection.execute(select(imports).where(imports.c.name == name)).first()
    return Imported(*row) if row else None


def names_of_size(connection: Connection, size: int) -> list[str]:
    return list(connection.scalars(select(imports.c.name).where(imports.c.size == size)))


def save_import(connection: Connection, done: Imported, former_names: Sequence[str]) -> None:
    connection.execute(delete(imports).where(imports.c.name.in_([done.name, *former_names])))
    connection.execute(insert(imports).values(done._asdict()))


def partial_imports(connection: Connection) -> dict[str, list[str]]:
    """The names of the files of which rows were left out, by what the others were kept for."""
    names: dict[str, list[str]] = {}
    partial = select(imports.c.kept_for, imports.c.name).where(imports.c.kept_for.is_not(None))
    for kept_for, name in connection.execute(partial.order_by(imports.c.name)):
        names.setdefault(kept_for, []).append(name)
    return names
