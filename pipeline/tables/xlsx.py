"""Excel workbooks. The table is the first sheet that has the wanted columns."""

import re
import warnings
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from openpyxl.reader.excel import ExcelReader

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import HEADER_WITHIN, Wanted
from aspects_db.pipeline.tables.remote import File
from aspects_db.pipeline.tables.rows import (
    MAX_ROW_LENGTH,
    TOO_LONG,
    BadRow,
    Row,
    Unpacked,
    as_text,
    quoted,
)
from aspects_db.progress import Progress

MAX_SHEET_ROWS = 1_048_576  # Excel's own limit
MAX_PIECE_BYTES, MAX_PIECE_TAGS = 30_000_000, 400_000

_BLOCK = 1 << 16
_NEXT_PIECE = re.compile(rb"<(?:\w+:)?(?:row|si)[ />]")
# openpyxl lets through whatever the zip and XML readers raise.
_DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, LookupError, SyntaxError, ValueError)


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


def read_xlsx(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    warnings.filterwarnings("ignore", module="openpyxl")  # of styles and such that it would drop
    try:
        with wanted.path.open("rb") as file, _Archive(file, wanted.path) as archive:
            book = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
            book.archive = archive
            book.read()
            yield from _read_sheets(book.wb.worksheets, wanted, progress)
    except _DAMAGE as error:
        raise BadInput(
            f"{wanted.path} is damaged, or is an archive other than an xlsx workbook ({error}). "
            "Unpack it, or save it again as xlsx or CSV."
        ) from None


def _read_sheets(sheets: list[Any], wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    trials = []

    def candidates() -> Iterator[list[str]]:
        for sheet in sheets:
            total = sheet.max_row
            sheet.reset_dimensions()  # some programs state too small a range, which would hide rows
            for line, cells in enumerate(islice(sheet.rows, HEADER_WITHIN), 1):
                trials.append((sheet, total, line))
                yield _texts(cells) or []

    if wanted.has_header:
        sheet, total, above = trials[wanted.choose(candidates())]
        rows = islice(sheet.rows, above - 1, None)
        header = _texts(next(rows)) or []
    else:
        sheets = sheets[:1]
        header = wanted.positions(max(map(len, candidates()), default=0))
        rows, total, above = sheets[0].rows, None, 0
    positions = wanted.locate(header)
    needed = [name for group in wanted.required for name in group]
    for line, cells in enumerate(rows, above + 1):
        if line % 1000 == 0:
            progress(f"Reading {wanted.path.name} (rows)", line, total and max(total, line))
        if line > MAX_SHEET_ROWS:
            raise BadInput(
                f"{wanted.path} has more rows than Excel's limit of {MAX_SHEET_ROWS:,}. "
                "Save it as CSV."
            )
        if (texts := _texts(cells)) is None:
            yield BadRow(line, TOO_LONG)
        if not texts or not any(texts) or (wanted.has_header and texts == header):
            continue
        # A sheet leaves out the blank cells at the end of a row.
        values = {name: texts[at] if at < len(texts) else "" for name, at in positions.items()}
        errors = (n for n in needed if values.get(n) and cells[positions[n]].data_type == "e")
        if name := next(errors, None):
            yield BadRow(line, f"{name} holds the error {quoted(values[name])}")
        else:
            yield Row(line, values)


def _texts(cells: tuple[Any, ...]) -> list[str] | None:
    """None for a row that is too long, as it is when thousands of cells share one long string."""
    length = sum(len(cell.value) for cell in cells if isinstance(cell.value, str))
    return list(map(_text, cells)) if length <= MAX_ROW_LENGTH else None


def _text(cell: Any) -> str:
    text = as_text(cell.value)
    if cell.data_type == "n" and text.isdigit() and re.fullmatch("00+", cell.number_format):
        return text.zfill(len(cell.number_format))  # the leading zeros that the sheet shows
    return text
