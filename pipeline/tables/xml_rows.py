"""XML as pandas writes it: an element for each row, with its columns as children or attributes."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import ParseError, XMLPullParser

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.files import open_decoded
from aspects_db.pipeline.tables.header import Wanted
from aspects_db.pipeline.tables.json_lines import read_objects
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH, BadRow, Row, Unpacked
from aspects_db.progress import Progress

_BLOCK = 1 << 16


def read_xml(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    return read_objects(enumerate(_objects(wanted, progress), 1), wanted)


def _objects(wanted: Wanted, progress: Progress) -> Iterator[dict[str, str]]:
    parser: Any = XMLPullParser(("start", "end"))
    unpacked, parents, in_row = Unpacked(wanted.path), [], 0
    try:
        with open_decoded(wanted.path, progress, wanted.encoding) as text:
            while block := text.read(_BLOCK):
                unpacked.add(len(block))
                if (in_row := in_row + len(block)) > 2 * MAX_ROW_LENGTH:
                    raise ParseError(f"a row passes {MAX_ROW_LENGTH:,} characters")
                parser.feed(block)
                for event, element in parser.read_events():
                    if event == "start":
                        parents.append(element)
                        continue
                    parents.pop()
                    if len(parents) == 1:
                        cells = element.attrib | {one.tag: one.text or "" for one in element}
                        yield {name.rpartition("}")[2]: cell for name, cell in cells.items()}
                        parents[0].remove(element)
                        in_row = 0
        parser.close()
    except ParseError as error:
        raise BadInput(f"{wanted.path} is not a table in XML ({error}). Save it as CSV.") from None
