"""`db copy` between SQLite files. tests/scale has PostgreSQL."""

import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing

import pytest

from tests.photos import TWO_CELLS, add_photos
from tests.support import COMMAND, ROOT, SPEC, cli, full_disk


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if "-shm" not in file.name}


def rows(file, table="photos"):
    """Of that file alone."""
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as connection:
        return connection.execute(f"SELECT * FROM {table}").fetchall()


@pytest.fixture
def out(tmp_path):
    (folder := tmp_path / "50% of my backups?#").mkdir()
    return folder


def test_a_copy_of_a_database_in_use_is_one_whole_file(workspace, out):
    add_photos(workspace, TWO_CELLS)
    subprocess.run([*COMMAND, "-w", workspace.root, "db", "copy", out / "me@lab.db"], check=True)
    assert list(contents(out)) == ["me@lab.db"]
    assert len(rows(out / "me@lab.db")) == 43
    assert (
        "not empty" in cli("-w", workspace.root, "db", "copy", out / "me@lab.db", status=2).stderr
    )


def test_a_command_that_has_ended_leaves_no_rows_outside_the_database(tmp_path):
    (tmp_path / "spec.toml").write_text(SPEC)
    subprocess.run([*COMMAND, "init", tmp_path / "w", "--spec", tmp_path / "spec.toml"], check=True)
    assert [file.name for file in tmp_path.glob("w/aspects.db*")] == ["aspects.db"]


def test_a_backup_is_restored_into_a_new_workspace_that_is_open(workspace, make_workspace, out):
    add_photos(workspace, TWO_CELLS)
    cli("-w", workspace.root, "db", "copy", out / "backup.db")
    before, target = contents(out), make_workspace(name="new").root / "aspects.db"
    cli("db", "copy", target, "--from", out / "backup.db")
    assert (rows(target), contents(out)) == (rows(out / "backup.db"), before)


def test_the_wal_of_a_deleted_database_is_not_laid_over_the_copy(workspace, out):
    add_photos(workspace, {"old dog": 2})
    shutil.copy(workspace.root / "aspects.db-wal", out / "aspects.db-wal")
    add_photos(workspace, TWO_CELLS, start=100)
    cli("-w", workspace.root, "db", "copy", out / "aspects.db")
    cli("db", "copy", out / "again.db", "--from", out / "aspects.db")
    assert len(rows(out / "again.db")) == 45


def test_a_backup_of_an_earlier_format_is_read_and_not_migrated(tmp_path, out):
    with tarfile.open(ROOT / "tests/fixtures/database-0002-release-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    source = tmp_path / "workspace" / "aspects.db"
    before = source.read_bytes()
    cli("db", "copy", out / "new.db", "--from", source)
    assert source.read_bytes() == before
    cli("-w", source.parent, "db", "copy", out / "other.db")
    assert rows(out / "new.db") == rows(out / "other.db") != []
    newest = max((ROOT / "db/migrations/versions").glob("[0-9]*.py")).name[:4]
    assert rows(out / "new.db", "alembic_version") == [(newest,)]


OTHERS = {
    "plain": "CREATE TABLE notes (text); INSERT INTO notes VALUES ('mine')",
    "no rows": "CREATE TABLE notes (text)",
    "a table of the same name": "CREATE TABLE photos (path); INSERT INTO photos VALUES ('a.jpg')",
    "migrated by Alembic": "CREATE TABLE alembic_version (version_num); CREATE TABLE runs (id);"
    "INSERT INTO alembic_version VALUES ('0001')",
    "rows in its wal": "PRAGMA journal_mode=WAL; CREATE TABLE notes (text)",
}


@pytest.mark.parametrize("kind", [*OTHERS, "no database"])
def test_another_programs_file_is_refused_and_untouched(workspace, out, tmp_path, kind):
    other = out / "aspects.db"
    if kind in OTHERS:
        with closing(sqlite3.connect(tmp_path / "aspects.db")) as connection:
            connection.executescript(OTHERS[kind])
            for file in tmp_path.glob("aspects.db*"):
                shutil.copy(file, out)
    else:
        other.write_text("my notes")
    before = contents(out)
    for arguments in [other], [f"sqlite:///{tmp_path}/new.db", "--from", other]:
        error = cli("-w", workspace.root, "db", "copy", *arguments, status=2).stderr
        assert f"{other} is" in error
        assert contents(out) == before
    assert not (tmp_path / "new.db").exists()


def test_a_workspace_does_not_take_over_another_programs_file(out):
    (out / "aspects.toml").write_text(SPEC)
    with closing(sqlite3.connect(out / "aspects.db")) as connection:
        connection.executescript(OTHERS["plain"])
    before = (out / "aspects.db").read_bytes()
    assert "another program's" in cli("-w", out, "status", status=2).stderr
    assert (out / "aspects.db").read_bytes() == before


def test_a_backup_without_its_wal_is_not_taken_for_an_empty_workspace(workspace, out):
    add_photos(workspace, TWO_CELLS)
    for name in "aspects.toml", "aspects.db":
        shutil.copy(workspace.root / name, out)
    assert "-wal" in cli("-w", out, "status", status=2).stderr
    assert (
        "-wal" in cli("db", "copy", out / "new.db", "--from", out / "aspects.db", status=2).stderr
    )
    shutil.copy(workspace.root / "aspects.db-wal", out)
    assert "43" in cli("-w", out, "status").stdout


def test_a_copy_that_finds_no_room_leaves_no_file(workspace, out):
    add_photos(workspace, TWO_CELLS)
    with full_disk(40_000):
        error = cli("-w", workspace.root, "db", "copy", out / "backup.db", status=1).stderr
    assert (str(out / "backup.db") in error, contents(out)) == (True, {})
