"""Parquet files. A row's line is its number, from 1.

Parquet stores a repeated value once, so values are measured before they are written out.
"""

import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import ArrowException, compute, parquet, types

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import Wanted
from aspects_db.pipeline.tables.remote import File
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
_IMAGE_BATCH_BYTES = 1 << 28
_ITEM_BYTES = 16  # in memory, for each item of a list


def read_parquet(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    with explained(wanted.path):
        metadata = _metadata(wanted.path)
        columns = locate(metadata.schema.to_arrow_schema(), wanted)
        batches = _batches(wanted.path, set(columns.values()))
        yield from rows_of(batches, columns, wanted, progress, metadata.num_rows)


def locate(schema: pyarrow.Schema, wanted: Wanted) -> dict[str, str]:
    """The heading of each wanted column that is there."""
    names = schema.names
    header = names if wanted.has_header else wanted.positions(len(names))
    columns = {name: names[at] for name, at in wanted.locate(header).items()}
    _check_flat(wanted.path, schema, columns.values())
    return columns


def rows_of(
    batches: Iterable[pyarrow.RecordBatch],
    columns: dict[str, str],
    wanted: Wanted,
    progress: Progress,
    total: int | None = None,
) -> Iterator[Row | BadRow]:
    line = 0
    for batch in batches:
        cells = [_cells(batch[one], wanted.between(name)) for name, one in columns.items()]
        for texts in zip(*cells, strict=True):
            line += 1
            if sum(map(len, texts)) > MAX_ROW_LENGTH:
                yield BadRow(line, TOO_LONG)
            elif any(texts):
                yield Row(line, dict(zip(columns, texts, strict=True)))
        progress(f"Reading {wanted.path.name} (rows)", line, total)


def image_columns(path: File) -> dict[str, int]:
    """The columns that could hold files' bytes, plain or as Hugging Face's, with their indices."""
    with explained(path):
        schema = _metadata(path).schema.to_arrow_schema()

    def holds_bytes(kind: pyarrow.DataType) -> bool:
        if types.is_struct(kind):
            return "bytes" in (names := {one.name for one in kind}) and names <= {"bytes", "path"}
        return bool(types.is_binary(kind) or types.is_large_binary(kind))

    return {field.name: at for at, field in enumerate(schema) if holds_bytes(field.type)}


def read_images(path: File, column: int, first: Callable[[], int]) -> Generator[tuple[int, Any]]:
    """Each line's bytes, or else its path or None. Row groups before line `first` are skipped."""
    with explained(path), _open(path) as file:
        reader = _reader(file)
        name, unpacked, line = reader.schema_arrow.names[column], Unpacked(path), 0
        for number in range(reader.num_row_groups):
            group = reader.metadata.row_group(number)
            if line + group.num_rows < first():
                line += group.num_rows
                continue
            unpacked.add(group.total_byte_size)
            # Any one value may be as large as the group, and be repeated in each row.
            size = min(_IMAGE_BATCH_BYTES // (group.total_byte_size + 1) + 1, 100)
            for batch in reader.iter_batches(size, [number], [name], use_threads=False):
                values = batch[0]
                is_plain = not types.is_struct(values.type)
                names = ["bytes"] if is_plain else [one.name for one in values.type]
                parts = dict(zip(names, [values] if is_plain else values.flatten(), strict=True))
                paths = parts["path"].to_pylist() if "path" in parts else [None] * len(values)
                for data, its_path in zip(parts["bytes"], paths, strict=True):
                    line += 1
                    unpacked.add(len(image := data.as_buffer() if data.is_valid else b""))
                    yield line, image or (its_path and str(its_path))


@contextmanager
def explained(path: File) -> Iterator[None]:
    try:
        yield
    except (ArrowException, OSError, ValueError, OverflowError, IndexError) as error:
        if isinstance(error, OSError) and error.errno:
            raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
        raise BadInput(
            f"{path} is damaged or cut short ({error}). Download or write it again."
        ) from None


def _open(path: File) -> Any:
    return pyarrow.OSFile(os.fsencode(path)) if isinstance(path, Path) else path.open("rb", 1 << 20)


def _metadata(path: File) -> parquet.FileMetaData:
    with _open(path) as file:
        return parquet.read_metadata(file)


def check_unpacked_size(path: Path) -> None:
    """Refuse a file that is too large to read whole, for its size on disk."""
    unpacked = Unpacked(path)
    schema = parquet.read_schema(path)
    _check_flat(path, schema, schema.names)
    for batch in _batches(path, schema.names):
        unpacked.add(sum(map(_size, batch.columns)))


def _check_flat(path: File, schema: pyarrow.Schema, headings: Collection[str]) -> None:
    for field in schema:
        item = getattr(field.type, "value_type", field.type)
        if field.name in headings and (types.is_nested(item) or types.is_map(field.type)):
            raise BadInput(
                f"{path}: the column {quoted(field.name)} holds {field.type}. "
                "Make it text, or a list of text."
            )


def _batches(path: File, headings: Collection[str]) -> Iterator[pyarrow.RecordBatch]:
    """Some columns, with a long repeated text still held once."""
    metadata, unpacked = _metadata(path), Unpacked(path)
    leaves = [
        (at, leaf)
        for at, leaf in enumerate(metadata.schema)
        if leaf.path in headings or leaf.path.rsplit(".", 2)[0] in headings
    ]
    with _open(path) as file:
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
                    one = _reader(file, metadata, [leaf.path])
                    if _longest(one, number, leaf.path) * chunk.num_values > unpacked.limit:
                        held_once.append(leaf.path)  # which is slower
            reader = _reader(file, metadata, held_once)
            size = min(_BATCH, unpacked.limit // widest + 1)
            yield from reader.iter_batches(size, [number], sorted(headings))


def _reader(file: Any, metadata: Any = None, held_once: Any = None) -> parquet.ParquetFile:
    """It holds a page at a time, and not a whole row group."""
    return parquet.ParquetFile(
        file, metadata=metadata, read_dictionary=held_once, buffer_size=1 << 16, pre_buffer=False
    )


def _longest(reader: parquet.ParquetFile, group: int, leaf: str) -> int:
    """The longest text in a column's dictionary, all of which comes with its first value."""
    for batch in reader.iter_batches(100, [group], [leaf]):
        column = batch[0].flatten() if types.is_nested(batch[0].type) else batch[0]
        if not types.is_dictionary(column.type):
            break
        if column.null_count < len(column):
            return int(compute.max(compute.binary_length(column.dictionary)).as_py())
    return 0


def _cells(column: pyarrow.Array, between: str = ",") -> Iterator[str]:
    if types.is_dictionary(column.type):
        used = column.indices.unique()
        texts = dict(zip(used.to_pylist(), _cells(column.dictionary.take(used)), strict=True))
        yield from map(texts.__getitem__, column.indices.to_pylist())
    elif types.is_nested(column.type):
        items = _cells(column.flatten())
        for count in column.value_lengths().to_pylist():
            listed = list(islice(items, count or 0))
            fits = sum(map(len, listed)) <= MAX_ROW_LENGTH
            yield between.join(listed) if fits else "," * (MAX_ROW_LENGTH + 1)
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
