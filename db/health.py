"""Whether the database is sound."""

from sqlalchemy import Connection


def find_damage(connection: Connection) -> str | None:
    """The first fault in the file, if it has any."""
    verdict = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
    return None if verdict == "ok" else " ".join(verdict.split())
