"""What an import met, counted in flat memory."""

from dataclasses import dataclass, field

from aspects_db.pipeline.tables import BadRow
from aspects_db.pipeline.tables.rows import quoted

_BAD_ROWS_SHOWN = 20
_EXAMPLES_SHOWN = 5


@dataclass
class Examples:
    """A count of rows, with the first few distinct values among them."""

    count: int = 0
    lines: dict[str, int] = field(default_factory=dict)

    def add(self, line: int, value: str) -> None:
        self.count += 1
        if value and len(self.lines) < _EXAMPLES_SHOWN:
            self.lines.setdefault(value, line)

    def __str__(self) -> str:
        return "".join(f"\n  line {line}: {quoted(value)}" for value, line in self.lines.items())


@dataclass
class ImportReport:
    rows: int = 0
    bad_rows: int = 0
    first_bad_rows: list[BadRow] = field(default_factory=list)
    videos: int = 0
    rows_with_pair: int = 0
    without_pair: Examples = field(default_factory=Examples)
    rows_without_tags: int = 0  # of a correction, which leave their photos' tags alone
    new: int = 0  # this and the next three count photos
    taken_down: int = 0
    updated: int = 0
    unchanged: int = 0
    images_dropped: int = 0  # stored images that a correction showed to be the wrong ones
    encoding: str | None = None  # of a table that is text

    def refuse(self, row: BadRow) -> None:
        self.bad_rows += 1
        shown = self.first_bad_rows
        if len(shown) < _BAD_ROWS_SHOWN or row < shown[-1]:
            self.first_bad_rows = sorted([*shown, row])[:_BAD_ROWS_SHOWN]

    def add(self, part: "ImportReport", lines_before: int) -> None:
        """Count in the reading of a later part of the same file."""
        self.rows += part.rows
        self.videos += part.videos
        self.rows_with_pair += part.rows_with_pair
        for line, reason in part.first_bad_rows:
            self.refuse(BadRow(lines_before + line, reason))
        self.bad_rows += part.bad_rows - len(part.first_bad_rows)
        for value, line in part.without_pair.lines.items():
            self.without_pair.add(lines_before + line, value)
        self.without_pair.count += part.without_pair.count - len(part.without_pair.lines)

    def describe_bad_rows(self) -> str:
        lines = [f"\n  line {line}: {reason}." for line, reason in self.first_bad_rows]
        if more := self.bad_rows - len(lines):
            lines.append(f"\n  and {more:,} more.")
        return "".join(lines)
