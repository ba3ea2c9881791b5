"""What a migration makes of rows, on both kinds of database."""

import pytest
from sqlalchemy import create_engine, make_url, text

from aspects_db.db.database import Database
from aspects_db.db.downloads import Problem, load_outcomes
from aspects_db.db.migrations import upgrade
from aspects_db.db.photos import photos_by_row

PAGE = "www.flickr.com/photos/1@N00/1"
BEFORE_0003 = [
    ("flickr", 4, f"https://{PAGE}"),
    ("flickr", 17, None),
    ("flickr", 0, f"http://{PAGE}/"),
    ("table", None, f"http://{PAGE}/"),
]


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/old.db"
    address = make_url(request.getfixturevalue("postgres").new_database())
    return address.set(drivername="postgresql+psycopg").render_as_string(hide_password=False)


@pytest.mark.parametrize("crawled", [True, False])
def test_0003_turns_ids_into_text_and_tells_origins(url, crawled):
    engine = create_engine(url)
    with engine.begin() as connection:
        upgrade(connection, "0002")
        connection.execute(
            text(
                "INSERT INTO photos (source, photo_id, tags, license, page_url, seen_at) "
                "VALUES (:source, :id, 'olddog', :license, :page, 0)"
            ),
            [
                {"source": source, "id": str(number), "license": license, "page": page}
                for number, (source, license, page) in enumerate(BEFORE_0003)
            ],
        )
        connection.execute(text("INSERT INTO downloads VALUES (2, NULL, 'gone', 0)"))
        if crawled:
            connection.execute(text("INSERT INTO crawl_coverage VALUES ('olddog', '{}')"))
    engine.dispose()

    with Database(url).read() as connection:
        photos = [photo for _, photo in sorted(photos_by_row(connection, [1, 2, 3, 4]).items())]
        assert load_outcomes(connection) == {2: Problem.GONE}
    assert [one.license for one in photos] == ["4", "Flickr licence 17", "0", None]
    searched = "flickr api" if crawled else "table"
    assert [one.origin for one in photos] == [searched, searched, "yfcc100m", "table"]
    assert [one.page_url for one in photos] == [page for *_, page in BEFORE_0003]
