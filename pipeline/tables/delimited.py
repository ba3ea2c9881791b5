"""CSV and its kin."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import HEADER_WITHIN, Wanted
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH, TOO_LONG, BadRow, Row

MAX_ROW_LINES = 500

_SEPARATORS = ",\t;|"
_DECLARATION = re.compile(r'"?sep=([^\w\s"]|\t)', re.IGNORECASE)
_UNCLOSED = 'a quote (") opens here and is not closed'

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_LENGTH + 1))


def read_delimited(lines: Iterator[str], wanted: Wanted) -> Iterator[Row | BadRow]:
    top = list(islice(lines, HEADER_WITHIN))
    if top and ("\0" in top[0] or len(top[0]) > MAX_ROW_LENGTH):
        raise BadInput(
            f"{wanted.path} is not a table: its first line is not text, or is longer than "
            f"{MAX_ROW_LENGTH:,} characters. Save it as CSV, TSV, xlsx, Parquet or JSON Lines."
        )
    declared = _DECLARATION.match(top[0]) if top else None
    # The right separator is the one that makes a header of some line.
    trials = [
        (at, separator)
        for at in range(bool(declared), len(top))
        for separator in (declared[1] if declared else _SEPARATORS)
    ]
    at, separator = trials[wanted.choose(_split(top[at], one) for at, one in trials)]
    header = _split(top[at], separator)
    positions = wanted.locate(header).items()
    width = len(header)
    for line, cells in _records(chain(top[at + 1 :], lines), separator, width, at + 2):
        if isinstance(cells, str):
            yield BadRow(line, cells)
        elif len(cells) > width and any(cells[width:]):
            yield BadRow(
                line,
                f"it has {len(cells)} values, but the header has {width}. "
                f"Put quotes around a value that holds {separator!r}",
            )
        elif any(cells) and cells != header:  # joined files repeat their header
            cells += [""] * (width - len(cells))
            yield Row(line, {name: cells[position] for name, position in positions})


def _split(line: str, separator: str) -> list[str]:
    """One line's values, however it is quoted."""
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _records(
    lines: Iterator[str], separator: str, width: int, line: int
) -> Iterator[tuple[int, list[str] | str]]:
    """Each record's first line, and its values or its fault.

    The lines that an unclosed quote swallows are read again, so it costs only its own row.
    """
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        length = 0
        while text := again.popleft() if again else next(lines, ""):
            length = len(text) + (length if taken else 0)
            taken.append(text)
            if length > MAX_ROW_LENGTH or len(taken) > MAX_ROW_LINES:
                raise csv.Error
            yield text

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                if len(taken) > 1 and _are_rows(taken, cells, separator, width):
                    raise csv.Error
                yield line, [cell.strip() for cell in cells]
                line += len(taken)
                taken.clear()
        except csv.Error:
            yield line, _alone(taken[0], separator, width)
            line += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()
        else:
            return


def _are_rows(lines: list[str], cells: list[str], separator: str, width: int) -> bool:
    """Whether a value of several lines is really rows that lie between two stray quotes."""
    value = max(cells, key=lambda cell: cell.count("\n") + cell.count("\r"))
    # With fewer separators than three, a true value of several lines could fit by chance.
    return value.count(separator) >= max(width - 1, 3) and all(
        text.count(separator) == width - 1 for text in lines if text.strip()
    )


def _alone(line: str, separator: str, width: int) -> list[str] | str:
    """A line that breaks the quoting rules: its values if they are still plain, or its fault."""
    if len(line) > MAX_ROW_LENGTH:
        return TOO_LONG
    if separator == "\t" and line.count("\t") == width - 1:
        return [cell.strip() for cell in line.split("\t")]  # much TSV knows no quoting
    return _UNCLOSED if line.count('"') % 2 else _split(line, separator)
