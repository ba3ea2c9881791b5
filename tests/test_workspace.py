import importlib
import pickle
import pkgutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from aspects_db import db
from aspects_db.db.database import Database
from aspects_db.db.tables import metadata
from aspects_db.errors import BadInput
from aspects_db.workspace import Workspace, write_atomically
from tests.support import SPEC, cli, full_disk


@pytest.mark.parametrize("name", ["paper", "recommended"])
def test_init_with_a_shipped_spec(tmp_path, name):
    cli("init", tmp_path / "w", "--spec", name)
    assert len(Workspace.open(tmp_path / "w").spec.noun_list) == 32


def test_init_with_a_wrong_spec_makes_nothing(tmp_path):
    (tmp_path / "my.toml").write_text("[nouns]")
    result = cli("init", tmp_path / "w", "--spec", tmp_path / "my.toml", status=2)
    assert "my.toml: aspects: is missing" in result.stderr
    assert not (tmp_path / "w").exists()


def test_init_never_overwrites_a_spec(workspace):
    assert "already a workspace" in cli("init", workspace.root, status=2).stderr
    assert (workspace.root / "aspects.toml").read_text() == SPEC


def test_a_folder_that_is_no_workspace_is_left_alone(tmp_path):
    assert "aspects-db init" in cli("-w", tmp_path, "status", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_pickled_workspace_holds_no_secret(workspace, monkeypatch):
    (workspace.root / ".env").write_text("FLICKR_API_KEY = 'hush'\r\n", encoding="utf-8-sig")
    assert workspace.setting("FLICKR_API_KEY") == "hush"
    assert b"hush" not in pickle.dumps(workspace)
    assert pickle.loads(pickle.dumps(workspace)) == workspace
    monkeypatch.setenv("FLICKR_API_KEY", "other")
    assert workspace.setting("FLICKR_API_KEY") == "other"


def test_the_migrations_make_the_tables(workspace):
    for module in pkgutil.iter_modules(db.__path__):
        importlib.import_module(f"{db.__name__}.{module.name}")
    with workspace.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_database_is_refused(workspace):
    with workspace.database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(BadInput, match="newer aspects-db"):
        Database(workspace.root / "aspects.db")


def test_a_damaged_database_is_named(tmp_path):
    (tmp_path / "aspects.toml").write_text(SPEC)
    (tmp_path / "aspects.db").write_text("not a database" * 100)
    assert "aspects.db: file is not a database" in cli("-w", tmp_path, "status", status=1).stderr


def test_a_write_that_finds_no_room_names_its_folder_and_keeps_the_old_file(tmp_path):
    write_atomically(path := tmp_path / "file", b"old")
    with full_disk(1_000_000), pytest.raises(OSError, match="File too large") as raised:
        write_atomically(path, bytes(2_000_000))
    assert raised.value.filename == str(tmp_path)
    assert [one.read_bytes() for one in tmp_path.iterdir()] == [b"old"]
