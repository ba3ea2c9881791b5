"""The dataset card: a README and its pictures, written from a release's record and manifest."""

from aspects_db.pipeline.release.card.composition import noun_by_aspect
from aspects_db.pipeline.release.card.making import make_card
from aspects_db.pipeline.release.card.page import CARD_FOLDER

__all__ = ["CARD_FOLDER", "make_card", "noun_by_aspect"]
