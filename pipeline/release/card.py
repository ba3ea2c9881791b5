"""A release's README."""

import re
from collections.abc import Iterable, Sequence

from aspects_db.pipeline.licenses import FLICKR_NOTICE
from aspects_db.pipeline.release.format import CellCount, Record


def noun_by_aspect(cells: Sequence[CellCount]) -> tuple[list[str], list[list[object]]]:
    """The paper's Table 3, as a header and rows."""
    aspects = sorted({cell.aspect for cell in cells})
    images = {(cell.noun, cell.aspect): cell.images for cell in cells}
    nouns = sorted({cell.noun for cell in cells})
    return ["noun", *aspects], [[n, *(images.get((n, a)) for a in aspects)] for n in nouns]


def write_card(record: Record) -> str:
    unseen = sum(verdict.unseen for verdict in record.verdicts)
    paragraphs = [
        f"# {_text(record.name)}",
        _text(record.spec.release.description),
        f"{record.counts.images:,} images in {len(record.counts.cells)} cells. Each cell has as "
        "many images on its left side (polarity -1) as on its right (+1), and no image is used "
        "twice. `manifest.parquet` has a row for each image, with its credit and licence.",
        _table(*noun_by_aspect(record.counts.cells)),
        f"{_text(record.approval.reviewer)} approved the review. "
        f"{len(record.verdicts) - unseen} pairs have a reviewer's verdict, and {unseen} were "
        "accepted unseen. The labels are tags; nobody checked them image by image.",
        FLICKR_NOTICE,
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [map(_text, header), ["---"] * len(header), *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(value: object) -> str:
    """Users' words, which must not become Markdown."""
    words = " ".join(str("" if value is None else value).split())
    return re.sub(r"([\\`*_\[\]<>|#&!])", r"\\\1", words)
