"""Filling a release's folder."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from aspects_db.pipeline.release.card import write_card
from aspects_db.pipeline.release.format import CARD_FILE, MANIFEST_FILE, RECORD_FILE, Record
from aspects_db.progress import Progress


def write_release(
    folder: Path,
    record: Record,
    manifest: pd.DataFrame,
    read_image: Callable[[str], bytes],
    progress: Progress,
) -> None:
    """Images are copies, not links, so that editing a release cannot harm the store."""
    files = manifest["file"].tolist()
    for parent in {"images", *(file.rpartition("/")[0] for file in files)}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for done, (file, sha256) in enumerate(zip(files, manifest["sha256"].tolist(), strict=True), 1):
        (folder / file).write_bytes(read_image(sha256))
        progress("Writing the release", done, len(files))
    table = manifest.to_parquet(index=False)
    record = record.model_copy(update={"manifest_sha256": hashlib.sha256(table).hexdigest()})
    (folder / MANIFEST_FILE).write_bytes(table)
    (folder / CARD_FILE).write_text(write_card(record), "utf-8")
    (folder / RECORD_FILE).write_text(record.model_dump_json(indent=1), "utf-8")
