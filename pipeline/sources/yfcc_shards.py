"""Reading one large YFCC100M file in parts, on a cluster's workers."""

import io
from collections.abc import Iterator, Set
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path

from aspects_db.parallel import run_batches
from aspects_db.pipeline.sources.import_report import ImportReport
from aspects_db.pipeline.sources.spool import Stated
from aspects_db.pipeline.sources.yfcc import photos_among, text_records
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH
from aspects_db.progress import Progress

SHARD_BYTES = 64_000_000
_UNSPLITTABLE = (b"\x1f\x8b", b"BZh", b"SQLite format 3\0")

Shard = tuple[int, int]
"""The first byte of a run of whole lines, and the byte after its last."""


def find_shards(path: Path) -> list[Shard]:
    """Empty for a file that can only be read from its start."""
    if not path.is_file():
        return []
    size, cuts = path.stat().st_size, [0]
    with path.open("rb") as file:
        if file.read(16).startswith(_UNSPLITTABLE):
            return []
        while cuts[-1] + SHARD_BYTES < size:
            file.seek(cuts[-1] + SHARD_BYTES)
            if not file.readline(MAX_ROW_LENGTH).endswith(b"\n") and file.tell() < size:
                return []
            cuts.append(file.tell())
    return list(pairwise([*cuts, size]))


def read_shards(
    path: Path,
    shards: list[Shard],
    pair_tags: Set[str],
    report: ImportReport,
    progress: Progress,
    *,
    mirror: bool,
) -> Iterator[Stated]:
    """As `read_yfcc`. A shard's line numbers are known only once those before it have ended."""
    early: dict[int, tuple[list[Stated], ImportReport, int]] = {}
    done = lines = 0
    work = partial(_read_shard, path.resolve(), pair_tags, mirror)
    with closing(run_batches(work, shards)) as results:
        for number, result in results:
            early[number] = result
            while done in early:
                photos, part, length = early.pop(done)
                yield from (row._replace(line=lines + row.line) for row in photos)
                report.add(part, lines)
                done, lines = done + 1, lines + length
                progress(f"Reading {path.name} (parts)", done, len(shards))


def _read_shard(
    path: Path, pair_tags: Set[str], mirror: bool, shard: Shard
) -> tuple[list[Stated], ImportReport, int]:
    with path.open("rb") as file:
        file.seek(shard[0])
        data = file.read(shard[1] - shard[0])
    report, records = ImportReport(), text_records(io.BufferedReader(io.BytesIO(data)))
    return list(photos_among(records, pair_tags, report, mirror)), report, data.count(b"\n")
