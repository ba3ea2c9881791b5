"""The items of a JSON file's outermost arrays, one at a time, so that any size of file will do."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.files import open_decoded
from aspects_db.pipeline.tables.remote import File
from aspects_db.pipeline.tables.rows import Unpacked
from aspects_db.progress import Progress, silent

MAX_ITEM_LENGTH = 10_000_000

# Integers stay text, since a long id would otherwise pass Python's limit on digits.
DECODER = json.JSONDecoder(parse_int=str)

_BLOCK = 1 << 18
_SPACE = re.compile(r"[\s\ufeff]*")


class Member(NamedTuple):
    key: str  # of the array or object that holds it, which is "" for the file's own array
    name: str | None  # None in an array
    value: Any


def read_items(
    path: File, progress: Progress = silent, encoding: str | None = None
) -> Iterator[tuple[str, Any]]:
    """Each item of the file's array under the key "", or of its object's arrays under theirs."""
    members = read_members(path, progress, encoding)
    return ((key, value) for key, name, value in members if name is None)


def read_members(path: File, progress: Progress, encoding: str | None) -> Iterator[Member]:
    """Likewise, and also each member of its object's objects."""
    with open_decoded(path, progress, encoding) as text:
        cursor = _Cursor(text, path)
        if cursor.peek() == "[":
            yield from (Member("", None, cursor.value()) for _ in cursor.members("[]"))
        else:
            for _ in cursor.members("{}"):
                key = cursor.key()
                if cursor.peek() == "[":
                    yield from (Member(key, None, cursor.value()) for _ in cursor.members("[]"))
                elif cursor.peek() == "{":
                    for _ in cursor.members("{}"):
                        yield Member(key, cursor.key(), cursor.value())
                else:
                    cursor.value()
        if cursor.peek():
            raise cursor.fault("more follows its end")


class _Cursor:
    def __init__(self, text: TextIO, path: File) -> None:
        self._text, self._path, self._unpacked = text, path, Unpacked(path)
        self._held, self._at, self._before = "", 0, 0

    def peek(self) -> str:
        while True:
            if space := _SPACE.match(self._held, self._at):
                self._at = space.end()
            if self._at < len(self._held) or not self._read_on():
                return self._held[self._at : self._at + 1]

    def expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self.fault(f"{mark!r} is missing")
        self._at += 1

    def members(self, brackets: str) -> Iterator[None]:
        """Stop before each member, for the caller to read it."""
        self.expect(brackets[0])
        if self.peek() != brackets[1]:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self.expect(brackets[1])

    def key(self) -> str:
        key = str(self.value())
        self.expect(":")
        return key

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._held, self._at)
            except json.JSONDecodeError as error:
                if len(self._held) - self._at > MAX_ITEM_LENGTH:
                    limit = f"an item is damaged, or over {MAX_ITEM_LENGTH:,} characters"
                    raise self.fault(limit) from None
                if not self._read_on():
                    raise self.fault(error.msg) from None
            except RecursionError:
                raise self.fault("it is nested too deeply") from None
            else:
                # A number may go on in the next block, as 1.5 does after "1.".
                if end + 2 < len(self._held) or not self._read_on():
                    self._at = end
                    return value

    def fault(self, why: str) -> BadInput:
        return BadInput(
            f"{self._path} is not whole JSON ({why}, at character {self._before + self._at:,}). "
            "Download or write it again."
        )

    def _read_on(self) -> bool:
        if block := self._text.read(max(_BLOCK, len(self._held) - self._at)):
            self._unpacked.add(len(block))
            self._before += self._at
            self._held, self._at = self._held[self._at :] + block, 0
        return bool(block)
