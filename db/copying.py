"""`db copy`: everything from one database into an empty one, in one transaction."""

from sqlalchemy import Connection, Table, func, select

from aspects_db.db import crawl  # noqa: F401 - its tables join the metadata
from aspects_db.db.bulk import insert_rows
from aspects_db.db.database import Database, is_postgres
from aspects_db.db.tables import metadata
from aspects_db.errors import BadInput
from aspects_db.progress import Progress, silent

_BATCH = 10_000


def copy_database(source: Database, target: Database, progress: Progress = silent) -> int:
    """Return the number of rows. The source is read as one snapshot, and is left as it was."""
    tables, done = metadata.sorted_tables, 0
    with target.write() as writing, source.read() as reading:
        if any(_count(writing, table) for table in tables):
            raise BadInput(f"{target.name} is not empty, and is never overwritten. Name another.")
        total = sum(_count(reading, table) for table in tables)
        for table in tables:
            query = select(table).order_by(*table.primary_key).execution_options(yield_per=_BATCH)
            for rows in reading.execute(query).partitions():
                insert_rows(writing, table, table.c.keys(), rows)
                progress("Copying rows", done := done + len(rows), total)
            if is_postgres(writing) and (key := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, key.name)
                writing.execute(select(func.setval(sequence, func.max(key))))
    return done


def _count(connection: Connection, table: Table) -> int:
    return connection.scalar(select(func.count()).select_from(table)) or 0
