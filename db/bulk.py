"""Loading many rows at once."""

import json
from collections.abc import Sequence
from typing import Any, cast

from sqlalchemy import JSON, Connection, Table, insert
from sqlalchemy.exc import DBAPIError

from aspects_db.db.database import is_postgres


def insert_rows(
    connection: Connection, table: Table, columns: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    """New rows: through COPY on PostgreSQL."""
    if not rows:
        return
    if not is_postgres(connection):
        connection.execute(insert(table), [dict(zip(columns, row, strict=True)) for row in rows])
        return
    import psycopg

    quote = connection.dialect.identifier_preparer.quote
    statement = f"COPY {quote(table.name)} ({', '.join(map(quote, columns))}) FROM STDIN"
    encoded = [n for n, name in enumerate(columns) if isinstance(table.c[name].type, JSON)]
    driver = cast(psycopg.Connection[Any], connection.connection.driver_connection)
    try:
        with driver.cursor() as cursor, cursor.copy(statement.encode()) as copy:
            for row in rows:
                if encoded:
                    row = [json.dumps(v) if n in encoded else v for n, v in enumerate(row)]
                copy.write_row(row)
    except psycopg.Error as error:  # this went past SQLAlchemy, which would have wrapped it
        raise DBAPIError.instance(statement, None, error, psycopg.Error) from None
