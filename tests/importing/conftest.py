import pytest

from aspects_db.db.photos import photos_by_row, scan_photos


@pytest.fixture
def stored(workspace):
    """A workspace's photos, by id."""

    def stored(workspace=workspace):
        with workspace.database.read() as connection:
            rows = [row.id for row in scan_photos(connection)]
            return {photo.photo_id: photo for photo in photos_by_row(connection, rows).values()}

    return stored
