"""Licences as text, owners' names, photos' origins, and the actions that browsers have sent."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # Column by column, since SQLite can retype one only by dropping a table that others refer to.
    op.execute("ALTER TABLE photos RENAME COLUMN license TO flickr_id")
    op.add_column("photos", sa.Column("license", sa.Text()))
    op.add_column("photos", sa.Column("owner_name", sa.Text()))
    op.add_column("photos", sa.Column("origin", sa.Text(), nullable=False, server_default="table"))
    op.execute(
        "UPDATE photos SET license = CASE WHEN flickr_id > 16 THEN 'Flickr licence ' ELSE '' END "
        "|| CAST(flickr_id AS TEXT) WHERE flickr_id IS NOT NULL"
    )
    op.execute("ALTER TABLE photos DROP COLUMN flickr_id")
    # A crawl wrote its own https:// address for a photo's page, and YFCC100M's are all http://.
    op.execute(
        "UPDATE photos SET origin = CASE "
        "WHEN page_url LIKE 'http://www.flickr.com/%' THEN 'yfcc100m' "
        "WHEN EXISTS (SELECT 1 FROM crawls) OR EXISTS (SELECT 1 FROM crawl_coverage) "
        "THEN 'flickr api' ELSE 'table' END WHERE source = 'flickr'"
    )
    op.add_column(
        "photos",
        sa.Column("marks_dropped", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.execute("UPDATE photos SET marks_dropped = true")
    op.create_table(
        "review_actions",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("event", sa.Integer(), sa.ForeignKey("review_events.id")),
    )
