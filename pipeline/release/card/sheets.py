"""A contact sheet of each cell, with its credits."""

import io
from collections.abc import Callable
from typing import Any

import pandas as pd
from PIL import Image, UnidentifiedImageError

from aspects_db.errors import BadInput
from aspects_db.pipeline.release.card.markdown import folded, link, text
from aspects_db.pipeline.release.card.page import Page
from aspects_db.pipeline.release.card.rights import license_of
from aspects_db.pipeline.release.format import SIDE, Record
from aspects_db.spec import cell_name
from aspects_db.thesaurus.lexicon import LEFT, RIGHT, SIDE_NAMES

_COLUMNS, _TILE, _GAP = 6, (125, 94), 4  # a 500 x 375 JPEG decodes straight to this size
Row = dict[Any, Any]


def add_contact_sheets(
    page: Page, record: Record, shareable: pd.DataFrame, read_image: Callable[[str], bytes]
) -> None:
    """Checksums are as good as random, so the choice flatters no cell. Train is shown first."""
    if shareable.empty:
        return
    page.add(
        "## Samples",
        "A random few of each cell's images that may be shared: left above, and right below.",
    )
    ordered = shareable.assign(held_out=shareable["split"] != "train")
    sides: dict[tuple[str, str, int], list[Row]] = {}
    chosen = ordered.sort_values(["held_out", "sha256"]).groupby(SIDE).head(_COLUMNS)
    for row in chosen.to_dict("records"):
        sides.setdefault((row["noun"], row["aspect"], row["polarity"]), []).append(row)
    for number, cell in enumerate(record.counts.cells, 1):
        name = cell_name(cell.noun, cell.aspect)
        lines = [sides.get((cell.noun, cell.aspect, side), []) for side in (LEFT, RIGHT)]
        if any(lines):
            page.add(f"### {text(name)}")
            page.show(f"cell-{number}.jpg", name, _sheet(lines, read_image))
            credits = (
                f"{SIDE_NAMES[side].title()}: {'; '.join(map(_credit, line)) or 'none'}."
                for side, line in zip((LEFT, RIGHT), lines, strict=True)
            )
            page.add(folded("Adjectives and credits", "\n\n".join(credits)))


def _sheet(lines: list[list[Row]], read_image: Callable[[str], bytes]) -> bytes:
    """Nothing is cropped, as some licences forbid it."""
    width, height = (edge + _GAP for edge in _TILE)
    sheet = Image.new("RGB", (width * max(map(len, lines)), height * len(lines)), "white")
    for y, line in enumerate(lines):
        for x, row in enumerate(line):
            try:
                image = Image.open(io.BytesIO(read_image(row["sha256"])), formats=["JPEG"])
                image.thumbnail(_TILE, reducing_gap=1)
                corner = (width - image.width) // 2, (height - image.height) // 2
                sheet.paste(image, (x * width + corner[0], y * height + corner[1]))
            except (UnidentifiedImageError, Image.DecompressionBombError):
                raise BadInput(f"{row['file']} is damaged: it is not a usable JPEG.") from None
    output = io.BytesIO()
    sheet.save(output, "JPEG", quality=85)
    return output.getvalue()


def _credit(row: Row) -> str:
    title, owner = (row[key] if isinstance(row[key], str) else "" for key in ("title", "owner"))
    photo = link(title[:60] or f"photo {row['photo_id']}", row["page_url"])
    licence = link(*license_of(row["license"]))
    return f"*{text(row['adjective'])}*, {photo} by {text(owner or 'an unknown owner')}, {licence}"
