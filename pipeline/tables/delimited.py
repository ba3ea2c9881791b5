"""CSV and its kin."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from itertools import chain, islice, tee
from typing import Final

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import HEADER_WITHIN, Wanted
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH, TOO_LONG, BadRow, Row

MAX_ROW_LINES = 500

_SEPARATORS = ",\t;|"
_DECLARATION = re.compile(r'"?sep=([^\w\s"]|\t)', re.IGNORECASE)
_UNCLOSED = 'a quote (") opens here and is not closed'
_BOTH_WAYS = (
    "%s: lines %d to %d may be one row with a quoted value, or rows with stray quotes. Such lines "
    "were read as %s. `import` takes --quotes for the first, and --no-quotes for the second."
)

log = logging.getLogger(__name__)
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_LENGTH + 1))


def read_delimited(lines: Iterator[str], wanted: Wanted) -> Iterator[Row | BadRow]:
    top = list(islice(lines, HEADER_WITHIN))
    if top and ("\0" in top[0] or len(top[0]) > MAX_ROW_LENGTH):
        raise BadInput(
            f"{wanted.path} is not a table: its first line is not text, or is longer than "
            f"{MAX_ROW_LENGTH:,} characters. Save it as CSV, TSV, xlsx, Parquet or JSON Lines."
        )
    declared = _DECLARATION.match(top[0]) if top else None
    find = _find_header if wanted.has_header else _number_columns
    at, separator, header = find(
        top, bool(declared), declared[1] if declared else _SEPARATORS, wanted
    )
    positions = wanted.locate(header).items()
    usual = "the header has" if wanted.has_header else "most rows have"
    lines, top = chain(iter(top[at + 1 :]), lines), []  # to let go of them once they are read
    for line, values in _records(lines, at + 2, separator, header, wanted):
        if isinstance(values, str):
            yield BadRow(line, values)
            continue
        cells = [cell.strip() for cell in values] + [""] * (len(header) - len(values))
        if any(cells[len(header) :]):
            yield BadRow(
                line,
                f"it has {len(cells)} values, but {usual} {len(header)}. "
                f"Put quotes around a value that holds {separator!r}",
            )
        # Joined files repeat their header, and a pasted table may end in Markdown's fence.
        elif (cells != header or not wanted.has_header) and "".join(cells) not in ("", "```"):
            yield Row(line, {name: cells[position] for name, position in positions})


def _find_header(
    top: list[str], first: int, separators: str, wanted: Wanted
) -> tuple[int, str, list[str]]:
    """Its index, the separator, and its cells. The right separator makes a header of some line."""
    trials = [(at, separator) for at in range(first, len(top)) for separator in separators]
    at, separator = trials[wanted.choose(_split(top[at], one) for at, one in trials)]
    return at, separator, _split(top[at], separator)


def _number_columns(
    top: list[str], first: int, separators: str, wanted: Wanted
) -> tuple[int, str, list[str]]:
    """Likewise with no header. The right separator gives the most lines one width."""
    if not (lines := [line for line in top[first:] if line.strip()]):
        raise BadInput(f"{wanted.path} is empty.")

    def fit(separator: str) -> tuple[bool, int, bool, int]:
        is_quoted = separator != "\t" if wanted.quotes is None else wanted.quotes
        quoting: Final = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
        widths = [1]
        with suppress(csv.Error):
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting)
            widths = list(map(len, rows))
        [(width, count)] = Counter(widths).most_common(1)
        return width > 1, 100 * count // len(widths), separator == "\t", width

    separator = max(separators, key=fit)
    return first - 1, separator, wanted.positions(fit(separator)[-1])


def _split(line: str, separator: str) -> list[str]:
    """One line's values, however it is quoted."""
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _records(
    lines: Iterator[str], line: int, separator: str, header: list[str], wanted: Wanted
) -> Iterator[tuple[int, list[str] | str]]:
    """Each record's first line, and its values or its fault. A fault costs only that line."""
    quoting: Final = csv.QUOTE_NONE if wanted.quotes is False else csv.QUOTE_MINIMAL
    model = csv.reader([], delimiter=separator, skipinitialspace=True, quoting=quoting, strict=True)
    (lines,) = tee(lines, 1)  # a copy of which can look ahead for the closing quote
    told = False
    for first in lines:
        if '"' not in first and len(first) <= MAX_ROW_LENGTH:  # most lines, and much quicker
            yield line, first.split(separator)
            line += 1
            continue
        reader = csv.reader(chain([first], islice(copy(lines), MAX_ROW_LINES - 1)), model.dialect)
        try:
            cells, texts = next(reader), [first, *islice(lines, reader.line_num - 1)]
        except csv.Error:
            cells, texts = None, [first]
        in_doubt = wanted.quotes is None and (cells is None or len(texts) > 1)
        widths = (text.count(separator) + 1 for text in texts if text.strip())
        could_be_rows = in_doubt and set(widths) == {len(header)}
        if could_be_rows and cells and not told:
            told, taken = True, "rows" if separator == "\t" else "one row"
            log.warning(_BOTH_WAYS, wanted.path, line, line + len(texts) - 1, taken)
        if len(first) > MAX_ROW_LENGTH:
            yield line, TOO_LONG
        elif could_be_rows and separator == "\t":  # much TSV knows no quoting
            yield from enumerate((text.split("\t") for text in texts), line)
        else:
            yield line, cells or (_UNCLOSED if first.count('"') % 2 else _split(first, separator))
        line += len(texts)
