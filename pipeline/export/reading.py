"""Opening a `urls` export, which may have come from anyone."""

import hashlib
import json
from pathlib import Path

from aspects_db.errors import BadInput
from aspects_db.pipeline.export.files import (
    CHECKSUMS_FILE,
    FORMAT_VERSION,
    MARKER_FILE,
    RELEASE_FOLDER,
    Marker,
)
from aspects_db.pipeline.release.format import MANIFEST_FILE, RECORD_FILE, ReleaseFolder, image_file
from aspects_db.pipeline.release.integrity import read_sound_release


def read_urls_export(folder: Path) -> ReleaseFolder:
    """The release that it describes, whose images are still to be fetched."""
    if (format := _read_marker(folder).format) != "urls":
        raise BadInput(f"{folder} is a {format} export, which has its images. Give a urls export.")
    release = read_sound_release(folder / RELEASE_FOLDER)
    sums = _read(folder, CHECKSUMS_FILE).decode(errors="replace").splitlines()
    for name in (f"{RELEASE_FOLDER}/{RECORD_FILE}", f"{RELEASE_FOLDER}/{MANIFEST_FILE}"):
        if f"{hashlib.sha256(_read(folder, name)).hexdigest()}  {name}" not in sums:
            raise BadInput(
                f"{folder / name} is damaged: it does not match its checksum in {CHECKSUMS_FILE}. "
                "Get the export again."
            )
    manifest = release.manifest
    if len(odd := manifest["file"][manifest["file"] != manifest["sha256"].map(image_file)]):
        raise BadInput(
            f"{release.path / MANIFEST_FILE} is refused: the file {odd.iloc[0]!r} is not named "
            "after its checksum."
        )
    return release


def read_precision(folder: Path) -> str | None:
    measured = _read_marker(folder).precision
    return measured.text if measured else None


def _read_marker(folder: Path) -> Marker:
    if (folder / RECORD_FILE).exists():
        raise BadInput(f"{folder} is a release. Give the folder that `export --format urls` wrote.")
    try:
        content = json.loads(_read(folder, MARKER_FILE))
        if (version := content["format_version"]) > FORMAT_VERSION:
            raise BadInput(
                f"{folder / MARKER_FILE} has format {version}, from a newer aspects-db. Upgrade."
            )
        return Marker.model_validate(content)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise BadInput(f"{folder / MARKER_FILE} is damaged. Get the export again.") from None


def _read(folder: Path, name: str) -> bytes:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Give the one that `export --format urls` wrote.")
    if not (folder / name).is_file():
        raise BadInput(f"{folder} is not a complete export: it has no {name}.")
    return (folder / name).read_bytes()
