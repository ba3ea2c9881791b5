"""The import stage: photos from a table, or from YFCC100M.

Nothing is saved until the whole file has been read, so one that proves unreadable changes nothing.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from aspects_db.db.photos import Photo
from aspects_db.errors import BadInput
from aspects_db.parallel import cluster, run_batches
from aspects_db.pipeline.rules.language import PairFinder
from aspects_db.pipeline.rules.licenses import read_license
from aspects_db.pipeline.sources import table, values
from aspects_db.pipeline.sources.import_report import Examples, ImportReport
from aspects_db.pipeline.sources.replacing import replace_spooled
from aspects_db.pipeline.sources.saving import Tally, merge_spooled
from aspects_db.pipeline.sources.spool import Spool, Stated, open_spool
from aspects_db.pipeline.sources.table import Entry, TableLayout
from aspects_db.pipeline.sources.yfcc import read_yfcc
from aspects_db.pipeline.sources.yfcc_shards import find_shards, read_shards
from aspects_db.pipeline.tables import BadRow, encoding_of
from aspects_db.pipeline.tables.rows import quoted
from aspects_db.progress import Progress, silent
from aspects_db.thesaurus.lexicon import Pair
from aspects_db.wording import counted
from aspects_db.workspace import Workspace
from aspects_db.workspace.lexicon import current_lexicon

log = logging.getLogger(__name__)

_HOW_TO_WRITE = {
    "license": "Write Flickr's id, a name such as CC BY 2.0, or its URL. "
    "Such a photo is used, unless filters.exclude_unknown_licenses is true",
    "uploaded": "Write Unix seconds, or a date as 2024-02-01",
    "page_url": "Write an http:// or https:// address",
}


def import_files(
    workspace: Workspace,
    paths: Sequence[Path],
    read: Callable[..., ImportReport],
    progress: Progress,
    *,
    overwrite: bool = False,
) -> Iterator[tuple[Path, ImportReport]]:
    """Import each file with `import_table` or `import_yfcc`. On a cluster, each is a batch.

    Files that `overwrite` stored photos go in order, so that the last has the last word.
    """
    read = partial(read, overwrite=overwrite)
    for path in paths[1:]:
        if not path.exists():  # better known now than after hours on the others
            raise BadInput(f"Cannot read {path}: No such file or directory.")
    if len(paths) == 1 or overwrite or not cluster.get():
        yield from ((path, read(workspace, path, progress=progress)) for path in paths)
        return
    current_lexicon(workspace)  # so that the workers need no WordNet
    reports = run_batches(partial(read, workspace), [path.absolute() for path in paths])
    for done, (number, report) in enumerate(reports, 1):
        progress("Importing files", done, len(paths))
        yield paths[number], report


def import_table(
    workspace: Workspace,
    path: Path,
    *,
    source: str = table.SOURCE,
    layout: TableLayout | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> ImportReport:
    """Keep every photo of a table, with a pair or without."""
    source = source.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", source):
        raise BadInput(f"--source {quoted(source)}: use up to 64 letters, digits, '-' and '_'.")
    layout, pairs = layout or TableLayout(), current_lexicon(workspace).pairs()
    layout = replace(layout, encoding=encoding_of(path, layout.encoding))
    entries = partial(table.read_entries, path, source, progress=progress, partial=overwrite)
    with open_spool() as spool:
        reading = _TableReading(layout, pairs)
        spool.fill(reading.photos(entries(layout)))
        if reading.pairs_if_spaced.count and not reading.has_other_separators:
            log.info("%s: its tags are separated by spaces, and were read so.", path)
            layout = replace(layout, space_separated=True)
            reading = _TableReading(layout, pairs)
            spool.fill(reading.photos(entries(layout)))
        _save(workspace, spool, Tally(reading.pair_tags, reading.report), overwrite, progress)
    _report_bad_rows(path, reading.report)
    reading.warn(path)
    if reading.report.without_pair.count or not overwrite:
        _warn_if_no_pair(path, reading.report, pairs, reading.likely_fix())
    return reading.report


def import_yfcc(
    workspace: Workspace,
    path: Path,
    *,
    mirror: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> ImportReport:
    """Keep the photos of YFCC100M that have a pair of the lexicon."""
    report, pairs = ImportReport(), current_lexicon(workspace).pairs()
    pair_tags = {pair.tag for pair in pairs}
    with open_spool() as spool:
        if cluster.get() and (shards := find_shards(path)):
            spool.fill(read_shards(path, shards, pair_tags, report, progress, mirror=mirror))
        else:
            spool.fill(read_yfcc(path, pair_tags, report, progress, mirror=mirror))
        _save(workspace, spool, Tally(pair_tags, report), overwrite, progress)
    _report_bad_rows(path, report)
    _warn_if_no_pair(path, report, pairs, "Few rows have one: import more, or add to the spec.")
    return report


def _save(
    workspace: Workspace, spool: Spool, tally: Tally, overwrite: bool, progress: Progress
) -> None:
    (replace_spooled if overwrite else merge_spooled)(workspace, spool, tally, progress)
    tally.warn()


def _report_bad_rows(path: Path, report: ImportReport) -> None:
    if not report.rows:
        raise BadInput(f"{path} has no rows, so nothing was imported.")
    if report.bad_rows == report.rows:
        raise BadInput(
            f"{path} has no good row, so nothing was imported.{report.describe_bad_rows()}"
        )
    if report.bad_rows:
        log.warning(
            "%s: left out %s. Once they are mended, import the file again.%s",
            path,
            counted(report.bad_rows, "bad row"),
            report.describe_bad_rows(),
        )


def _warn_if_no_pair(path: Path, report: ImportReport, pairs: Sequence[Pair], fix: str) -> None:
    if report.rows_with_pair:
        return
    example = f", such as '{pairs[0].adjective} {pairs[0].noun}'" if pairs else ""
    held = f"It holds:{report.without_pair}" if report.without_pair.lines else "It holds no tags."
    log.warning("%s: no tag matches a pair of the lexicon%s. %s\n%s", path, example, held, fix)


def _understood(photo: Photo, name: str) -> bool:
    value = getattr(photo, name)
    return read_license(value).known if name == "license" else value is not None


class _TableReading:
    """One pass over a table, noting what its user should hear of."""

    def __init__(self, layout: TableLayout, pairs: Sequence[Pair]) -> None:
        self._layout = layout
        self.pair_tags = {pair.tag for pair in pairs}
        self._finder = PairFinder({p.adjective for p in pairs}, {p.noun: p.noun for p in pairs})
        self._unknown: defaultdict[str, Examples] = defaultdict(Examples)
        self.report = ImportReport(encoding=layout.encoding)
        self.pairs_if_spaced = Examples()
        self._doubtful_owners = Examples()
        self.has_other_separators = False

    def photos(self, entries: Iterator[Entry | BadRow]) -> Iterator[Stated]:
        for entry in entries:
            self.report.rows += 1
            if isinstance(entry, BadRow):
                self.report.refuse(entry)
                continue
            line, photo, row, fields = entry
            for name in _HOW_TO_WRITE:
                if row[name] and not _understood(photo, name) and values.given(row[name]):
                    self._unknown[name].add(line, row[name])
            matched = not self.pair_tags.isdisjoint(photo.tags)
            if photo.owner and not values.given(photo.owner):
                self._doubtful_owners.add(line, photo.owner)
            if not self._layout.space_separated:
                self._note_separators(line, row["tags"], len(photo.tags), matched)
            if photo.caption and self._finder.pairs_in(photo.caption):
                matched = True
            if fields.isdisjoint(("tags", "caption")):
                self.report.rows_without_tags += 1
            elif matched:
                self.report.rows_with_pair += 1
            else:
                self.report.without_pair.add(line, row["text"] or row["tags"])
            yield Stated(line, photo, fields)

    def _note_separators(self, line: int, text: str, tags: int, matched: bool) -> None:
        spaced = " " in text
        if tags > 1 or (matched and spaced):
            self.has_other_separators = True
        elif spaced and not self.pair_tags.isdisjoint(values.listed_tags(text, spaces=True)):
            self.pairs_if_spaced.add(line, text)

    def warn(self, path: Path) -> None:
        for name, examples in self._unknown.items():
            log.warning(
                "%s: %s was not understood in %s, and stays unknown. %s.%s",
                *(path, name, counted(examples.count, "row"), _HOW_TO_WRITE[name], examples),
            )
        if self._doubtful_owners.count:
            log.warning(
                "%s: in %s, an owner such as NA was taken as a name. If it stands for an unknown "
                "owner, empty those cells and import again with --replace.%s",
                *(path, counted(self._doubtful_owners.count, "row"), self._doubtful_owners),
            )
        if self.pairs_if_spaced.count:
            log.warning(
                "%s: %s would have a pair if spaces separated the tags, but other rows are not "
                "written so. Use commas throughout, or import again with --space-separated.%s",
                *(path, counted(self.pairs_if_spaced.count, "row"), self.pairs_if_spaced),
            )

    def likely_fix(self) -> str:
        if self._layout.text_column:
            return "Check --text-column, or add these words to the spec."
        if any(map(self._finder.pairs_in, self.report.without_pair.lines)):
            heading = self._layout.columns.get("tags", "tags")
            return (
                "A pair is one whole tag, and commas separate the tags. To find pairs inside "
                f"this text, import again with --text-column {quoted(heading)}."
            )
        return (
            "A pair is one tag, as in 'old dog, park'. For clean tags, as in 'olddog park', use "
            "--space-separated; for captions, --text-column HEADING. Or add to the spec's words."
        )
