"""Merging an import's photos into the database, in batches that are safe to repeat."""

import logging
from collections.abc import Iterator, Set
from dataclasses import replace

from sqlalchemy import Connection

from aspects_db.db.database import Database
from aspects_db.db.downloads import Outcome, Problem, load_outcomes
from aspects_db.db.photos import (
    Photo,
    PhotoKey,
    find_photos,
    find_rows,
    forget_failures,
    save_photos,
)
from aspects_db.db.takedowns import load_taken_down
from aspects_db.pipeline.sources import merging, yfcc
from aspects_db.pipeline.sources.import_report import Examples, ImportReport
from aspects_db.pipeline.sources.spool import Numbered, Spool
from aspects_db.pipeline.sources.values import BadValue
from aspects_db.pipeline.tables import BadRow
from aspects_db.pipeline.tables.rows import quoted
from aspects_db.progress import Progress
from aspects_db.wording import counted

MAX_TAGS = 2000

log = logging.getLogger(__name__)


def save_spooled(
    database: Database, spool: Spool, pair_tags: Set[str], report: ImportReport, progress: Progress
) -> None:
    saver, done = _Saver(pair_tags, report), 0
    for batch in spool.batches():
        with database.write() as connection:
            saver.save(connection, batch)
        done += len(batch)
        progress("Saving photos", done, spool.size)
    if saver.disputed.count:
        log.warning(
            "The same id came with other details in %s. Kept: the stricter licence, the earlier "
            "date, and the text that sorts first. Such as:%s",
            counted(saver.disputed.count, "row"),
            saver.disputed,
        )


class _Saver:
    def __init__(self, pair_tags: Set[str], report: ImportReport) -> None:
        self._pair_tags, self._report = pair_tags, report
        self._last_counted: PhotoKey | None = None  # one id's rows can span two batches
        self.disputed = Examples()

    def save(self, connection: Connection, batch: list[Numbered]) -> None:
        stored = find_photos(connection, {row.key for _, row in batch})
        outcomes = _outcomes_of_moved(connection, batch, stored)
        merged = dict(self._merge(batch, stored, outcomes))
        changed = {key: photo for key, photo in merged.items() if photo != stored.get(key)}
        save_photos(connection, changed.values())
        # Each of these files has just been seen, so one that was missed before is back.
        back = [key for key, photo in merged.items() if photo.file and key in stored]
        forget_failures(connection, back, Problem.GONE)
        taken = load_taken_down(connection)
        for key, photo in merged.items():
            if key == self._last_counted:
                continue
            self._last_counted = key
            if taken.covers(*photo.key, photo.owner):
                self._report.taken_down += 1
                continue
            self._report.new += key not in stored
            self._report.updated += key in stored and key in changed
            self._report.unchanged += key not in changed

    def _merge(
        self, batch: list[Numbered], stored: dict[PhotoKey, Photo], outcomes: dict[Photo, Outcome]
    ) -> Iterator[tuple[PhotoKey, Photo]]:
        latest = dict(stored)
        for line, row in batch:
            key = row.key
            known, first = latest.get(key), stored.get(key)
            try:
                if len(row.tags) + (len(known.tags) if known else 0) > MAX_TAGS:
                    _check_tag_count(row, known)
                if known and known != row:
                    unmoved = first and merging.place(first) == merging.place(known)
                    outcome = outcomes.get(first) if first and unmoved else None
                    if row.source == yfcc.SOURCE and first:
                        row = _join_flickr(known, row, outcome)
                    else:
                        row = self._join(line, known, row, outcome)
            except BadValue as fault:
                self._report.refuse(BadRow(line, str(fault)))
                if self._pair_tags.isdisjoint(row.tags):  # it was counted as good when it was read
                    self._report.without_pair.count -= 1
                else:
                    self._report.rows_with_pair -= 1
            else:
                latest[key] = row
                yield key, row

    def _join(self, line: int, known: Photo, row: Photo, outcome: Outcome | None) -> Photo:
        if row.source != yfcc.SOURCE and not merging.same_picture(known, row, outcome):
            raise BadValue(
                f"the id {quoted(row.photo_id)} already names another picture, "
                f"{quoted(known.file or known.image_url or '')}. Give this one an id of its own, "
                "or give the whole table its own ids with --source NAME"
            )
        if details := merging.disagreements(known, row):
            self.disputed.add(line, f"id {row.photo_id}: {', '.join(details)}")
        return merging.merge(known, row)


def _check_tag_count(row: Photo, known: Photo | None) -> None:
    had = known.tags if known else frozenset()
    if len(had) + len(row.tags - had) > max(MAX_TAGS, len(had)):
        raise BadValue(f"its photo would pass the limit of {MAX_TAGS:,} tags")


def _join_flickr(known: Photo, row: Photo, outcome: Outcome | None) -> Photo:
    """A Flickr id is always one picture, and what a crawl stored is fresher than any file."""
    photo = merging.complete(known, row)
    if row.image_url and (
        merging.is_dead(outcome) or yfcc.are_twins(known.image_url or "", row.image_url)
    ):
        return replace(photo, image_url=row.image_url)
    return photo


def _outcomes_of_moved(
    connection: Connection, batch: list[Numbered], stored: dict[PhotoKey, Photo]
) -> dict[Photo, Outcome]:
    moved = {
        row.key
        for _, row in batch
        if (known := stored.get(row.key)) and merging.place(known) != merging.place(row)
    }
    rows = find_rows(connection, moved)
    outcomes = load_outcomes(connection, list(rows.values()))
    return {stored[key]: outcomes[row] for key, row in rows.items() if row in outcomes}
