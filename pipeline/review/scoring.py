"""Scoring each pair's sample with a model that embeds both images and texts."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aspects_db.pipeline.features import Features, check_features, embed_texts, extract_features
from aspects_db.pipeline.images import fetch_images
from aspects_db.pipeline.review.board import Board
from aspects_db.pipeline.review.samples import SAMPLE_SIZE, draw_sample
from aspects_db.pipeline.review.suggestions import Suggestion, load_suggestions, save_suggestions
from aspects_db.pipeline.selection.pool import Integers
from aspects_db.pipeline.snapshot import take_snapshot
from aspects_db.progress import Progress, silent
from aspects_db.workspace import Workspace

MODEL = "google/siglip-base-patch16-224"

# What else a photo may be of, so that a spec with one noun has rivals for it too.
_COMMON_NOUNS = (
    *("person", "dog", "cat", "bird", "horse", "car", "boat", "building", "room", "street"),
    *("tree", "flower", "mountain", "beach", "sky", "meal", "toy", "sign", "drawing", "machine"),
)


class Scorer:
    def __init__(self, nouns: Sequence[str]) -> None:
        self._nouns = list(dict.fromkeys([*nouns, *_COMMON_NOUNS]))
        self._prompts = embed_texts(MODEL, [_prompt(noun) for noun in self._nouns])

    def noun(self, images: Features, noun: str) -> float:
        """The share of other nouns that fit a photo worse than this one does, on average."""
        fits, own = images @ self._prompts.T, self._nouns.index(noun)
        return float((fits[:, [own]] > np.delete(fits, own, axis=1)).mean())

    def polarity(
        self, images: Features, opposite: Features, adjective: str, noun: str, others: Sequence[str]
    ) -> float:
        """The chance that one of `images` leans further to `adjective`, and from the `others`,
        than one of `opposite` does. Comparing photos cancels a model's liking for either word.
        """
        texts = embed_texts(MODEL, [_prompt(f"{word} {noun}") for word in (adjective, *others)])
        direction = texts[0] - texts[1:].mean(axis=0)
        leads = (images @ direction)[:, None] - opposite @ direction
        return float((np.sign(leads).mean() + 1) / 2)


def suggest(workspace: Workspace, progress: Progress = silent) -> list[Suggestion]:
    """Score the queue in its order. Each score is saved at once, so reviewers need not wait."""
    check_features(MODEL)
    saved = load_suggestions(workspace.root)
    board = Board.of(take_snapshot(workspace))
    if not board.queue:
        return []
    scorer, pairs = Scorer(board.snapshot.lexicon.nouns), board.snapshot.pool.pairs
    scored = []
    for done, words in enumerate(board.queue):
        progress("Scoring pairs", done, len(board.queue))
        if not len(images := _embed_sample(workspace, board.rows(board.pair_links(words)))):
            continue
        links, polarity = board.opposite_links(words), None
        if len(opposite := _embed_sample(workspace, board.rows(links))):
            others = sorted(pairs[pair].adjective for pair in links["pair"].unique())
            polarity = scorer.polarity(images, opposite, *words, others)
        saved[words] = Suggestion(
            adjective=words[0],
            noun=words[1],
            model=MODEL,
            photos=len(images),
            noun_score=scorer.noun(images, words[1]),
            polarity_score=polarity,
        )
        save_suggestions(workspace.root, saved)
        scored.append(saved[words])
    progress("Scoring pairs", len(board.queue), len(board.queue))
    return scored


def _embed_sample(workspace: Workspace, ranked: Integers) -> Features:
    tried: set[int] = set()
    while True:  # a photo that turns out to be dead gives way to the next
        sample = draw_sample(workspace, ranked, SAMPLE_SIZE)
        if not (missing := [one.row for one in sample if not one.image and one.row not in tried]):
            break
        fetch_images(workspace, missing)
        tried.update(missing)
    with tempfile.TemporaryDirectory() as folder:
        files = {one.image.sha256: Path(folder, f"{one.row}.jpg") for one in sample if one.image}
        for sha256, file in files.items():
            file.write_bytes(workspace.images.get(sha256))
        return extract_features(MODEL, list(files.values()))


def _prompt(phrase: str) -> str:
    return f"a photo of {'an' if phrase[0] in 'aeiou' else 'a'} {phrase}."
