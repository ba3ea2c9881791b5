"""How far each search of Commons has come. It is kept in the tables of the Flickr crawl."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, delete, select

from aspects_db.db.crawl import COMMONS_BATCH, COMMONS_PREFIX, crawl_coverage, crawl_replies
from aspects_db.db.database import upsert

Term = tuple[str, ...]
"""The phrases that are searched for one pair."""


@dataclass(frozen=True)
class Covered:
    service: str  # a digest of what must not change under it
    until: int = 0  # the time up to which all of the term's hits are held
    cap: int | None = None  # the crawl.max_per_pair at which its last search stopped
    overflowed: bool = False
    due: int | None = None  # when the crawl began that has yet to search it
    full: bool = False  # whether that crawl is of all dates


def read_coverage(connection: Connection) -> dict[Term, Covered]:
    rows = select(crawl_coverage).where(crawl_coverage.c.tag.startswith(COMMONS_PREFIX))
    return {
        tuple(key.removeprefix(COMMONS_PREFIX).split("|")): Covered(**values)
        for key, values in connection.execute(rows)
    }


def save_coverage(connection: Connection, coverage: Mapping[Term, Covered]) -> None:
    """It ends the work in hand, whose stored replies go."""
    connection.execute(delete(crawl_replies).where(crawl_replies.c.batch == COMMONS_BATCH))
    if coverage:
        insert = upsert(connection, crawl_coverage)
        connection.execute(
            insert.on_conflict_do_update(
                index_elements=["tag"], set_={"until": insert.excluded.until}
            ),
            [
                {"tag": COMMONS_PREFIX + "|".join(term), "until": asdict(covered)}
                for term, covered in coverage.items()
            ],
        )
