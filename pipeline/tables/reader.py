"""Telling a table's kind from its content, and reading it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.delimited import read_delimited
from aspects_db.pipeline.tables.files import guess_encoding, open_bytes, open_text
from aspects_db.pipeline.tables.header import HEADER_WITHIN, Wanted
from aspects_db.pipeline.tables.json_lines import read_json_lines
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH, TOO_LONG, BadRow, Row, Unpacked
from aspects_db.progress import Progress, silent

_XLSX, _PARQUET, _XLS = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_STRAY_BYTE = re.compile("[\ud800-\udfff]")


def read_rows(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    one_of: Sequence[str] = (),
    headings: Mapping[str, Sequence[str]] | None = None,
    advice: str = "Add or rename a column.",
    encoding: str | None = None,
    quotes: bool | None = None,
    fill: bool = True,
    progress: Progress = silent,
) -> Iterator[Row | BadRow]:
    """Stream a table's rows, each with a value for every column that was asked for.

    The table must have all the `required` columns, and at least one of `one_of`; if not, the
    error ends with `advice`. `headings` gives what a column is called, where that is not its name.
    Without `fill`, a row has only the columns that the table has.
    A file that is unreadable as a whole raises BadInput, perhaps after some rows: read to the end
    before changing anything.
    """
    names = [*required, *one_of, *optional]
    wanted = Wanted(
        path,
        {name: (headings or {}).get(name, [name]) for name in names},
        [[name] for name in required] + ([one_of] if one_of else []),
        advice,
        encoding_of(path, encoding),
        quotes,
    )
    blank, unpacked = dict.fromkeys(names if fill else (), ""), Unpacked(path)
    for row in _read_any(wanted, progress):
        if isinstance(row, BadRow):
            yield row
        elif len(text := "".join(row.values.values())) > MAX_ROW_LENGTH:
            yield BadRow(row.line, TOO_LONG)
        elif "\0" in text:
            yield BadRow(row.line, "it holds a NUL character. Remove it")
        elif not text.isascii() and _STRAY_BYTE.search(text):
            yield BadRow(row.line, "it holds bytes that are not text. Save the file as UTF-8")
        else:
            unpacked.add(len(text))
            yield Row(row.line, blank | row.values)


def encoding_of(path: Path, given: str | None = None) -> str | None:
    """How a table's text is to be read. None for a workbook or Parquet, which leave no doubt."""
    return None if _start(path) in (_XLSX, _PARQUET, _XLS) else given or guess_encoding(path)


def _start(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} is a folder or a pipe, not a file.")
    with open_bytes(path) as stream:
        return stream.read(4)


def _read_any(wanted: Wanted, progress: Progress) -> Iterator[Row | BadRow]:
    path = wanted.path
    # The readers of these two kinds are slow to import.
    if (start := _start(path)) == _XLSX:
        from aspects_db.pipeline.tables.xlsx import read_xlsx

        yield from read_xlsx(wanted, progress)
    elif start == _PARQUET:
        from aspects_db.pipeline.tables.parquet import read_parquet

        yield from read_parquet(wanted, progress)
    elif start == _XLS:
        raise BadInput(f"{path} is an old (.xls) or encrypted workbook. Save it as xlsx or CSV.")
    else:
        with open_text(path, progress, wanted.encoding) as lines:
            top = list(islice(lines, HEADER_WITHIN))
            opening = "".join(line[:100] for line in top)
            if re.match(r"\s*\[\s*\{", opening):
                raise BadInput(
                    f"{path} is a JSON array, not JSON Lines. Write one object on each line, "
                    "as `jq -c '.[]'` does."
                )
            is_json = re.match(r"\s*\{", opening) or {".jsonl", ".ndjson"} & set(path.suffixes)
            lines, top = chain(iter(top), lines), []  # to let go of them once they are read
            yield from (read_json_lines if is_json else read_delimited)(lines, wanted)
