"""The one reader of users' tables: CSV, TSV, xlsx, Parquet and JSON Lines."""

from aspects_db.pipeline.tables.reader import read_rows
from aspects_db.pipeline.tables.rows import BadRow, Row

__all__ = ["BadRow", "Row", "read_rows"]
