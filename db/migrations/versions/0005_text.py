"""A photo's text and its collection's own labels, from which pairs are derived."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in "caption", "description", "annotations":
        op.add_column("photos", sa.Column(name, sa.Text()))
    op.add_column(
        "photos",
        sa.Column("before_captions", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    photos = sa.table("photos", sa.column("origin"), sa.column("before_captions", sa.Boolean()))
    op.execute(photos.update().where(photos.c.origin == "table").values(before_captions=True))
    op.create_table(
        "imports",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.Text()),
        sa.Column("kept_for", sa.Text()),
    )
    op.create_table(
        "failures",
        sa.Column(
            "photo", sa.Integer(), sa.ForeignKey("photos.id"), primary_key=True, autoincrement=False
        ),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("skipped", sa.Boolean(), nullable=False),
    )
