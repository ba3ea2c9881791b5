"""What the tests of answering read from a workspace."""

from aspects_db.db.answers import load_questions, load_replies
from aspects_db.pipeline.rules.answers import standing


def question(workspace, item):
    with workspace.database.read() as connection:
        return load_questions(connection, [item])[item]


def replies(workspace):
    with workspace.database.read() as connection:
        return load_replies(connection)


def answers(workspace):
    return [(one.question.item, one.answer) for one in standing(replies(workspace)).values()]
