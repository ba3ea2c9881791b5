"""Feather, Arrow streams and ORC. A row's line is its number, from 1."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow
from pyarrow import ipc

from aspects_db.pipeline.tables.header import Wanted
from aspects_db.pipeline.tables.parquet import explained, locate, rows_of
from aspects_db.pipeline.tables.rows import BadRow, Row, Unpacked
from aspects_db.progress import Progress

_BATCH = 1000
_FRAMES = [0xFD2FB528, 0x184D2204]  # how zstd's and LZ4's begin


def read_arrow(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    with explained(wanted.path), wanted.path.open("rb") as file:
        Unpacked(wanted.path).add(_unpacked_size(file))
        file.seek(0)
        if file.peek().startswith(b"ARROW1"):
            reader = ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = reader = ipc.open_stream(file)
        slices = (one[at : at + _BATCH] for one in batches for at in range(0, len(one), _BATCH))
        yield from rows_of(slices, locate(reader.schema, wanted), wanted, progress)


def read_orc(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    from pyarrow import dataset

    with explained(wanted.path), wanted.path.open("rb") as file:
        whole = dataset.OrcFileFormat().make_fragment(pyarrow.PythonFile(file))
        columns = locate(whole.physical_schema, wanted)
        batches = whole.to_batches(columns=sorted({*columns.values()}), batch_size=_BATCH)
        yield from rows_of(batches, columns, wanted, progress)


def _unpacked_size(file: IO[bytes]) -> int:
    """pyarrow unpacks a batch whole, and cannot say its size first.

    Each compressed buffer starts at a multiple of 8, with that size and then its frame.
    """
    size, words = 0, np.zeros(1, "<u8")
    while block := file.read(1 << 22):
        words = np.concatenate([words[-1:], np.frombuffer(block, "<u8", len(block) // 8)])
        sizes = words[:-1][np.isin(words[1:] & 0xFFFFFFFF, _FRAMES)]
        size += int(sizes[sizes < 1 << 40].sum())  # the others are data that look like a frame
    return size
