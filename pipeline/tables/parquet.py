"""Parquet files. A row's line is its number, from 1."""

from collections.abc import Iterator

from pyarrow import ArrowException, parquet, types

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import Wanted
from aspects_db.pipeline.tables.rows import Row, as_text, quoted
from aspects_db.progress import Progress


def read_parquet(wanted: Wanted, progress: Progress) -> Iterator[Row]:
    try:
        with parquet.ParquetFile(wanted.path, pre_buffer=False) as file:
            header = file.schema_arrow.names
            columns = {name: header[at] for name, at in wanted.locate(header).items()}
            for heading in columns.values():
                kind = file.schema_arrow.field(heading).type
                if types.is_nested(getattr(kind, "value_type", kind)) or types.is_map(kind):
                    raise BadInput(
                        f"{wanted.path}: the column {quoted(heading)} holds {kind}. "
                        "Make it text, or a list of text."
                    )
            line = 0
            for batch in file.iter_batches(5000, columns=sorted(set(columns.values()))):
                lists = [batch[heading].to_pylist() for heading in columns.values()]
                for values in zip(*lists, strict=True):
                    line += 1
                    if any(texts := [as_text(value) for value in values]):
                        yield Row(line, dict(zip(columns, texts, strict=True)))
                progress(f"Reading {wanted.path.name} (rows)", line, file.metadata.num_rows)
    except (ArrowException, OSError, ValueError, OverflowError) as error:
        raise BadInput(
            f"{wanted.path} is damaged or cut short ({error}). Download or write it again."
        ) from None
