"""Questions about single images, and the log of their answers."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    texts = ("source", "photo_id", "noun", "aspect", "left", "right", "sha256", "sample")
    op.create_table(
        "questions",
        sa.Column("item", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.UniqueConstraint("source", "photo_id", "noun", "aspect", "sample", name="asked_once"),
    )
    op.create_table(
        "answers",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("item", sa.Text(), sa.ForeignKey("questions.item"), nullable=False),
        sa.Column("answer", sa.Text()),
        sa.Column("undoes", sa.Integer(), sa.ForeignKey("answers.id")),
        sa.Column("action", sa.Text()),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.UniqueConstraint("action", name="answers_by_action"),
    )
    op.create_index("answers_by_item", "answers", ["item"])
