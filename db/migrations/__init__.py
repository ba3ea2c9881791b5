"""Alembic migrations. Each file in versions/ is named after its revision: 0001_name.py."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from aspects_db.errors import BadInput

_FOLDER = Path(__file__).parent


def is_current(connection: Connection) -> bool:
    """Asked by every command, so it does without importing Alembic."""
    if not inspect(connection).has_table("alembic_version"):
        return False
    stored = connection.scalar(text("SELECT version_num FROM alembic_version"))
    known = sorted(file.name[:4] for file in _FOLDER.glob("versions/[0-9]*.py"))
    if stored is not None and stored not in known:
        raise BadInput(
            f"This workspace's database has format {stored}, from a newer aspects-db. Upgrade."
        )
    return bool(stored == known[-1])


def upgrade(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, revision)
