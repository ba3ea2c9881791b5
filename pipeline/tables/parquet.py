"""Parquet files. A row's line is its number, from 1.

Parquet stores a repeated value once, so values are measured before they are written out.
"""

from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import pyarrow
from pyarrow import ArrowException, compute, parquet, types

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import Wanted
from aspects_db.pipeline.tables.rows import (
    MAX_ROW_LENGTH,
    TOO_LONG,
    BadRow,
    Row,
    Unpacked,
    as_text,
    quoted,
)
from aspects_db.progress import Progress

_BATCH = 5000
_ITEM_BYTES = 16  # in memory, for each item of a list


def read_parquet(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    try:
        with parquet.ParquetFile(wanted.path) as file:
            schema, total = file.schema_arrow, file.metadata.num_rows
        columns = {name: schema.names[at] for name, at in wanted.locate(schema.names).items()}
        line = 0
        for batch in _batches(wanted.path, set(columns.values())):
            cells = [_cells(batch[heading]) for heading in columns.values()]
            for texts in zip(*cells, strict=True):
                line += 1
                if sum(map(len, texts)) > MAX_ROW_LENGTH:
                    yield BadRow(line, TOO_LONG)
                elif any(texts):
                    yield Row(line, dict(zip(columns, texts, strict=True)))
            progress(f"Reading {wanted.path.name} (rows)", line, total)
    except (ArrowException, OSError, ValueError, OverflowError) as error:
        raise BadInput(
            f"{wanted.path} is damaged or cut short ({error}). Download or write it again."
        ) from None


def check_unpacked_size(path: Path) -> None:
    """Refuse a file that is too large to read whole, for its size on disk."""
    unpacked = Unpacked(path)
    for batch in _batches(path, parquet.read_schema(path).names):
        unpacked.add(sum(map(_size, batch.columns)))


def _batches(path: Path, headings: Collection[str]) -> Iterator[pyarrow.RecordBatch]:
    """Some columns, with a long repeated text still held once."""
    metadata, unpacked = parquet.read_metadata(path), Unpacked(path)
    for field in metadata.schema.to_arrow_schema():
        item = getattr(field.type, "value_type", field.type)
        if field.name in headings and (types.is_nested(item) or types.is_map(field.type)):
            raise BadInput(
                f"{path}: the column {quoted(field.name)} holds {field.type}. "
                "Make it text, or a list of text."
            )
    leaves = [
        (at, leaf)
        for at, leaf in enumerate(metadata.schema)
        if leaf.path in headings or leaf.path.rsplit(".", 2)[0] in headings
    ]
    with path.open("rb") as file:
        for number in range(metadata.num_row_groups):
            group, held_once, widest = metadata.row_group(number), [], 1
            for at, leaf in leaves:
                chunk = group.column(at)
                items = max(chunk.num_values - group.num_rows, 0)
                unpacked.add(chunk.total_uncompressed_size + items * (_ITEM_BYTES + leaf.length))
                widest += leaf.length
                if "DELTA_BYTE_ARRAY" in chunk.encodings:  # each value may repeat all of the last
                    widest += chunk.total_uncompressed_size
                elif chunk.has_dictionary_page:
                    one = parquet.ParquetFile(file, metadata=metadata, read_dictionary=[leaf.path])
                    if _longest(one, number, leaf.path) * chunk.num_values > unpacked.limit:
                        held_once.append(leaf.path)  # which is slower
            reader = parquet.ParquetFile(file, metadata=metadata, read_dictionary=held_once)
            size = min(_BATCH, unpacked.limit // widest + 1)
            yield from reader.iter_batches(size, [number], sorted(headings))


def _longest(reader: parquet.ParquetFile, group: int, leaf: str) -> int:
    """The longest text in a column's dictionary, all of which comes with its first value."""
    for batch in reader.iter_batches(100, [group], [leaf]):
        column = batch[0].flatten() if types.is_nested(batch[0].type) else batch[0]
        if not types.is_dictionary(column.type):
            break
        if column.null_count < len(column):
            return int(compute.max(compute.binary_length(column.dictionary)).as_py())
    return 0


def _cells(column: pyarrow.Array) -> Iterator[str]:
    if types.is_dictionary(column.type):
        used = column.indices.unique()
        texts = dict(zip(used.to_pylist(), _cells(column.dictionary.take(used)), strict=True))
        yield from map(texts.__getitem__, column.indices.to_pylist())
    elif types.is_nested(column.type):
        items = _cells(column.flatten())
        for count in column.value_lengths().to_pylist():
            listed = list(islice(items, count or 0))
            fits = sum(map(len, listed)) <= MAX_ROW_LENGTH
            yield ",".join(listed) if fits else "," * (MAX_ROW_LENGTH + 1)
    else:
        yield from map(as_text, column.to_pylist())


def _size(column: pyarrow.Array) -> int:
    """The bytes that it would take with every value written out."""
    if types.is_nested(column.type):
        return _ITEM_BYTES * len(column) + _size(column.flatten())
    if types.is_dictionary(column.type):
        lengths = compute.binary_length(column.dictionary).take(column.indices)
        return len(column) + int(lengths.sum(min_count=0).as_py())
    return int(column.nbytes) + len(column)
