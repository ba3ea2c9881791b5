"""Judging one file by what it holds, wherever it lies. Its name tells only whose it is."""

import hashlib
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import pyarrow
import pyarrow.parquet

from aspects_db.pipeline.export.files import SHARD
from aspects_db.pipeline.upkeep.takedown.pictures import Pictures

IMAGE = re.compile(r"([0-9a-f]{64})\.jpg")
_PART = re.compile(r"\.[0-9a-f]{32}\.part")
_NUMBERED = re.compile(r"\d+\.jpg")
_TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, pyarrow.ArrowException, zlib.error, EOFError)


def is_ours(file: Path) -> bool:
    """Whether we write files of such a name, with a photo's pixels in them."""
    if IMAGE.fullmatch(file.name) or _PART.fullmatch(file.name) or SHARD.fullmatch(file.name):
        return True
    folder = file.parent
    return bool(_NUMBERED.fullmatch(file.name)) and (
        folder.name == ".rehydrating"
        or (folder.name == "examples" and folder.with_name("methods.png").exists())  # annotate's
    )


def holds(file: Path, pictures: Pictures) -> bool:
    if named := IMAGE.fullmatch(file.name):
        return pictures.include(named[1], file.read_bytes)
    if not file.is_file():  # a pipe, a socket or a broken link
        return False
    if file.name.lower().endswith((*_TARS, ".zip", ".parquet")):
        return _packs(file, pictures)
    if is_ours(file):
        with file.open("rb") as opened:
            start = opened.read(2)
            # A write that was killed leaves the top of a picture, which no hash would know.
            return start == b"\xff\xd8" and pictures.show_in(
                start + opened.read(), if_unreadable=True
            )
    if file.stat().st_size not in pictures.sizes:
        return False
    return hashlib.sha256(file.read_bytes()).hexdigest() in pictures.checksums


def _packs(file: Path, pictures: Pictures) -> bool:
    """Our shards, and archives of our folders, have each image's checksum beside it."""
    try:
        if file.suffix.lower() == ".parquet":
            with pyarrow.parquet.ParquetFile(file) as table:
                if not {"image", "sha256"} <= set(table.schema_arrow.names):
                    return False
                return not pictures.checksums.isdisjoint(table.read(["sha256"])[0].to_pylist())
        if file.suffix.lower() == ".zip":
            with zipfile.ZipFile(file) as archive:
                return _any_named(archive.namelist(), pictures)
        with tarfile.open(file) as members:
            return _any_named((member.name for member in members), pictures)
    except _DAMAGE:
        return is_ours(file) and pictures.checksums != set()  # a shard that was cut short


def _any_named(names: Iterable[str], pictures: Pictures) -> bool:
    found = (IMAGE.fullmatch(name.rpartition("/")[2]) for name in names)
    return any(named and named[1] in pictures.checksums for named in found)
