"""The export stage."""

import hashlib
import logging
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from aspects_db.errors import AspectsDbError, BadInput
from aspects_db.parallel import count_cores
from aspects_db.pipeline.export.bucket import BucketDestination
from aspects_db.pipeline.export.croissant import croissant
from aspects_db.pipeline.export.destination import Destination
from aspects_db.pipeline.export.documents import make_documents
from aspects_db.pipeline.export.files import (
    CROISSANT_FILE,
    MARKER_FILE,
    Marker,
    Output,
    is_export_file,
)
from aspects_db.pipeline.export.layouts import Job, Layout
from aspects_db.pipeline.export.measured import Measured, measured_precision, workspaces_of
from aspects_db.pipeline.export.shareable import Shareable, open_shareable
from aspects_db.pipeline.export.withdrawing import read_marker
from aspects_db.pipeline.release.card.making import LOOPBACK
from aspects_db.pipeline.release.format import RECORD_FILE, licenses_of
from aspects_db.pipeline.rules.licenses import describe_unshareable
from aspects_db.progress import Progress, silent
from aspects_db.settings import without_secrets
from aspects_db.spec.model import ExportFormat
from aspects_db.version import __version__
from aspects_db.workspace.places import note_place

_log = logging.getLogger(__name__)
_MOST_THREADS = 4  # more only queue for Python's lock, and each holds a batch of images


@dataclass(frozen=True)
class Exported:
    path: Path | str
    images: int
    precision: Measured | None = None


def export_release(
    release: Path,
    out: Path | str,
    format: ExportFormat,
    *,
    overwrite: bool = False,
    ignore_licenses: bool = False,
    progress: Progress = silent,
    workspace: Path | None = None,
) -> Exported:
    """`out` is a folder or a URL. `overwrite` replaces an earlier export, and nothing else.

    `workspace`, and any that the release lies in, remember the export for a takedown to name.
    The card's precision comes from their answers.
    """
    if format not in get_args(ExportFormat):
        raise BadInput(f"{format!r} is not a format. Use {', '.join(get_args(ExportFormat))}.")
    shareable = open_shareable(release)
    if format == "urls":
        _warn_of_addresses(shareable)
    else:
        _check_licenses(shareable, ignore_licenses)
    if isinstance(out, Path) and out.resolve().is_relative_to(release.resolve()):
        raise BadInput(f"{out} is inside the release, which must not change. Name another folder.")
    destination = _open(out)
    _check_free(destination, out, overwrite)
    if isinstance(out, Path) and release.resolve().is_relative_to(out.resolve()):
        raise BadInput(f"{out} holds the release itself, which would be lost. Name another folder.")
    record, manifest = shareable.record, shareable.manifest
    marker = Marker(
        format=format,
        made_by=f"aspects-db {__version__}",
        release=record.name,
        revision=record.revision,
        record_sha256=_identity(release),
        images=len(manifest),
        ignore_licenses=ignore_licenses and format != "urls",
        precision=measured_precision(release, workspace),
    )
    _tell_workspaces(workspaces_of(release, workspace), out, record.name)

    def report(label: str, done: int, total: int | None) -> None:
        progress(label, done, total)
        _check_unrevised(release, marker.record_sha256)

    with destination.writing(is_export_file, MARKER_FILE):
        output = Output(destination)
        _run(list(getattr(Layout(shareable, output), format)()), len(manifest), report)
        if format != "urls":
            shareable.warn_of_metadata()
        precision = marker.precision.text if marker.precision else None
        for name, data in make_documents(shareable, format, ignore_licenses, precision).items():
            output.write(name, data)
        metadata = croissant(
            record, manifest, format, output.checksums, precision, shareable.unstored_columns()
        )
        output.write(CROISSANT_FILE, metadata)
        _check_unrevised(release, marker.record_sha256)
        output.finish(marker)
        if isinstance(out, Path):
            _check_free(destination, out, overwrite)  # it may have been taken meanwhile
    return Exported(out, len(manifest), marker.precision)


def is_exported(release: Path, out: Path | str, format: ExportFormat) -> bool:
    """Whether `out` is a finished export of this very release, revision and precision."""
    marker = read_marker(_open(out))
    if not marker or (marker.format, marker.record_sha256) != (format, _identity(release)):
        return False
    return marker.precision == measured_precision(release)


def _open(out: Path | str) -> Destination | BucketDestination:
    return Destination(out) if isinstance(out, Path) else BucketDestination(out)


def _identity(release: Path) -> str:
    return hashlib.sha256((release / RECORD_FILE).read_bytes()).hexdigest()


def _check_unrevised(release: Path, identity: str) -> None:
    """A takedown cannot reach the images that an export has already read."""
    with suppress(FileNotFoundError):
        if _identity(release) == identity:
            return
    raise AspectsDbError(f"{release} was revised or removed during the export. Export it again.")


def _tell_workspaces(roots: Iterable[Path], out: Path | str, release: str) -> None:
    place = out.resolve() if isinstance(out, Path) else out
    for root in roots:
        if isinstance(place, str) or not place.is_relative_to(root):
            note_place(root, place, release)


def _check_free(
    destination: Destination | BucketDestination, out: Path | str, overwrite: bool
) -> None:
    out = without_secrets(out) if isinstance(out, str) else out
    entries, marker = destination.entries(), read_marker(destination)
    if entries and not marker:
        raise BadInput(
            f"{out} is not empty (it has {entries[0]}) and is not an export, so it is never "
            "overwritten. Name a new or empty folder."
        )
    if marker and not marker.images and not overwrite:
        raise BadInput(
            f"{out} has your files from beside an export that a takedown removed. Name another "
            "folder, or use --overwrite, which keeps all but those of an export's own names."
        )
    if marker and not overwrite:
        raise BadInput(
            f"{out} already holds an export ({marker.format}, of {marker.release} revision "
            f"{marker.revision}). Name another folder, or replace it with --overwrite."
        )


def _check_licenses(shareable: Shareable, ignore: bool) -> None:
    licenses = licenses_of(shareable.manifest)
    if not (unshareable := describe_unshareable(licenses)):
        return
    lead = f"{shareable.path} has {len(shareable.manifest):,} photos, including {unshareable}."
    if not ignore:
        lines = [
            f"{lead} Their pixels may not be passed on, so nothing was exported.",
            "To share labels and addresses only, use --format urls.",
            "To leave out those with all rights reserved, take 0 out of crawl.licenses and build."
            * any(one.known and not one.shareable for one in licenses),
            "If you know their licences, import them again with a license column and build. "
            "To leave them out, set filters.exclude_unknown_licenses = true."
            * any(not one.known for one in licenses),
            "If you hold the rights, or the export is for you alone, add --ignore-licenses.",
        ]
        raise BadInput("\n  ".join(filter(None, lines)))
    _log.warning("%s Exporting them as asked. The card says so.", lead)


def _warn_of_addresses(shareable: Shareable) -> None:
    urls = shareable.manifest["image_url"]
    faults = {
        "have no address, as they were imported from files": urls.isna().sum(),
        "have an address that works only on this machine": urls.str.match(LOOPBACK).sum(),
    }
    for fault, count in faults.items():
        if count:
            _log.warning(f"{count:,} of {len(urls):,} images {fault}. Others cannot download them.")


def _run(jobs: Sequence[Job], total: int, progress: Progress) -> None:
    """Reading, hashing and writing all let go of Python's lock, so threads use the cores."""
    done, stop = [0] * len(jobs), threading.Event()

    def work(number: int) -> None:
        with closing(jobs[number]()) as steps:
            for images in steps:
                done[number] += images
                if stop.is_set():
                    return

    threads = ThreadPoolExecutor(min(count_cores(), _MOST_THREADS))
    try:
        running = {threads.submit(work, number) for number in range(len(jobs))}
        while running:
            finished, running = wait(running, 0.2, FIRST_EXCEPTION)
            progress("Exporting", sum(done), total)
            for job in finished:
                job.result()
    finally:
        stop.set()
        threads.shutdown(cancel_futures=True)
