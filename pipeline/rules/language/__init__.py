"""Finding pairs in running text."""

from aspects_db.pipeline.rules.language.finding import MAX_TEXT, PairFinder
from aspects_db.pipeline.rules.language.vocabulary import plurals

__all__ = ["MAX_TEXT", "PairFinder", "plurals"]
