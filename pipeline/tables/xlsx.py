"""Workbooks that are zips of XML: xlsx and ODS."""

import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import IO, Any
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.files import ZIP_DAMAGE
from aspects_db.pipeline.tables.header import Wanted
from aspects_db.pipeline.tables.ods import CONTENT, ods_sheets
from aspects_db.pipeline.tables.remote import File
from aspects_db.pipeline.tables.rows import BadRow, Row, Unpacked, quoted
from aspects_db.pipeline.tables.sheets import CellError, Sheet, as_shown, read_sheets
from aspects_db.progress import Progress

MAX_PIECE_BYTES, MAX_PIECE_TAGS = 30_000_000, 400_000

_BLOCK = 1 << 16
_NEXT_PIECE = re.compile(rb"<(?:\w+:)?(?:row|si|table-row)[ />]")
# openpyxl lets through whatever the zip and XML readers raise.
_DAMAGE = (*ZIP_DAMAGE, OSError, LookupError, SyntaxError, ValueError, RuntimeError)


class _Archive(ZipFile):
    """Measures each part that openpyxl asks for, before it is given. Others are never unpacked."""

    def __init__(self, file: IO[bytes], path: File) -> None:
        super().__init__(file)
        self._path, self._unpacked, self._measured = path, Unpacked(path), set[str]()

    def open(self, name: Any, *_: Any, **__: Any) -> IO[bytes]:
        if name not in self._measured:
            self._measured.add(name)
            self._unpacked.add(self.getinfo(name).file_size)
            self._measure(name)
        return super().open(name)

    def read(self, name: Any, *_: Any, **__: Any) -> bytes:
        self._measure(name, whole=True)
        with self.open(name) as part:
            return part.read(MAX_PIECE_BYTES)

    def _measure(self, name: str, *, whole: bool = False) -> None:
        """openpyxl holds a piece at a time: a row, a shared string, or a whole part like styles."""
        size = tags = 0
        with super().open(name) as part:
            while block := part.read(_BLOCK):
                if not whole and _NEXT_PIECE.search(block):
                    size = tags = 0
                size, tags = size + len(block), tags + block.count(b"<")
                if size > MAX_PIECE_BYTES or tags > MAX_PIECE_TAGS:
                    raise BadInput(
                        f"{self._path}: a row or other piece of {quoted(name)} passes the limit of "
                        f"{MAX_PIECE_BYTES // 10**6} MB or {MAX_PIECE_TAGS:,} XML tags. "
                        "Save the sheet as CSV."
                    )


def read_zipped(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    warnings.filterwarnings("ignore", module="openpyxl")  # of styles and such that it would drop
    try:
        with wanted.path.open("rb") as file, _Archive(file, wanted.path) as archive:
            if CONTENT in archive.namelist():
                sheets = ods_sheets(wanted.path, partial(archive.open, CONTENT))
            else:
                book = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
                book.archive = archive
                book.read()
                sheets = (Sheet(partial(_rows, one), one.max_row) for one in book.wb.worksheets)
            yield from read_sheets(sheets, wanted, progress)
    except _DAMAGE as error:
        raise BadInput(
            f"{wanted.path} is damaged, or is an archive other than an xlsx or ODS workbook "
            f"({error}). Unpack it, or save it again as xlsx or CSV."
        ) from None


def _rows(sheet: Any) -> Iterator[list[object]]:
    sheet.reset_dimensions()  # some programs state too small a range, which would hide rows
    return (list(map(_value, row)) for row in sheet.rows)


def _value(cell: Any) -> object:
    if cell.data_type == "n" and cell.value is not None:
        return as_shown(cell.value, cell.number_format)
    return CellError(cell.value) if cell.data_type == "e" and cell.value else cell.value
