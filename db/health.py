"""Whether the database is sound."""

from sqlalchemy import Connection

from aspects_db.db.database import is_postgres


def find_damage(connection: Connection) -> str | None:
    """The first fault in the file, if it has any."""
    if is_postgres(connection):
        return None  # the server looks after its own files
    verdict = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
    return None if verdict == "ok" else " ".join(verdict.split())
