"""Finding the wanted columns in a table's header."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.remote import File
from aspects_db.pipeline.tables.rows import BETWEEN_TEXTS, quoted
from aspects_db.spec import clean_tag

HEADER_WITHIN = 100
"""The header is looked for in this many rows, since titles and notes may stand above it."""


@dataclass(frozen=True)
class Wanted:
    """What a caller asks of a table: its columns, what it may call them, and how it is written."""

    path: File
    headings: Mapping[str, Sequence[str]]  # by column, the preferred one first
    required: Sequence[Sequence[str]]  # one column of each group
    advice: str | Callable[[Sequence[str]], str]  # for a missing column, given the header
    encoding: str | None  # None for a file that is not text
    quotes: bool | None  # whether they enclose a value, where the user has said
    has_header: bool = True  # if not, the headings are the columns' positions, from 1
    texts: Collection[str] = ()  # columns in which a list's items are texts, and not words

    def between(self, column: str) -> str:
        return BETWEEN_TEXTS if column in self.texts else ","

    @staticmethod
    def positions(width: int) -> list[str]:
        return [str(number + 1) for number in range(width)]

    def fit(self, header: Sequence[str]) -> tuple[int, int]:
        """How well a row would do as the header: requirements met, then columns found."""
        cells = set(map(clean_tag, header))
        found = {name for name, ways in self.headings.items() if cells & set(map(clean_tag, ways))}
        return sum(not found.isdisjoint(group) for group in self.required), len(found)

    def choose(self, candidates: Iterable[Sequence[str]]) -> int:
        """The index of the first candidate that will do, or else of the one that comes closest."""
        best, best_fit = -1, (0, 0, 0)
        for index, header in enumerate(candidates):
            fit = (*self.fit(header), min(sum(map(bool, header)), 3))  # a title has fewer cells
            if fit[0] == len(self.required) and fit[1]:
                return index
            if fit > best_fit:
                best, best_fit = index, fit
        if best < 0:
            raise BadInput(f"{self.path} is empty. It needs a header: {self._list(self.required)}.")
        return best

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """The position of each column that is there, whatever its case, spaces and punctuation."""
        cells = [clean_tag(cell) for cell in header]
        positions = {}
        for name, ways in self.headings.items():
            for way in ways:
                places = [at for at, cell in enumerate(cells) if cell and cell == clean_tag(way)]
                if len(places) > 1:  # "id" beside "_id"
                    places = [at for at in places if header[at].strip() == way] or places
                if len(places) > 1:
                    raise BadInput(
                        f"{self.path} has {len(places)} columns called {quoted(way)}. "
                        "Rename or remove all but one."
                    )
                if places:
                    positions[name] = places[0]
                    break
        if missing := [group for group in self.required if positions.keys().isdisjoint(group)]:
            held = ", ".join([quoted(cell) for cell in header if cell][:30])
            held = f"Its header holds {held}" if self.has_header else f"It has only {len(header)}"
            advice = self.advice if isinstance(self.advice, str) else self.advice(header)
            raise BadInput(f"{self.path} has no column {self._list(missing)}. {held}. {advice}")
        return positions

    def _list(self, groups: Sequence[Sequence[str]]) -> str:
        return ", ".join(
            " or ".join(quoted(self.headings[name][0]) for name in group) for group in groups
        )
