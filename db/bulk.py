"""Loading many rows at once."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, cast

from sqlalchemy import JSON, Connection, Executable, Row, Table
from sqlalchemy.exc import DBAPIError

from aspects_db.db.database import is_postgres


def insert_rows(
    connection: Connection, table: Table, columns: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    """New rows: through COPY on PostgreSQL."""
    if not rows:
        return
    quote = connection.dialect.identifier_preparer.quote
    target = f"{quote(table.name)} ({', '.join(map(quote, columns))})"
    if encoded := [n for n, name in enumerate(columns) if isinstance(table.c[name].type, JSON)]:
        rows = [[json.dumps(v) if n in encoded else v for n, v in enumerate(row)] for row in rows]
    if is_postgres(connection):
        _copy(connection, f"COPY {target} FROM STDIN", rows)
    else:
        marks = ", ".join("?" * len(columns))
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({marks})", list(map(tuple, rows)))


def _copy(connection: Connection, statement: str, rows: Sequence[Sequence[Any]]) -> None:
    import psycopg

    driver = cast(psycopg.Connection[Any], connection.connection.driver_connection)
    try:
        with driver.cursor() as cursor, cursor.copy(statement.encode()) as copy:
            for row in rows:
                copy.write_row(row)
    except psycopg.Error as error:  # this went past SQLAlchemy, which would have wrapped it
        raise DBAPIError.instance(statement, None, error, psycopg.Error) from None


def scan(connection: Connection, query: Executable) -> Iterator[Row[*tuple[Any, ...]]]:
    """A query's rows, in flat memory."""
    streamed = query.execution_options(stream_results=True, max_row_buffer=10_000)
    return iter(connection.execute(streamed))
