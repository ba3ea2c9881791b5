"""Adding answers to the log."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from aspects_db.db.answers import append_replies, load_replies, reviewers_who_answered
from aspects_db.events import Answer, Question, Reply
from aspects_db.pipeline.labels.questions import taken_down
from aspects_db.pipeline.rules.answers import standing
from aspects_db.pipeline.rules.verdicts import reviewer_name


@dataclass(frozen=True)
class Recorded:
    new: list[Reply]
    repeated: int  # what this reviewer had already said
    taken_down: set[str]  # items, whose answers are not kept


def record_answers(
    connection: Connection, reviewer: str, answers: Mapping[Question, Answer]
) -> Recorded:
    reviewer = reviewer_name(reviewer, reviewers_who_answered(connection))
    gone = taken_down(connection, list(answers))
    earlier = standing(load_replies(connection, [one.item for one in answers])).values()
    said = {one.question: one.answer for one in earlier if one.reviewer == reviewer}
    new = [
        Reply(question=question, answer=answer, reviewer=reviewer)
        for question, answer in answers.items()
        if question.item not in gone and said.get(question) != answer
    ]
    append_replies(connection, new)
    return Recorded(new, len(answers) - len(new) - len(gone), gone)
