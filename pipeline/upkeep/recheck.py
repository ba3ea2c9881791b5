"""`recheck`: ask Flickr which stored photos have gone or changed their licence."""

from dataclasses import dataclass, field

from aspects_db.db.downloads import (
    Problem,
    StoredImage,
    forget_images,
    load_outcomes,
    save_outcomes,
)
from aspects_db.db.photos import Photo, forget_failures, least_recently_seen, note_seen
from aspects_db.db.takedowns import load_taken_down
from aspects_db.pipeline.release import storing
from aspects_db.pipeline.release.format import read_manifest
from aspects_db.pipeline.rules.licenses import flickr_license, read_license
from aspects_db.pipeline.sources.flickr.client import Client, Garbled, Refusal, Reply
from aspects_db.pipeline.sources.flickr.records import SOURCE, read_number
from aspects_db.progress import Progress, silent
from aspects_db.workspace import Workspace

_NOT_FOUND = 1  # Flickr answers so for deleted and private photos alike


@dataclass
class Recheck:
    checked: int = 0
    unchecked: int = 0  # left for a later run
    gone: list[str] = field(default_factory=list)
    relicensed: dict[str, tuple[str | None, str]] = field(default_factory=dict)  # from, to
    releases: dict[str, list[str]] = field(default_factory=dict)  # the ids above that each holds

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
    with workspace.database.read() as connection:
        limit = limit or workspace.spec.crawl.calls_per_hour
        taken = load_taken_down(connection)
        due, total = least_recently_seen(connection, SOURCE, limit, taken, released=released)
    report = Recheck(unchecked=total - len(due))
    with Client(workspace) as client:
        for row, photo in due.items():
            _check(workspace, client, row, photo, report)
            report.checked += 1
            progress("Rechecking photos", report.checked, len(due))
    if changed := {*report.gone, *report.relicensed}:
        for path in storing.folders(workspace):
            manifest = read_manifest(path)
            if held := changed.intersection(manifest["photo_id"][manifest["source"] == SOURCE]):
                report.releases[path.name] = sorted(held)
    return report


def _check(workspace: Workspace, client: Client, row: int, photo: Photo, report: Recheck) -> None:
    try:
        public, license_id = client.call("flickr.photos.getInfo", _read, photo_id=photo.photo_id)
    except Refusal as refusal:
        if refusal.code != _NOT_FOUND:
            raise
        public, license_id = False, None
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


def _read(reply: Reply) -> tuple[bool, int | None]:
    """Whether the photo is public, and its licence."""
    match reply:
        case {"photo": {"visibility": {"ispublic": 0 | "0"}}}:
            return False, None
        case {"photo": dict(photo)}:
            return True, read_number(photo.get("license"))
    raise Garbled("its reply held no photo")
