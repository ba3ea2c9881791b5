"""Bar charts as SVG text. Every build draws them, and importing matplotlib takes half a second."""

from collections.abc import Mapping, Sequence
from html import escape

from aspects_db.pipeline.release.card.markdown import plain

_COLOURS = ("#0072b2", "#e69f00", "#009e73")  # told apart with any common colour blindness
_WIDTH, _ROW, _TOP, _MARGIN = 720, 20, 40, 12
_LETTER, _LONGEST_LABEL = 7, 40


def bar_chart(title: str, bars: Mapping[str, Sequence[int]], legend: Sequence[str] = ()) -> bytes:
    """A horizontal bar for each label, stacked from its counts in the order of `legend`."""
    labels = [plain(label)[:_LONGEST_LABEL] for label in bars]
    start = 2 * _MARGIN + _LETTER * max(map(len, labels), default=0)
    scale = (_WIDTH - start - 80) / max([1, *map(sum, bars.values())])
    height = _TOP + _ROW * len(bars) + _MARGIN
    parts = [_box(0, 0, _WIDTH, height, "#fff"), _words(_MARGIN, 22, title, 'font-weight="bold"')]
    for place, name in enumerate(legend):
        x = _WIDTH - 70 * (len(legend) - place)
        parts += [_box(x, 12, 11, 11, _COLOURS[place]), _words(x + 16, 22, name)]
    for row, (label, counts) in enumerate(zip(labels, bars.values(), strict=True)):
        end, y = float(start), _TOP + _ROW * row
        parts.append(_words(start - 8, y + 12, label, 'text-anchor="end"'))
        for count, colour in zip(counts, _COLOURS, strict=False):
            parts.append(_box(end, y, count * scale, _ROW - 5, colour))
            end += count * scale
        parts.append(_words(end + 6, y + 12, f"{sum(counts):,}"))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#222">'
    )
    return "\n".join([opening, *parts, "</svg>\n"]).encode()


def _box(x: float, y: int, width: float, height: int, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def _words(x: float, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(words)}</text>'
