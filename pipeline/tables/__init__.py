"""The one reader of users' tables: CSV, TSV, xlsx, Parquet and JSON."""

from aspects_db.pipeline.tables.reader import encoding_of, read_rows
from aspects_db.pipeline.tables.rows import BadRow, Row

__all__ = ["BadRow", "Row", "encoding_of", "read_rows"]
