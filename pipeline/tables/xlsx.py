"""Excel workbooks. The table is the first sheet that has the wanted columns."""

import re
import warnings
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any
from zipfile import BadZipFile

from openpyxl import load_workbook

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import HEADER_WITHIN, Wanted
from aspects_db.pipeline.tables.rows import BadRow, Row, as_text, quoted
from aspects_db.progress import Progress

# openpyxl lets through whatever the zip and XML readers raise.
_DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, LookupError, SyntaxError, ValueError)


def read_xlsx(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    warnings.filterwarnings("ignore", module="openpyxl")  # of styles and such that it would drop
    try:
        with wanted.path.open("rb") as file:
            sheets = load_workbook(file, read_only=True, data_only=True).worksheets
            yield from _read_sheets(sheets, wanted, progress)
    except _DAMAGE as error:
        raise BadInput(
            f"{wanted.path} is damaged, or is an archive other than an xlsx workbook ({error}). "
            "Unpack it, or save it again as xlsx or CSV."
        ) from None


def _read_sheets(sheets: list[Any], wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    trials = []
    for sheet in sheets:
        total = sheet.max_row
        sheet.reset_dimensions()  # some programs state too small a range, which would hide rows
        for line, cells in enumerate(islice(sheet.rows, HEADER_WITHIN), 1):
            trials.append((sheet, total, line, [_text(cell) for cell in cells]))
    sheet, total, above, header = trials[wanted.choose(trial[-1] for trial in trials)]
    positions = wanted.locate(header)
    needed = [name for group in wanted.required for name in group]
    for line, cells in enumerate(islice(sheet.rows, above, None), above + 1):
        if line % 1000 == 0:
            progress(f"Reading {wanted.path.name} (rows)", line, total and max(total, line))
        texts = [_text(cell) for cell in cells]
        if not any(texts) or texts == header:
            continue
        present = {name: at for name, at in positions.items() if at < len(cells)}
        if errors := [
            name for name in needed if name in present and cells[present[name]].data_type == "e"
        ]:
            yield BadRow(line, f"{errors[0]} holds the error {quoted(texts[present[errors[0]]])}")
        else:
            yield Row(line, {name: texts[at] for name, at in present.items()})


def _text(cell: Any) -> str:
    text = as_text(cell.value)
    if cell.data_type == "n" and text.isdigit() and re.fullmatch("00+", cell.number_format):
        return text.zfill(len(cell.number_format))  # the leading zeros that the sheet shows
    return text
