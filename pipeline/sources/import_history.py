"""Which files were imported, so that a rerun skips them, and `status` knows when to ask for one."""

import hashlib
import os
from pathlib import Path

from aspects_db.db import imports
from aspects_db.pipeline.rules.matching import Matcher
from aspects_db.pipeline.sources.formats.reading import Format, Options
from aspects_db.pipeline.sources.import_report import NO_NOUN, ImportReport
from aspects_db.pipeline.tables.remote import File
from aspects_db.version import __version__
from aspects_db.workspace import Workspace
from aspects_db.workspace.lexicon import current_lexicon

_NOUN = "the noun "
_SHOWN = 3


class History:
    """Of one file, as it is before it is read."""

    def __init__(
        self, workspace: Workspace, file: File, kind: Format, options: Options, matcher: Matcher
    ) -> None:
        self._database, self._kind, self._matcher = workspace.database, kind, matcher
        self._name, self._size, _ = version = _version(file)
        how = {**vars(options), "replace": None, "tags_file": _version(options.tags_file)}
        how |= {"image_root": str(options.image_root), "columns": sorted(options.columns.items())}
        # No term stands for a pair that was excluded.
        said = version, kind.name, how, kind.keeps_only_pairs and len(matcher.pairs), __version__
        self._digest = hashlib.sha256(ascii(said).encode()).hexdigest() if version[2] else None

    def is_done(self) -> bool:
        with self._database.read() as connection:
            done = imports.find_import(connection, self._name)
        if not done or not done.digest or done.digest != self._digest:
            return False
        return not (done.kept_for and _new_terms(done.kept_for, self._matcher))

    def note(self, report: ImportReport) -> None:
        """A file is never skipped if other files, which may come and go, hold its images."""
        only_pairs = self._kind.keeps_only_pairs
        is_partial = only_pairs or report.left_out[NO_NOUN]
        kept_for = "\n".join(_terms(self._matcher, only_pairs)) if is_partial else None
        digest = None if report.loose_files or report.is_cut_short else self._digest
        with self._database.write() as connection:
            moved = [
                name
                for name in imports.names_of_size(connection, self._size)
                if Path(name).name == Path(self._name).name and name[0] == "/"
                if not Path(name).exists()
            ]
            imports.save_import(
                connection, imports.Imported(self._name, self._size, digest, kept_for), moved
            )


def why_import_again(workspace: Workspace) -> list[str]:
    """A line for the files of which rows were left out that the spec may now want."""
    with workspace.database.read() as connection:
        partial = imports.partial_imports(connection)
    if not partial:
        return []
    matcher = Matcher.of(current_lexicon(workspace), workspace.spec)
    return [
        f"Import {_some(names)} again: rows were left out before the spec had {_some(new)}."
        for kept_for, names in partial.items()
        if (new := _new_terms(kept_for, matcher))
    ]


def _terms(matcher: Matcher, only_pairs: bool) -> list[str]:
    """What decides which rows are kept. More of these keep more rows."""
    terms = [f'{_NOUN}"{name}"' for name in matcher.names]
    if only_pairs:
        adjectives = dict.fromkeys(pair.adjective for pair in matcher.pairs)
        terms += [f'the adjective "{word}"' for word in adjectives]
        terms += [f"matching.{key}" for key, value in matcher.matching if value is True]
        terms += [
            f'"{one}" in matching.fields' for one in matcher.matching.fields if one != "caption"
        ]
    return terms


def _new_terms(kept_for: str, matcher: Matcher) -> list[str]:
    had = set(kept_for.split("\n"))
    only_pairs = not all(term.startswith(_NOUN) for term in had)
    return [term for term in _terms(matcher, only_pairs) if term not in had]


def _version(file: File | None) -> tuple[str, int, object]:
    if file is None:
        return "", 0, None
    status = file.stat()
    name = str(file.parent.resolve() / file.name if isinstance(file, Path) else file)
    return os.fsencode(name).decode(errors="replace"), status.st_size, status.st_mtime


def _some(items: list[str]) -> str:
    more = len(items) - _SHOWN
    return ", ".join(items[:_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
