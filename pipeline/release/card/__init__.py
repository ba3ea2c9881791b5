"""The dataset card: a README and its pictures, written from a release's record and manifest."""

from aspects_db.pipeline.release.card.facts import noun_by_aspect
from aspects_db.pipeline.release.card.making import CARD_FOLDER, make_card

__all__ = ["CARD_FOLDER", "make_card", "noun_by_aspect"]
