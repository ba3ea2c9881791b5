"""Clearing a workspace's folders. What a folder is, is told from what it holds."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from aspects_db.db.takedowns import add_takedowns
from aspects_db.errors import AspectsDbError
from aspects_db.pipeline.export.destination import Destination
from aspects_db.pipeline.export.files import CHECKSUMS_FILE, MARKER_FILE
from aspects_db.pipeline.export.withdrawing import EXPORTED_MANIFEST, is_export, withdraw
from aspects_db.pipeline.features.cache import CACHE_FOLDER
from aspects_db.pipeline.release import storing
from aspects_db.pipeline.release.format import (
    CARD_FILE,
    MANIFEST_FILE,
    RECORD_FILE,
    read_release,
)
from aspects_db.pipeline.release.revising import revise
from aspects_db.pipeline.release.takedown_list import TAKEN_DOWN
from aspects_db.pipeline.release.writing import CARD_PICTURE
from aspects_db.pipeline.upkeep.takedown import files
from aspects_db.pipeline.upkeep.takedown.pictures import Pictures, read_rows
from aspects_db.pipeline.upkeep.takedown.removal import Left, Removal
from aspects_db.pipeline.upkeep.takedown.walking import walk
from aspects_db.progress import Progress
from aspects_db.workspace import Workspace
from aspects_db.workspace.files import remove_files
from aspects_db.workspace.swapping import Swap

SECONDS_FOR_AN_EXPORT = 30  # a running one stops by itself, once its release has been revised
_RESULTS, _REPORT = "results.json", "report.html"
_BESIDE_A_CARD = (RECORD_FILE, MANIFEST_FILE, MARKER_FILE, CHECKSUMS_FILE, "images", "release")


class Sweep:
    def __init__(
        self, workspace: Workspace, roots: list[Path], removal: Removal, progress: Progress
    ) -> None:
        """Finds the releases. A copy may be all that still ties a photo to its picture."""
        self._workspace, self._roots = workspace, [workspace.root, *roots]
        self._removal, self._progress = removal, progress
        self._releases: list[Path] = []
        self._clear: set[Path] = set()  # releases and exports that hold none of the pictures
        self._changed: set[Path] = set()
        self._manifests: set[str] = set()  # the checksums of the clear releases' manifests
        self._revised: set[str] = set()
        self._settled: set[Path] = set()
        self.releases_here: set[str] = set()
        self.caches: list[Path] = []

        self.pictures = Pictures(workspace)
        named = []
        for folder, inside, names in walk(self._roots, lambda error: None, self._finish_revision):
            if self._is_release(folder, {*inside, *names}):
                self._releases.append(folder)
            with suppress(OSError):
                if MANIFEST_FILE in names and (rows := _rows_in(folder)) is not None:
                    named += rows["phash"][self.pictures.named(rows)].tolist()
        if named:
            with workspace.database.write() as connection:
                add_takedowns(connection, "phash", named)
            self.pictures = Pictures(workspace)

    def revise_releases(self) -> None:
        for done, path in enumerate(self._releases, 1):
            with self._removal.despite_failure(path):
                self._revise(path)
            self._progress("Revising releases", done, len(self._releases))

    def clear_folders(self, concerned: set[str]) -> None:
        """`concerned` names the releases that held the pictures, which may be gone or renamed."""
        strangers: list[Path] = []
        folders = walk(self._roots, self._unreadable, self._settle)
        for done, (folder, inside, names) in enumerate(folders, 1):
            with self._removal.despite_failure(folder):
                if MARKER_FILE in names or CHECKSUMS_FILE in names:
                    self._withdraw_export(folder)
                if _REPORT in names or _RESULTS in names:
                    self._withdraw_baselines(folder, concerned | self._revised)
            self.caches += [folder] * (CACHE_FOLDER in inside)
            for name in names:
                if not self._clear_file(folder, name):
                    strangers.append(folder / name)
            self._progress("Searching folders", done, None)
        # These come last, since only now is every checksum and size known.
        for file in strangers:
            with self._removal.despite_failure(file), suppress(FileNotFoundError):
                self._judge(file)
        for folder in self._changed:
            for repository in (folder, *folder.parents):
                if repository.is_relative_to(self._workspace.root) or repository == folder:
                    self._note_repository(repository, folder)

    def _is_release(self, folder: Path, names: set[str]) -> bool:
        """The record and manifest alone, as in an export, hold no picture."""
        if RECORD_FILE in names and folder.parent == self._workspace.releases_path:
            return not folder.name.startswith(".") or MANIFEST_FILE in names
        return {RECORD_FILE, MANIFEST_FILE} <= names and not names.isdisjoint({"images", CARD_FILE})

    def _revise(self, path: Path) -> None:
        release = read_release(path)
        record, manifest = release.record, release.manifest
        self.releases_here.add(record.name)
        if gone := manifest.index[self.pictures.among(manifest)].tolist():
            for row in gone:
                with suppress(FileNotFoundError):
                    self._note_deleted(release.files[row], manifest["sha256"][row])
            record, kept = revise(record, manifest, dict.fromkeys(gone, TAKEN_DOWN))
            record = storing.replace(self._workspace, release, record, kept, gone)
            self._removal.revised[self._shown(path, self._workspace.releases_path)] = record
            self._changed.add(path)
        if TAKEN_DOWN in record.removed:
            self._revised.add(record.name)
        self._clear.add(path)
        self._manifests.add(record.manifest_sha256)
        storing.unname_departed(self._workspace, release, self.pictures.taken)

    def _withdraw_export(self, folder: Path) -> None:
        export = Destination(folder)
        if not is_export(export) or (rows := read_rows(export.read(EXPORTED_MANIFEST))) is None:
            return  # any picture in it is still found, file by file
        if not (hits := self.pictures.among(rows)).any():
            self._clear.add(folder)
            return
        withdraw(export)
        self._removal.images.update(rows["sha256"][hits].tolist())
        self._withdrawn(folder)

    def _withdraw_baselines(self, folder: Path, concerned: set[str]) -> None:
        """A report links to pictures. The flow's models go too, as its next run trains new ones."""
        results, report = (Destination(folder).read(name) or b"" for name in (_RESULTS, _REPORT))
        try:
            said = json.loads(results)
            stale = said["manifest_sha256"] not in self._manifests and said["release"] in concerned
            ours = [_RESULTS] * ("mistakes" in said)
        except (ValueError, KeyError, TypeError, RecursionError):
            stale, ours = False, []
        ours += [_REPORT] * (b"<title>Baselines on " in report)
        shown = re.findall(rb"([0-9a-f]{64})\.jpg", results + report)
        if ours and (stale or any(one.decode() in self.pictures.checksums for one in shown)):
            if folder.is_relative_to(self._workspace.root / "baselines"):
                ours = [*_models_in(folder), *ours]
            remove_files(folder, ours)
            self._withdrawn(folder)

    def _clear_file(self, folder: Path, name: str) -> bool:
        """Deal with an image or a contact sheet, and say whether the file was one."""
        if named := files.IMAGE.fullmatch(name):
            if not self.pictures.are_clear_of(named[1]):
                with self._removal.despite_failure(folder), suppress(FileNotFoundError):
                    self._judge(folder / name)
            return True
        if not (name.endswith(".jpg") and CARD_PICTURE.fullmatch(f"{folder.name}/{name}")):
            return False
        if folder.parent not in self._clear and (folder / name).exists():
            if any(folder.with_name(one).exists() for one in _BESIDE_A_CARD):
                with self._removal.despite_failure(folder):
                    (folder / name).unlink()  # nothing tells any longer what it shows
            else:
                self._removal.leave(Left.SHEET, folder)
        return True

    def _judge(self, file: Path) -> None:
        ours = files.is_ours(file)
        try:
            if not files.holds(file, self.pictures):
                return
        except PermissionError:
            if ours:
                raise
            return
        if not ours:
            self._removal.leave(Left.COPY, file)
            return
        if named := files.IMAGE.fullmatch(file.name):
            self._note_deleted(file, named[1])
        file.unlink()

    def _note_deleted(self, file: Path, sha256: str) -> None:
        self.pictures.sizes.add(file.stat().st_size)
        self._removal.images.add(sha256)
        if file.is_symlink() and not files.is_ours(target := file.resolve()):
            self._removal.leave(Left.COPY, target)

    def _withdrawn(self, folder: Path) -> None:
        self._removal.withdrawn.append(self._shown(folder, self._workspace.root))
        self._changed.add(folder)
        with suppress(OSError):
            folder.rmdir()
            if folder.parent.parent.name == "exports":
                folder.parent.rmdir()

    def _note_repository(self, repository: Path, changed: Path) -> None:
        """A workspace's own repository ignores releases/ and exports/."""
        ignored = repository == self._workspace.root and any(
            changed.is_relative_to(repository / name) for name in ("releases", "exports")
        )
        if (repository / ".git").exists() and not ignored:
            self._removal.leave(Left.REPOSITORY, repository / ".git")

    def _finish_revision(self, folder: Path, inside: list[str]) -> bool:
        return self._settle(folder, [name for name in inside if name.endswith("-revision")])

    def _settle(self, folder: Path, inside: list[str]) -> bool:
        """Wait for what is being written here, and finish or drop what was killed."""
        scratches = {folder / name for name in inside if name[0] == "."} - self._settled
        self._settled |= scratches
        swaps = list(filter(None, map(Swap.behind, scratches)))
        for swap in swaps:
            with self._removal.despite_failure(swap.folder):
                swap.settle(SECONDS_FOR_AN_EXPORT)
        return bool(swaps)

    def _unreadable(self, error: OSError) -> None:
        path = Path(error.filename)
        with self._removal.despite_failure(path):
            if isinstance(error, FileNotFoundError):
                raise AspectsDbError(f"{path} is a link to {path.readlink()}, which is not there.")
            raise error

    @staticmethod
    def _shown(path: Path, home: Path) -> str:
        return os.fspath(path.relative_to(home) if path.is_relative_to(home) else path)


def _rows_in(folder: Path) -> pd.DataFrame | None:
    return read_rows((folder / MANIFEST_FILE).read_bytes())


def _models_in(folder: Path) -> Iterator[str]:
    for pattern in ("models/*.safetensors", "models/models.json", "checkpoints/*.safetensors"):
        yield from (file.relative_to(folder).as_posix() for file in folder.glob(pattern))
