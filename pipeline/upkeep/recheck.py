"""`recheck`: ask Flickr which stored photos have gone or changed their licence."""

import logging
import random
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from aspects_db.db.downloads import (
    Problem,
    StoredImage,
    forget_images,
    load_outcomes,
    save_outcomes,
)
from aspects_db.db.photos import Photo, forget_failures, least_recently_seen, note_seen
from aspects_db.db.takedowns import load_taken_down
from aspects_db.errors import AspectsDbError
from aspects_db.pipeline.release import storing
from aspects_db.pipeline.release.format import read_manifest
from aspects_db.pipeline.rules.licenses import flickr_license, read_license
from aspects_db.pipeline.sources.flickr.client import Client, Garbled, KeyRefused, Refusal, Reply
from aspects_db.pipeline.sources.flickr.records import SOURCE, read_number
from aspects_db.progress import Progress, silent
from aspects_db.workspace import Workspace

Answer = tuple[bool, int | None]  # whether the photo is public, and its licence

_log = logging.getLogger(__name__)
_NOT_PUBLIC = {1, 2}  # "not found", which private photos get too; and "Photo is private"
_OTHERS_ASKED, _OTHERS_TO_DRAW_FROM = 5, 1000


@dataclass
class Recheck:
    checked: int = 0
    unchecked: int = 0  # left for a later run
    gone: list[str] = field(default_factory=list)
    relicensed: dict[str, tuple[str | None, str]] = field(default_factory=dict)  # from, to
    releases: dict[str, list[str]] = field(default_factory=dict)  # the ids above that each holds
    unanswered: dict[str, str] = field(default_factory=dict)  # what Flickr gave instead

    def lines(self) -> list[str]:
        lines = [
            f"Checked {self.checked:,} photos: {len(self.gone):,} deleted or private, "
            f"{len(self.relicensed):,} relicensed. Left for a later run: {self.unchecked:,}."
        ]
        lines += [f"  {photo}: deleted or private" for photo in self.gone]
        lines += [
            f"  {photo}: {_license_name(old)}, now {_license_name(new)}"
            for photo, (old, new) in self.relicensed.items()
        ]
        lines += [
            f"  {photo}: not checked, since Flickr gave {failure}. It is asked again in its turn."
            for photo, failure in self.unanswered.items()
        ]
        lines += [f"Release {name} holds {', '.join(ids)}." for name, ids in self.releases.items()]
        if self.releases:
            lines.append(
                "The next build goes by these changes. Only `aspects-db takedown --photo ID` "
                "changes a release that exists."
            )
        return lines


def _license_name(text: str | None) -> str:
    return read_license(text).name or "an unknown licence"


def recheck(
    workspace: Workspace,
    *,
    limit: int | None = None,
    released: bool = False,
    progress: Progress = silent,
) -> Recheck:
    """Check the photos that were vouched for longest ago: by default, an hour's calls' worth."""
    limit = limit or workspace.spec.crawl.calls_per_hour
    with workspace.database.read() as connection:
        taken = load_taken_down(connection)
        oldest, total = least_recently_seen(
            connection, SOURCE, max(limit, _OTHERS_TO_DRAW_FROM), taken, released=released
        )
    due = dict(islice(oldest.items(), limit))
    report = Recheck(unchecked=total)
    try:
        with Client(workspace) as client:
            for done, (row, photo) in enumerate(due.items(), 1):
                try:
                    answer = _ask(client, photo)
                except AspectsDbError as error:
                    others = [other for other in oldest.values() if other is not photo]
                    if isinstance(error, KeyRefused) or not _answers_for_any(workspace, others):
                        raise
                    _set_aside(workspace, row, photo, error, report)
                else:
                    _record(workspace, row, photo, answer, report)
                report.unchecked -= 1
                progress("Rechecking photos", done, len(due))
    except AspectsDbError:
        if report.gone or report.relicensed:  # the next run starts after these, and would not say
            _log.warning("\n".join(_with_releases(workspace, report).lines()))
        raise
    return _with_releases(workspace, report)


def _with_releases(workspace: Workspace, report: Recheck) -> Recheck:
    if changed := {*report.gone, *report.relicensed}:
        for path in storing.folders(workspace):
            manifest = read_manifest(path)
            if held := changed.intersection(manifest["photo_id"][manifest["source"] == SOURCE]):
                report.releases[path.name] = sorted(held)
    return report


def _ask(client: Client, photo: Photo) -> Answer:
    try:
        return client.call("flickr.photos.getInfo", _read, photo_id=photo.photo_id)
    except Refusal as refusal:
        if refusal.code not in _NOT_PUBLIC:
            raise
        return False, None


def _answers_for_any(workspace: Workspace, photos: list[Photo]) -> bool:
    """Tells one photo's failure from an outage. No fixed few could: they might all be failing."""
    with Client(workspace, attempts=1) as client:
        for photo in random.sample(photos, min(len(photos), _OTHERS_ASKED)):
            with suppress(AspectsDbError):
                _ask(client, photo)
                return True
    return False


def _set_aside(
    workspace: Workspace, row: int, photo: Photo, error: AspectsDbError, report: Recheck
) -> None:
    """To the back of the queue and otherwise unchanged, since an error is no sign of removal."""
    report.unanswered[photo.photo_id] = (
        f"error {error.code} ({error.message})" if isinstance(error, Refusal) else "no answer"
    )
    with workspace.database.write() as connection:
        note_seen(connection, row, photo.license)


def _record(workspace: Workspace, row: int, photo: Photo, answer: Answer, report: Recheck) -> None:
    public, license_id = answer
    report.checked += 1
    license = flickr_license(license_id)
    if license and read_license(license) != read_license(photo.license):
        report.relicensed[photo.photo_id] = photo.license, license
    with workspace.database.write() as connection:
        note_seen(connection, row, license or photo.license)
        if public:
            forget_failures(connection, [photo.key], Problem.GONE)  # it may be back
            return
        report.gone.append(photo.photo_id)
        before = load_outcomes(connection, [row]).get(row)
        save_outcomes(connection, {row: Problem.GONE})
        if isinstance(before, StoredImage):
            for sha256 in forget_images(connection, [before.sha256]):
                workspace.images.delete(sha256)


def _read(reply: Reply) -> Answer:
    match reply:
        case {"photo": {"visibility": {"ispublic": 0 | "0"}}}:
            return False, None
        case {"photo": dict(photo)}:
            return True, read_number(photo.get("license"))
    raise Garbled("its reply held no photo")
