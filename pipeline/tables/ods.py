"""OpenDocument spreadsheets.

The libraries for them build a whole sheet in memory, in which a few bytes can repeat a cell a
billion times.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, islice, repeat
from operator import itemgetter
from typing import IO
from xml.etree.ElementTree import Element, iterparse

from aspects_db.pipeline.tables.header import HEADER_WITHIN
from aspects_db.pipeline.tables.remote import File
from aspects_db.pipeline.tables.rows import Unpacked
from aspects_db.pipeline.tables.sheets import CellError, Sheet

CONTENT = "content.xml"

_OFFICE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "text")
)
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_WHITE_SPACE = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
_CELL_BYTES = 8


def ods_sheets(path: File, open_content: Callable[[], IO[bytes]]) -> Iterator[Sheet]:
    """All lie in one part. Only a sheet that is read past its top costs a second pass over it."""

    def all_rows() -> Iterator[tuple[int, list[object]]]:
        with open_content() as content:
            yield from _numbered_rows(content, Unpacked(path))

    def rows(number: int, top: list[list[object]]) -> Iterator[list[object]]:
        yield from top
        if len(top) == HEADER_WITHIN:
            own = (cells for sheet, cells in all_rows() if sheet == number)
            yield from islice(own, len(top), None)

    for number, group in groupby(all_rows(), itemgetter(0)):
        yield Sheet(partial(rows, number, [cells for _, cells in islice(group, HEADER_WITHIN)]))


def _numbered_rows(content: IO[bytes], unpacked: Unpacked) -> Iterator[tuple[int, list[object]]]:
    """Each with its sheet's number. The blank rows that pad a sheet to its end are left out."""
    sheet, blanks, parents = 0, 0, list[Element]()
    for event, element in iterparse(content, ("start", "end")):
        if event == "start":
            parents.append(element)
            continue
        parents.pop()
        if element.tag == f"{_TABLE}table":
            sheet, blanks = sheet + 1, 0
        elif element.tag == f"{_TABLE}table-row":
            times = abs(int(element.get(f"{_TABLE}number-rows-repeated", 1)))
            if cells := _cells(element, unpacked):
                unpacked.add(_CELL_BYTES * (blanks + len(cells) * (times - 1)))
                yield from repeat((sheet, []), blanks)
                yield from repeat((sheet, cells), times)
            blanks = 0 if cells else blanks + times
            parents[-1].remove(element)


def _cells(row: Element, unpacked: Unpacked) -> list[object]:
    cells, blanks = list[object](), 0
    for cell in row:
        times = abs(int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
        if (value := _value(cell, unpacked)) != "":
            unpacked.add(_CELL_BYTES * (blanks + times))
            cells += [""] * blanks + [value] * times
        blanks = 0 if value != "" else blanks + times
    return cells


def _value(cell: Element, unpacked: Unpacked) -> object:
    shown = "\n".join(_text(line, unpacked) for line in cell.findall(f"{_TEXT}p"))
    if cell.get(_CALC_TYPE) == "error":
        return CellError(shown)
    if number := cell.get(f"{_OFFICE}value"):
        has_zeros = shown.startswith("0") and shown.lstrip("0") == number
        return shown if has_zeros else float(number)
    return cell.get(f"{_OFFICE}date-value") or shown


def _text(element: Element, unpacked: Unpacked) -> str:
    if space := _WHITE_SPACE.get(element.tag):
        unpacked.add(times := abs(int(element.get(f"{_TEXT}c", 1))))
        return space * times
    inner = (_text(child, unpacked) + (child.tail or "") for child in element)
    return (element.text or "") + "".join(inner)
