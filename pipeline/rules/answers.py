"""Rule 12: what reviewers saw in single images, and what that takes out. No answer is a label."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from aspects_db.events import Answer, Question, Reply
from aspects_db.pipeline.rules.pool import Mask, Pool
from aspects_db.thesaurus.lexicon import LEFT, Lexicon

SUBJECT = ["source", "photo_id", "noun", "aspect"]
"""What an answer is about: a photo and a cell."""
TIED = "tied"

_OPPOSITE = {Answer.LEFT: Answer.RIGHT, Answer.RIGHT: Answer.LEFT}


def standing(replies: Mapping[int, Reply]) -> dict[int, Reply]:
    """The answers that have not been undone, oldest first."""
    undone = {reply.undoes for reply in replies.values()}
    return {n: reply for n, reply in replies.items() if reply.answer and n not in undone}


def subject(question: Question) -> tuple[str, str, str, str]:
    return question.source, question.photo_id, question.noun, question.aspect


def settle(replies: Iterable[Reply], lexicon: Lexicon) -> pd.DataFrame:
    """For each `SUBJECT`, the commonest `answer` or `TIED`, and the `reviewers` who gave any.

    Of standing replies, oldest first, each reviewer's last counts.
    """
    said: dict[tuple[str, ...], dict[str, Answer]] = defaultdict(dict)
    for reply in replies:
        if answer := _as_the_sides_lie(reply, lexicon):
            said[subject(reply.question)][reply.reviewer] = answer
    rows = [(*key, _commonest(given.values()), list(given)) for key, given in said.items()]
    table = pd.DataFrame(rows, columns=[*SUBJECT, "answer", "reviewers"])
    return table.astype(dict.fromkeys([*SUBJECT, "answer"], "string"))


def _as_the_sides_lie(reply: Reply, lexicon: Lexicon) -> Answer | None:
    """A spec may have swapped an aspect's sides since."""
    sides, word = lexicon.aspects.get(reply.question.aspect), reply.question.left.split(",")[0]
    if reply.answer and sides and word in sides.right:
        return _OPPOSITE.get(reply.answer, reply.answer)
    return reply.answer


def _commonest(answers: Iterable[Answer]) -> str:
    (first, most), *others = Counter(answers).most_common(2)
    return TIED if others and others[0][1] == most else first.value


def in_pool(settled: pd.DataFrame, pool: Pool) -> pd.DataFrame:
    """With the number of each `photo`, and of each `cell` or else -1."""
    photos = pool.photos.loc[pool.photos["photo_id"].isin(settled["photo_id"]), SUBJECT[:2]]
    found = settled.merge(photos.astype("string").reset_index(names="photo"))
    cells = {cell: number for number, cell in enumerate(pool.cells)}
    names = zip(found["noun"].tolist(), found["aspect"].tolist(), strict=True)
    return found.assign(cell=np.array([cells.get(cell, -1) for cell in names], np.int64))


def unsafe_photos(answers: pd.DataFrame) -> pd.Index:
    photos: pd.Index = pd.Index(answers["photo"][answers["answer"] == Answer.UNSAFE])
    return photos.unique()


def without_refuted(pool: Pool, links: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """Less the links whose photo shows the other side, or neither, or not even the noun."""
    if answers.empty:
        return links
    asked = links[links["photo"].isin(answers["photo"])]
    given = answer_of(asked, answers)
    refuted = ~(given.isin(["", TIED]) | confirms(given, asked["polarity"]))
    absent = answers.loc[answers["answer"] == Answer.ABSENT, ["photo", "noun"]]
    nouns = np.array([noun for noun, _ in pool.cells], object)[asked["cell"]]
    lacks_noun = pd.MultiIndex.from_arrays([asked["photo"], nouns]).isin(absent.to_numpy().tolist())
    return links.drop(asked.index[refuted | lacks_noun])


def answer_of(links: pd.DataFrame, answers: pd.DataFrame) -> pd.Series:
    """For each link, the answer on its photo and cell, or "" where there is none."""
    given = pd.Series("", links.index, dtype="string")
    asked = links.loc[links["photo"].isin(answers["photo"]), ["photo", "cell"]]
    found = asked.reset_index(names="link").merge(answers[["photo", "cell", "answer"]])
    given.loc[found["link"].to_numpy()] = found["answer"].to_numpy()
    return given


def confirms(answer: pd.Series, polarity: pd.Series) -> Mask:
    left, right = (answer.isin([side]).to_numpy() for side in (Answer.LEFT, Answer.RIGHT))
    return np.where(polarity == LEFT, left, right)
