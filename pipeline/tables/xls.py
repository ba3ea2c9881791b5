"""Excel's older workbooks, which are too small to need streaming."""

import io
import struct
from collections.abc import Iterator
from functools import partial
from typing import Any

import xlrd

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import Wanted
from aspects_db.pipeline.tables.rows import BadRow, Row
from aspects_db.pipeline.tables.sheets import CellError, Sheet, as_shown, read_sheets
from aspects_db.progress import Progress

_DAMAGE = (
    *(xlrd.XLRDError, xlrd.compdoc.CompDocError),
    *(AssertionError, LookupError, ValueError, OverflowError, struct.error),
)


def read_xls(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    options = {"formatting_info": True, "ragged_rows": True, "logfile": io.StringIO()}
    try:
        with wanted.path.open("rb") as file:
            book = xlrd.open_workbook(file_contents=file.read(), on_demand=True, **options)
        sheets = (Sheet(partial(_rows, sheet), sheet.nrows) for sheet in book)
        yield from read_sheets(sheets, wanted, progress)
    except _DAMAGE:
        raise BadInput(
            f"{wanted.path} is damaged or encrypted, or is not a workbook. Save it as xlsx or CSV."
        ) from None


def _rows(sheet: Any) -> Iterator[list[object]]:
    return ([_value(cell, sheet.book) for cell in row] for row in sheet.get_rows())


def _value(cell: Any, book: Any) -> object:
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return CellError(xlrd.error_text_from_code[cell.value])
    if cell.ctype == xlrd.XL_CELL_DATE:
        return xlrd.xldate_as_datetime(cell.value, book.datemode)
    if cell.ctype == xlrd.XL_CELL_NUMBER:
        form = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
        return as_shown(cell.value, form or "")
    return cell.value
