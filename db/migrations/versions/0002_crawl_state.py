"""The state of crawling."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "crawls",
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("job", sa.Text(), primary_key=True),
        sa.Column("started", sa.BigInteger(), nullable=False),
        sa.Column("full", sa.Boolean(), nullable=False),
        sa.Column("filled", sa.JSON(), nullable=False),
    )
    op.create_table(
        "crawl_batches",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("licenses", sa.JSON(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("careful", sa.Boolean(), nullable=False),
        sa.Column("done", sa.Boolean(), nullable=False),
        sa.Column("capped", sa.JSON(), nullable=False),
        sa.Column("overflows", sa.JSON(), nullable=False),
    )
    op.create_table(
        "crawl_replies",
        sa.Column("batch", sa.Integer(), primary_key=True),
        sa.Column("request", sa.Text(), primary_key=True),
        sa.Column("reply", sa.JSON(), nullable=False),
    )
    op.create_table(
        "crawl_coverage",
        sa.Column("tag", sa.Text(), primary_key=True),
        sa.Column("until", sa.JSON(), nullable=False),
    )
