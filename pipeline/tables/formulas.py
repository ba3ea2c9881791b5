"""Users' text in a CSV file that we write and read back. A spreadsheet must not run it."""

import re

_FORMULA = re.compile(r"'*([=+@]|-.*[^\w-])")


def as_cell(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
