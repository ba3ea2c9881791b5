"""The card's chart and its contact sheets."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from aspects_db.errors import BadInput
from aspects_db.pipeline.images.colours import in_srgb
from aspects_db.pipeline.release.card.markdown import plain

_COLOURS = ("#0072b2", "#e69f00", "#009e73")  # told apart with any common colour blindness
# Words stay text, so that any script shows, and ids are the same each time.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "card", "text.parse_math": False, "font.size": 9}
_TILE, _GAP = (125, 94), 4  # a 500 x 375 JPEG decodes straight to this size


def bar_chart(bars: Mapping[str, Sequence[int]], legend: Sequence[str]) -> bytes:
    """An SVG with a bar for each label, stacked from its counts in the order of `legend`."""
    from matplotlib import figure, style  # half a second, which only a card should cost

    counts, output = np.array(list(bars.values())), io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        chart = figure.Figure((8, 0.22 * (len(bars) + 2)))
        axes = chart.add_axes((0.3, 0, 0.62, 1), ylim=(len(bars), -2))
        axes.set_axis_off()  # ticks would take most of the time
        for part, ends, name, colour in zip(
            counts.T, counts.cumsum(1).T, legend, _COLOURS, strict=True
        ):
            axes.barh(range(len(bars)), part, left=ends - part, label=name, color=colour)
        for row, (label, total) in enumerate(zip(bars, counts.sum(1), strict=True)):
            axes.text(0, row, f"{plain(label)[:36]}\xa0\xa0", ha="right", va="center")
            axes.text(total, row, f"\xa0{total:,}", va="center")
        axes.legend(loc="upper left", ncols=len(legend), frameon=False, borderaxespad=0)
        chart.savefig(output, format="svg", metadata={"Date": None, "Creator": None})
    return output.getvalue()


def contact_sheet(lines: list[list[dict[Any, Any]]], read_image: Callable[[str], bytes]) -> bytes:
    """Of manifest rows. Nothing is cropped, as some licences forbid it."""
    width, height = (edge + _GAP for edge in _TILE)
    sheet = Image.new("RGB", (width * max(map(len, lines)), height * len(lines)), "white")
    for y, line in enumerate(lines):
        for x, row in enumerate(line):
            try:
                image = Image.open(io.BytesIO(read_image(row["sha256"])), formats=["JPEG"])
                image.thumbnail(_TILE, reducing_gap=1)
                corner = (width - image.width) // 2, (height - image.height) // 2
                sheet.paste(in_srgb(image), (x * width + corner[0], y * height + corner[1]))
            except (UnidentifiedImageError, Image.DecompressionBombError):
                raise BadInput(f"{row['file']} is damaged: it is not a usable JPEG.") from None
    output = io.BytesIO()
    sheet.save(output, "JPEG", quality=85)
    return output.getvalue()
